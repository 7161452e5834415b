/* A schema as it is kept in a model file. docs/data.md describes the keys. */
#include "core/report.h"
#include "core/text/text.h"
#include "data/columns.h"
#include "data/lookup/json.h"

#include <math.h>
#include <string.h>

/* A precomputed matrix's size is not backed by a list, so a damaged one needs a bound. */
enum { LARGEST_MATRIX = 1 << 23 };

static const char *const kind_names[] = {"dense", "sparse", "precomputed"};
static const char *const file_keys[] = {"data", "target_file"};

/* Jansson takes NULL anywhere and reports it, so one flag gathers every failed allocation. */
static void put(json_t *object, const char *key, json_t *stolen, bool *ok) {
    *ok = json_object_set_new(object, key, stolen) == 0 && *ok;
}

static void append(json_t *list, json_t *stolen, bool *ok) {
    *ok = json_array_append_new(list, stolen) == 0 && *ok;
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
    *ok = json_array_set_new(list, index, json_integer(item + 1)) == 0 && *ok;
}

static json_t *roles_to_json(const struct schema_columns *columns, bool *ok) {
    json_t *roles = json_object();
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        bool ordered = column->role == ROLE_TARGET;
        if (column->role != ROLE_FEATURE && column->role != ROLE_TREND)
            list_column(roles, role_names[column->role], ordered ? column->position : -1, i, ok);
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

static bool has_moments(const struct schema *schema) {
    return schema->kind != POINTS_INDEX || schema->trend_count > 0;
}

json_t *schema_to_json(const struct schema *schema) {
    const struct schema_columns *columns = schema->columns;
    json_t *json = json_object();
    bool ok = true;
    put(json, "points", json_string(kind_names[schema->kind]), &ok);
    put(json, "features", json_integer(schema->feature_count), &ok);
    put(json, "missing", json_string(missing_names[columns->missing]), &ok);
    if (columns->codes.count > 0)
        put(json, "missing_codes", json_from_numbers(columns->codes.values, columns->codes.count),
            &ok);
    if (columns->codes.complete)
        put(json, "no_other_codes", json_true(), &ok);
    if (columns->exact_labels)
        put(json, "exact_labels", json_true(), &ok);
    for (int file = 0; file < 2 && columns->files[file].count > 0; file++)
        put(json, file_keys[file], header_to_json(&columns->files[file], &ok), &ok);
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
        put(json, "lookups", lookups_to_json(schema), &ok);
    if (has_moments(schema))
        put_moments(json, columns, &ok);
    if (ok)
        return json;
    json_decref(json);
    return NULL;
}

static bool damaged(context *ctx, const char *key) {
    return fail(ctx, MERCER_ERROR_INPUT,
                "the model's description of its columns is damaged at '%s'; fit it again", key);
}

static int find_word(const json_t *json, const char *const *words, int64_t count) {
    for (int i = 0; json_is_string(json) && i < count; i++)
        if (strcmp(json_string_value(json), words[i]) == 0)
            return i;
    return -1;
}

static bool read_whole(const json_t *json, int64_t least, int64_t most, int64_t *value) {
    *value = json_integer_value(json);
    return json_is_integer(json) && *value >= least && *value <= most;
}

/* The texts still belong to the JSON. NULL unless it is a list of `count` of them. */
static const char **read_texts(struct pool *pool, const json_t *list, int64_t count) {
    if (!json_is_array(list) || (int64_t)json_array_size(list) != count)
        return NULL;
    const char **texts = NEW(pool, count, const char *);
    for (int64_t i = 0; texts && i < count; i++) {
        texts[i] = json_string_value(json_array_get(list, (size_t)i));
        if (!texts[i])
            return NULL;
    }
    return texts;
}

static double *read_numbers(struct pool *pool, const json_t *list, int64_t count) {
    if (!json_is_array(list) || (int64_t)json_array_size(list) != count)
        return NULL;
    double *values = NEW(pool, count, double);
    return values && json_to_numbers(list, values, count) ? values : NULL;
}

static bool read_header(struct pool *pool, const json_t *json, int64_t most,
                        struct header *header) {
    const json_t *names = json_object_get(json, "names");
    header->row_labels = json_is_true(json_object_get(json, "row_labels"));
    if (!read_whole(json_object_get(json, "columns"), 1, most, &header->count))
        return false;
    header->names = names ? read_texts(pool, names, header->count) : NULL;
    return header->names || !names;
}

static bool read_files(struct pool *scratch, const json_t *json, struct schema *schema) {
    context *ctx = scratch->ctx;
    int kind = find_word(json_object_get(json, "points"), kind_names, COUNT_OF(kind_names));
    if (kind < 0)
        return damaged(ctx, "points");
    int64_t most = kind == POINTS_INDEX ? LARGEST_MATRIX
                                        : (int64_t)json_array_size(json_object_get(json, "means"));
    struct header files[] = {{.file = "the training file"}, {.file = "the training targets"}};
    for (int file = 0; file < 2; file++) {
        const json_t *header = json_object_get(json, file_keys[file]);
        if ((header || file == FILE_DATA) && !read_header(scratch, header, most, &files[file]))
            return damaged(ctx, file_keys[file]);
    }
    return schema_create(ctx, (enum points_kind)kind, &files[0], &files[1], schema);
}

static bool read_codes(const json_t *list, struct schema *schema) {
    int64_t count = (int64_t)json_array_size(list);
    const double *values = read_numbers(&schema->pool, list, count);
    for (int64_t i = 0; values && i < count; i++)
        if (isnan(values[i]))
            return false;
    schema->columns->codes = (struct missing_codes){.count = values ? count : 0, .values = values};
    return values || !list;
}

static bool read_settings(const json_t *json, struct schema *schema) {
    context *ctx = schema->pool.ctx;
    struct schema_columns *columns = schema->columns;
    const json_t *first_index = json_object_get(json, "libsvm_first_index");
    const json_t *folds = json_object_get(json, "folds");
    int missing = find_word(json_object_get(json, "missing"), missing_names, MISSING_COUNT);
    if (missing < 0)
        return damaged(ctx, "missing");
    columns->missing = (enum missing_policy)missing;
    if (!read_codes(json_object_get(json, "missing_codes"), schema))
        return damaged(ctx, "missing_codes");
    columns->codes.complete = json_is_true(json_object_get(json, "no_other_codes"));
    columns->exact_labels = json_is_true(json_object_get(json, "exact_labels"));
    columns->nameless = json_is_true(json_object_get(json, "any_name"));
    columns->matrix_labels = json_is_true(json_object_get(json, "matrix_labels"));
    columns->libsvm = first_index != NULL;
    if (columns->libsvm
            ? !read_whole(first_index, 0, 1, &columns->first_index) || schema->kind == POINTS_INDEX
            : schema->kind == POINTS_SPARSE)
        return damaged(ctx, "libsvm_first_index");
    if (folds && !read_whole(folds, 0, INT64_MAX, &schema->fold_count))
        return damaged(ctx, "folds");
    return read_whole(json_object_get(json, "features"), !json_object_get(json, "lookups"),
                      INT64_MAX / 2, &schema->feature_count) ||
           damaged(ctx, "features");
}

static struct column *read_column(const struct schema_columns *columns, const json_t *json) {
    int64_t number = 0;
    return read_whole(json, 1, columns->count, &number) ? &columns->items[number - 1] : NULL;
}

/* ROLE_FEATURE, which has no list, stands for the ids. */
static bool read_role(struct schema_columns *columns, const json_t *list, enum role role) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct column *column = read_column(columns, json_array_get(list, i));
        if (!column)
            return false;
        int64_t *position = role == ROLE_FEATURE ? &column->id_position
                            : role == ROLE_TREND ? &column->trend_position
                                                 : NULL;
        bool sets_role = role != ROLE_FEATURE && !(role == ROLE_TREND && column->kept);
        if ((position && *position >= 0) || (sets_role && column->role != ROLE_FEATURE))
            return false;
        *(position ? position : &column->position) = (int64_t)i;
        column->role = sets_role ? role : column->role;
    }
    return json_is_array(list);
}

/* `mark` is the offset of a bool in struct column. */
static bool read_marks(const json_t *json, const char *key, size_t mark, struct schema *schema) {
    const json_t *list = json_object_get(json, key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct column *column = read_column(schema->columns, json_array_get(list, i));
        if (!column)
            return damaged(schema->pool.ctx, key);
        *(bool *)((char *)column + mark) = true;
    }
    return true;
}

static bool read_roles(const json_t *roles, struct schema *schema) {
    size_t known = 0;
    for (int role = 0; role < ROLE_DIAGONAL; role++) {
        const char *key = role == ROLE_FEATURE ? "id" : role_names[role];
        const json_t *list = json_object_get(roles, key);
        known += list != NULL;
        if (list && !read_role(schema->columns, list, (enum role)role))
            return damaged(schema->pool.ctx, key);
    }
    return (json_is_object(roles) && known == json_object_size(roles)) ||
           damaged(schema->pool.ctx, "roles");
}

static bool read_levels(struct pool *scratch, const json_t *json, struct schema *schema) {
    struct column *column = read_column(schema->columns, json_object_get(json, "column"));
    const json_t *labels = json_object_get(json, "labels");
    const json_t *values = json_object_get(json, "values");
    int64_t count = (int64_t)json_array_size(labels);
    const char **texts = read_texts(scratch, labels, count);
    if (!column || column->categorical || !texts || count == 0)
        return false;
    column->categorical = true;
    column->levels = (struct levels){count, texts_copy(&schema->pool, count, texts),
                                     read_numbers(&schema->pool, values, count)};
    column->shares = read_numbers(&schema->pool, json_object_get(json, "shares"), count);
    for (int64_t i = 0; column->shares && i < count; i++)
        if (!(column->shares[i] >= 0 && column->shares[i] <= 1))
            return false;
    return column->levels.labels && (column->levels.values || !values) &&
           levels_sorted(&column->levels) && (column->role == ROLE_TARGET || column->shares) &&
           (column->role == ROLE_ONE_HOT ||
            ((column->role == ROLE_TARGET || column->role == ROLE_TREND) && count > 1));
}

/* `member` is the offset of a double in struct column, which stays NaN without the key. */
static bool read_member(struct pool *scratch, const json_t *json, const char *key, size_t member,
                        struct schema_columns *columns) {
    const json_t *list = json_object_get(json, key);
    const double *values = read_numbers(scratch, list, columns->count);
    if (!values)
        return !list || damaged(scratch->ctx, key);
    for (int64_t i = 0; i < columns->count; i++)
        *(double *)((char *)&columns->items[i] + member) = values[i];
    return true;
}

static bool read_moments(struct pool *scratch, const json_t *json, struct schema *schema) {
    struct schema_columns *columns = schema->columns;
    if (!read_member(scratch, json, "means", offsetof(struct column, mean), columns) ||
        !read_member(scratch, json, "deviations", offsetof(struct column, deviation), columns) ||
        !read_member(scratch, json, "lowest", offsetof(struct column, lowest), columns) ||
        !read_member(scratch, json, "highest", offsetof(struct column, highest), columns))
        return false;
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        if (!isnan(column->deviation) &&
            (column->deviation <= 0 || isnan(column->mean) || column->role != ROLE_FEATURE))
            return damaged(scratch->ctx, "deviations");
    }
    return true;
}

/* What the options cannot produce, and the readers of test files rely on. */
static bool is_possible(const struct schema *schema, int64_t item) {
    const struct schema_columns *columns = schema->columns;
    const struct column *column = &columns->items[item];
    int64_t data_count = columns->files[FILE_DATA].count;
    if ((column->role == ROLE_ONE_HOT && (!column->categorical || schema->kind != POINTS_DENSE)) ||
        (column->role == ROLE_FEATURE && item >= data_count) ||
        (column->kept && (!column_makes_features(column) || schema->kind != POINTS_DENSE)))
        return false;
    if (!columns->libsvm || item >= data_count)
        return true;
    if (item == data_count - 1)
        return column->role == ROLE_TARGET || column->role == ROLE_DROP;
    return schema->kind == POINTS_DENSE && !column->categorical && column->id_position < 0;
}

static bool read_schema(struct pool *scratch, const json_t *json, struct schema *schema) {
    context *ctx = scratch->ctx;
    if (!read_files(scratch, json, schema) || !read_settings(json, schema) ||
        !read_marks(json, "kept_features", offsetof(struct column, kept), schema) ||
        !read_marks(json, "listed_features", offsetof(struct column, listed), schema) ||
        !read_marks(json, "dates", offsetof(struct column, dated), schema) ||
        !read_roles(json_object_get(json, "roles"), schema) || !read_moments(scratch, json, schema))
        return false;
    const json_t *levels = json_object_get(json, "levels");
    if (!json_is_array(levels))
        return damaged(ctx, "levels");
    for (size_t i = 0; i < json_array_size(levels); i++)
        if (!read_levels(scratch, json_array_get(levels, i), schema))
            return damaged(ctx, "levels");
    for (int64_t i = 0; i < schema->columns->count; i++)
        if (!is_possible(schema, i))
            return damaged(ctx, "roles");
    if (!lookups_from_json(json_object_get(json, "lookups"), schema))
        return damaged(ctx, "lookups");
    int64_t features = schema->feature_count;
    if (!schema_complete(schema))
        return false;
    if (schema->class_count > 0 && schema->target_count != 1)
        return damaged(ctx, "target");
    return schema->feature_count == features || damaged(ctx, "features");
}

bool schema_from_json(context *ctx, const json_t *json, struct schema *schema) {
    struct pool scratch = {.ctx = ctx};
    *schema = (struct schema){.pool = {.ctx = ctx}};
    bool ok = read_schema(&scratch, json, schema);
    pool_release(&scratch);
    return ok;
}
