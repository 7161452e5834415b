#include "data/lookup/json.h"

#include "core/report.h"
#include "data/columns.h"

#include <inttypes.h>
#include <stdlib.h>

/* Adds a list under the key, unless `texts` is NULL. */
static bool put_texts(json_t *json, const char *key, int64_t count, const char *const *texts) {
    if (!texts)
        return true;
    json_t *list = json_array();
    bool ok = true;
    for (int64_t i = 0; i < count; i++)
        ok = json_array_append_new(list, json_from_text(texts[i])) == 0 && ok;
    return json_object_set_new(json, key, list) == 0 && ok;
}

static bool put_columns(json_t *json, struct picks columns) {
    if (columns.count == 0)
        return true;
    json_t *list = json_array();
    bool ok = true;
    for (int64_t i = 0; i < columns.count; i++)
        ok = json_array_append_new(list, json_integer(columns.columns[i] + 1)) == 0 && ok;
    return json_object_set_new(json, "columns", list) == 0 && ok;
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

json_t *lookups_to_json(const struct schema *schema) {
    json_t *list = json_array();
    for (int64_t k = 0; k < schema->lookup_count; k++) {
        const struct lookup *lookup = &schema->lookups[k];
        json_t *json = lookup->path ? matrix_to_json(lookup) : json_object();
        if (json_array_append_new(list, json) != 0 || !put_columns(json, lookup->columns) ||
            !put_texts(json, "ids", lookup->size, lookup->ids) ||
            !put_texts(json, "full_ids", lookup->size, lookup->full_ids)) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool read_columns(const json_t *list, struct schema *schema, struct lookup *lookup) {
    int64_t count = (int64_t)json_array_size(list);
    lookup->columns = (struct picks){count, NEW(&schema->pool, count, int64_t)};
    for (int64_t i = 0; lookup->columns.columns && i < count; i++) {
        int64_t number = json_integer_value(json_array_get(list, (size_t)i));
        if (number < 1 || number > schema->columns->count || !column_may_group(schema, number - 1))
            return false;
        lookup->columns.columns[i] = number - 1;
        schema->columns->items[number - 1].grouping = true;
    }
    return lookup->columns.columns != NULL;
}

/* Without a list, `*copies` stays NULL. */
static bool read_texts(struct pool *pool, const json_t *list, int64_t count, const char ***copies) {
    if (!list)
        return true;
    if ((int64_t)json_array_size(list) != count)
        return false;
    const char **texts = NEW(pool, count, const char *);
    bool ok = texts != NULL;
    for (int64_t i = 0; ok && i < count; i++) {
        texts[i] = json_string_value(json_array_get(list, (size_t)i));
        ok = texts[i] != NULL;
    }
    *copies = ok ? texts_copy(pool, count, texts) : NULL;
    pool_free(pool, texts);
    return *copies != NULL;
}

static bool read_group(const json_t *json, struct pool *pool, struct lookup *lookup) {
    const json_t *ids = json_object_get(json, "ids");
    lookup->size = (int64_t)json_array_size(ids);
    return lookup->columns.count > 0 && read_texts(pool, ids, lookup->size, &lookup->ids) &&
           lookup_index_groups(pool, lookup);
}

static bool read_matrix(json_t *json, struct schema *schema, struct lookup *lookup) {
    struct pool *pool = &schema->pool;
    struct source_settings *read = &lookup->settings;
    const char *checksum = NULL;
    json_int_t size = 0;
    json_int_t id_column = 0;
    int by_id = 0;
    if (json_unpack(json, "{s:s, s:I, s:s, s:b, s:I, s?s, s?s, s?s, s?s}", "path", &lookup->path,
                    "size", &size, "checksum", &checksum, "by_id", &by_id, "id_column", &id_column,
                    "delimiter", &read->delimiter, "decimal", &read->decimal, "header",
                    &read->header, "encoding", &read->encoding) != 0 ||
        size < 1 || id_column < 0 || id_column > schema->columns->count)
        return false;
    const char **texts[] = {&lookup->path, &read->delimiter, &read->decimal, &read->header,
                            &read->encoding};
    for (int64_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? pool_format(pool, "%s", *texts[i]) : NULL;
    lookup->name = lookup->path;
    lookup->size = size;
    lookup->checksum = strtoull(checksum, NULL, 16);
    lookup->by_id = by_id != 0;
    lookup->training_rows_only = json_is_true(json_object_get(json, "training_rows_only"));
    lookup->id_column = id_column - 1;
    return read_texts(pool, json_object_get(json, "ids"), size, &lookup->ids) &&
           read_texts(pool, json_object_get(json, "full_ids"), size, &lookup->full_ids) &&
           (lookup->ids || !by_id);
}

bool lookups_from_json(const json_t *list, struct schema *schema) {
    int64_t count = (int64_t)json_array_size(list);
    schema->lookups = NEW(&schema->pool, count, struct lookup);
    bool ok = schema->lookups && (!list || (count > 0 && schema->kind != POINTS_SPARSE));
    schema->lookup_count = ok ? count : 0;
    for (int64_t k = 0; ok && k < count; k++) {
        json_t *json = json_array_get(list, (size_t)k);
        struct lookup *lookup = &schema->lookups[k];
        ok = read_columns(json_object_get(json, "columns"), schema, lookup);
        if (json_object_get(json, "path"))
            ok = ok && read_matrix(json, schema, lookup);
        else
            ok = ok && read_group(json, &schema->pool, lookup);
    }
    return ok;
}
