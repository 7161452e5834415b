#include "data/lookup/json.h"

#include "core/report.h"
#include "data/columns.h"

#include <inttypes.h>
#include <stdlib.h>

static json_t *group_to_json(const struct lookup *lookup) {
    json_t *columns = json_array();
    bool ok = true;
    for (int64_t i = 0; i < lookup->columns.count; i++)
        ok =
            json_array_append_new(columns, json_integer(lookup->columns.columns[i] + 1)) == 0 && ok;
    json_t *json = ok ? json_pack("{s:O}", "columns", columns) : NULL;
    json_decref(columns);
    return json;
}

static json_t *matrix_to_json(const struct lookup *lookup) {
    json_t *ids = lookup->ids ? json_array() : NULL;
    bool ok = true;
    for (int64_t i = 0; lookup->ids && i < lookup->size; i++)
        ok = json_array_append_new(ids, json_from_text(lookup->ids[i])) == 0 && ok;
    const struct source_settings *read = &lookup->settings;
    json_t *json =
        ok ? json_pack("{s:o, s:I, s:o, s:b, s:I, s:O*, s:s*, s:s*, s:s*}", "path",
                       json_from_text(lookup->path), "size", (json_int_t)lookup->size, "checksum",
                       json_sprintf("%016" PRIx64, lookup->checksum), "by_id", lookup->by_id,
                       "id_column", (json_int_t)lookup->id_column + 1, "ids", ids, "delimiter",
                       read->delimiter, "decimal", read->decimal, "header", read->header)
           : NULL;
    json_decref(ids);
    return json;
}

json_t *lookups_to_json(const struct schema *schema) {
    json_t *list = json_array();
    for (int64_t k = 0; k < schema->lookup_count; k++) {
        const struct lookup *lookup = &schema->lookups[k];
        if (json_array_append_new(list, (lookup->path ? matrix_to_json : group_to_json)(lookup))) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool read_group(const json_t *list, struct schema *schema, struct lookup *lookup) {
    int64_t count = (int64_t)json_array_size(list);
    lookup->columns = (struct picks){count, NEW(&schema->pool, count, int64_t)};
    for (int64_t i = 0; lookup->columns.columns && i < count; i++) {
        int64_t number = json_integer_value(json_array_get(list, (size_t)i));
        if (number < 1 || number > schema->columns->count || !column_may_group(schema, number - 1))
            return false;
        lookup->columns.columns[i] = number - 1;
        schema->columns->items[number - 1].grouping = true;
    }
    return count > 0 && lookup->columns.columns;
}

static bool read_ids(struct pool *pool, const json_t *list, struct lookup *lookup) {
    if ((int64_t)json_array_size(list) != lookup->size)
        return false;
    const char **ids = NEW(pool, lookup->size, const char *);
    bool ok = ids != NULL;
    for (int64_t i = 0; ok && i < lookup->size; i++) {
        ids[i] = json_string_value(json_array_get(list, (size_t)i));
        ok = ids[i] != NULL;
    }
    ok = ok && lookup_set_ids(pool, ids, lookup);
    pool_free(pool, ids);
    return ok;
}

static bool read_matrix(json_t *json, struct schema *schema, struct lookup *lookup) {
    struct source_settings *read = &lookup->settings;
    const char *checksum = NULL;
    json_int_t size = 0;
    json_int_t id_column = 0;
    int by_id = 0;
    json_t *ids = NULL;
    if (json_unpack(json, "{s:s, s:I, s:s, s:b, s:I, s?o, s?s, s?s, s?s}", "path", &lookup->path,
                    "size", &size, "checksum", &checksum, "by_id", &by_id, "id_column", &id_column,
                    "ids", &ids, "delimiter", &read->delimiter, "decimal", &read->decimal, "header",
                    &read->header) != 0 ||
        size < 1 || id_column < 0 || id_column > schema->columns->count)
        return false;
    const char **texts[] = {&lookup->path, &read->delimiter, &read->decimal, &read->header};
    for (int64_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? pool_format(&schema->pool, "%s", *texts[i]) : NULL;
    lookup->name = lookup->path;
    lookup->size = size;
    lookup->checksum = strtoull(checksum, NULL, 16);
    lookup->by_id = by_id != 0;
    lookup->id_column = id_column - 1;
    return ids ? read_ids(&schema->pool, ids, lookup) : !by_id;
}

bool lookups_from_json(const json_t *list, struct schema *schema) {
    int64_t count = (int64_t)json_array_size(list);
    schema->lookups = NEW(&schema->pool, count, struct lookup);
    bool ok = schema->lookups && (!list || (count > 0 && schema->kind != POINTS_SPARSE));
    schema->lookup_count = ok ? count : 0;
    for (int64_t k = 0; ok && k < count; k++) {
        json_t *json = json_array_get(list, (size_t)k);
        const json_t *columns = json_object_get(json, "columns");
        ok = columns ? read_group(columns, schema, &schema->lookups[k])
                     : read_matrix(json, schema, &schema->lookups[k]);
    }
    return ok;
}
