/* Writing a schema as a model file keeps it. docs/model-format.md describes the keys. */
#include "core/report.h"
#include "data/json/parts.h"

#include <inttypes.h>
#include <math.h>

/* Jansson takes NULL anywhere and reports it, so one flag gathers every failed allocation. */
static void put(json_t *object, const char *key, json_t *stolen, bool *ok) {
    if (json_object_set_new(object, key, stolen) != 0)
        *ok = false;
}

static void append(json_t *list, json_t *stolen, bool *ok) {
    if (json_array_append_new(list, stolen) != 0)
        *ok = false;
}

static json_t *texts_to_json(int64_t count, const char *const *texts, bool *ok) {
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        append(list, json_from_text(texts[i]), ok);
    return list;
}

static json_t *header_to_json(const struct header *header, bool *ok) {
    json_t *json = json_object();
    put(json, "columns", json_integer(header->count), ok);
    if (header->names)
        put(json, "names", texts_to_json(header->count, header->names, ok), ok);
    if (header->row_labels)
        put(json, "row_labels", json_true(), ok);
    return json;
}

/* Lists the 1-based column at `position`, or last if that is negative. */
static void list_column(json_t *roles, const char *role, int64_t position, int64_t item, bool *ok) {
    if (!json_object_get(roles, role))
        put(roles, role, json_array(), ok);
    json_t *list = json_object_get(roles, role);
    size_t index = position < 0 ? json_array_size(list) : (size_t)position;
    while (*ok && json_array_size(list) <= index)
        append(list, json_null(), ok);
    if (json_array_set_new(list, index, json_integer(item + 1)) != 0)
        *ok = false;
}

static json_t *roles_to_json(const struct schema_columns *columns, bool *ok) {
    json_t *roles = json_object();
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        if (column->role == ROLE_TARGET)
            list_column(roles, role_names[ROLE_TARGET], column->position, i, ok);
        else if (column->role != ROLE_FEATURE && column->role != ROLE_TREND)
            list_column(roles, role_names[column->role], -1, i, ok);
        if (column_is_in_trend(column))
            list_column(roles, role_names[ROLE_TREND], column->trend_position, i, ok);
        if (column->id_position >= 0)
            list_column(roles, "id", column->id_position, i, ok);
    }
    return roles;
}

static json_t *levels_to_json(const struct schema_columns *columns, bool *ok) {
    json_t *list = json_array();
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        const struct levels *levels = &column->levels;
        if (!column->categorical || column->role == ROLE_FOLD)
            continue;
        json_t *json = json_object();
        put(json, "column", json_integer(i + 1), ok);
        put(json, "labels", texts_to_json(levels->count, levels->labels, ok), ok);
        if (levels->values)
            put(json, "values", json_from_numbers(levels->values, levels->count), ok);
        if (column->shares)
            put(json, "shares", json_from_numbers(column->shares, levels->count), ok);
        append(list, json, ok);
    }
    return list;
}

static json_t *number_or_null(double value) {
    return isnan(value) ? json_null() : json_real(value);
}

/* `member` is the offset of a double in struct column. */
static void put_member(json_t *json, const char *key, const struct schema_columns *columns,
                       size_t member, bool *ok) {
    json_t *list = json_array();
    for (int64_t i = 0; i < columns->count; i++)
        append(list, number_or_null(*(double *)((char *)&columns->items[i] + member)), ok);
    put(json, key, list, ok);
}

static void put_moments(json_t *json, const struct schema_columns *columns, bool *ok) {
    bool scaled = false;
    for (int64_t i = 0; i < columns->count; i++)
        scaled = scaled || !isnan(columns->items[i].deviation);
    put_member(json, "means", columns, offsetof(struct column, mean), ok);
    if (scaled)
        put_member(json, "deviations", columns, offsetof(struct column, deviation), ok);
    put_member(json, "lowest", columns, offsetof(struct column, lowest), ok);
    put_member(json, "highest", columns, offsetof(struct column, highest), ok);
}

static json_t *matrix_to_json(const struct lookup *lookup) {
    const struct source_settings *read = &lookup->settings;
    return json_pack("{s:o, s:I, s:o, s:b, s:I, s:o*, s:s*, s:s*, s:s*, s:s*}", "path",
                     json_from_text(lookup->path), "size", (json_int_t)lookup->size, "checksum",
                     json_sprintf("%016" PRIx64, lookup->checksum), "by_id", lookup->by_id,
                     "id_column", (json_int_t)lookup->id_column + 1, "training_rows_only",
                     lookup->training_rows_only ? json_true() : NULL, "delimiter", read->delimiter,
                     "decimal", read->decimal, "header", read->header, "encoding", read->encoding);
}

static json_t *lookup_to_json(const struct lookup *lookup, bool *ok) {
    json_t *json = lookup->path ? matrix_to_json(lookup) : json_object();
    for (int64_t i = 0; i < lookup->columns.count; i++)
        list_column(json, "columns", -1, lookup->columns.columns[i], ok);
    if (lookup->ids)
        put(json, "ids", texts_to_json(lookup->size, lookup->ids, ok), ok);
    if (lookup->full_ids)
        put(json, "full_ids", texts_to_json(lookup->size, lookup->full_ids, ok), ok);
    return json;
}

static json_t *lookups_to_json(const struct schema *schema, bool *ok) {
    json_t *list = json_array();
    for (int64_t k = 0; k < schema->lookup_count; k++)
        append(list, lookup_to_json(&schema->lookups[k], ok), ok);
    return list;
}

static bool has_moments(const struct schema *schema) {
    return !schema->kind->matrix_rows || schema->trend_count > 0;
}

json_t *schema_to_json(const struct schema *schema) {
    const struct schema_columns *columns = schema->columns;
    json_t *json = json_object();
    bool ok = true;
    put(json, "points", json_string(schema->kind->name), &ok);
    put(json, "features", json_integer(schema->feature_count), &ok);
    put(json, "missing", json_string(missing_names[columns->missing]), &ok);
    if (columns->codes.count > 0)
        put(json, "missing_codes", json_from_numbers(columns->codes.values, columns->codes.count),
            &ok);
    if (columns->codes.complete)
        put(json, "no_other_codes", json_true(), &ok);
    if (columns->exact_labels)
        put(json, "exact_labels", json_true(), &ok);
    for (int file = FILE_DATA; file <= FILE_TARGETS; file++)
        if (columns->files[file].count > 0)
            put(json, file_key(file), header_to_json(&columns->files[file], &ok), &ok);
    if (columns->matrix_labels)
        put(json, "matrix_labels", json_true(), &ok);
    if (columns->libsvm)
        put(json, "libsvm_first_index", json_integer(columns->first_index), &ok);
    if (columns->nameless)
        put(json, "any_name", json_true(), &ok);
    if (schema->fold_count > 0)
        put(json, "folds", json_integer(schema->fold_count), &ok);
    put(json, "roles", roles_to_json(columns, &ok), &ok);
    for (int64_t i = 0; i < columns->count; i++) {
        if (columns->items[i].kept)
            list_column(json, "kept_features", -1, i, &ok);
        if (columns->items[i].listed)
            list_column(json, "listed_features", -1, i, &ok);
        if (columns->items[i].dated)
            list_column(json, "dates", -1, i, &ok);
    }
    put(json, "levels", levels_to_json(columns, &ok), &ok);
    if (schema->lookup_count > 0)
        put(json, "lookups", lookups_to_json(schema, &ok), &ok);
    if (has_moments(schema))
        put_moments(json, columns, &ok);
    if (ok)
        return json;
    json_decref(json);
    return NULL;
}
