/* Reading a schema's lookups from a model file. */
#include "data/json/parts.h"

#include <stdlib.h>

const char **texts_from_json(struct pool *pool, const json_t *list, int64_t count) {
    if (!json_is_array(list) || (int64_t)json_array_size(list) != count)
        return NULL;
    const char **texts = NEW(pool, count, const char *);
    bool ok = texts != NULL;
    for (int64_t i = 0; ok && i < count; i++) {
        texts[i] = json_string_value(json_array_get(list, (size_t)i));
        ok = texts[i] != NULL;
    }
    const char **copies = NULL;
    if (ok)
        copies = texts_copy(pool, count, texts);
    pool_free(pool, texts);
    return copies;
}

static bool read_columns(const json_t *list, struct schema *schema, struct lookup *lookup) {
    int64_t count = (int64_t)json_array_size(list);
    lookup->columns = (struct picks){.count = count, .columns = NEW(&schema->pool, count, int64_t)};
    if (!lookup->columns.columns)
        return false;
    for (int64_t i = 0; i < count; i++) {
        int64_t number = json_integer_value(json_array_get(list, (size_t)i));
        if (number < 1 || number > schema->columns->count || !column_may_group(schema, number - 1))
            return false;
        lookup->columns.columns[i] = number - 1;
        schema->columns->items[number - 1].grouping = true;
    }
    return true;
}

/* Without a list, `*ids` is NULL. */
static bool read_ids(struct pool *pool, const json_t *list, int64_t count, const char ***ids) {
    *ids = texts_from_json(pool, list, count);
    return *ids || !list;
}

static bool read_group(const json_t *json, struct pool *pool, struct lookup *lookup) {
    const json_t *ids = json_object_get(json, "ids");
    lookup->size = (int64_t)json_array_size(ids);
    return lookup->columns.count > 0 && read_ids(pool, ids, lookup->size, &lookup->ids) &&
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
        if (*texts[i])
            *texts[i] = pool_format(pool, "%s", *texts[i]);
    lookup->name = lookup->path;
    lookup->size = size;
    lookup->checksum = strtoull(checksum, NULL, 16);
    lookup->by_id = by_id != 0;
    lookup->training_rows_only = json_is_true(json_object_get(json, "training_rows_only"));
    lookup->id_column = id_column - 1;
    return read_ids(pool, json_object_get(json, "ids"), size, &lookup->ids) &&
           read_ids(pool, json_object_get(json, "full_ids"), size, &lookup->full_ids) &&
           (lookup->ids || !by_id);
}

static bool read_lookup(json_t *json, struct schema *schema, struct lookup *lookup) {
    if (!read_columns(json_object_get(json, "columns"), schema, lookup))
        return false;
    if (json_object_get(json, "path"))
        return read_matrix(json, schema, lookup);
    return read_group(json, &schema->pool, lookup);
}

bool lookups_from_json(const json_t *list, struct schema *schema) {
    int64_t count = (int64_t)json_array_size(list);
    if (list && (count == 0 || schema->kind->sparse))
        return false;
    schema->lookups = NEW(&schema->pool, count, struct lookup);
    if (!schema->lookups)
        return false;
    schema->lookup_count = count;
    for (int64_t k = 0; k < count; k++)
        if (!read_lookup(json_array_get(list, (size_t)k), schema, &schema->lookups[k]))
            return false;
    return true;
}
