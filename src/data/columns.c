#include "data/columns.h"

#include "core/text/text.h"

#include <math.h>
#include <string.h>

const char *const role_names[ROLE_COUNT] = {
    "feature",          "one-hot",     "target", "weights", "noise-column",
    "noise-std-column", "fold-column", "trend",  "drop",    "test-diagonal"};

const char *const missing_names[MISSING_COUNT] = {"refuse", "drop", "mean"};

enum missing_policy missing_option(const options *opts, enum missing_policy otherwise) {
    for (int policy = 0; option_given(opts, "missing") && policy < MISSING_COUNT; policy++)
        if (option_is(opts, "missing", missing_names[policy]))
            return (enum missing_policy)policy;
    return otherwise;
}

static bool copy_header(struct pool *pool, const struct header *from, struct header *to) {
    *to = *from;
    to->file = pool_format(pool, "%s", from->file);
    to->names = from->names ? texts_copy(pool, from->count, from->names) : NULL;
    return to->file && (to->names || !from->names);
}

bool schema_create(context *ctx, enum points_kind kind, const struct header *data,
                   const struct header *targets, struct schema *schema) {
    *schema = (struct schema){.pool = {.ctx = ctx}, .kind = kind};
    struct pool *pool = &schema->pool;
    struct schema_columns *columns = schema->columns = NEW(pool, 1, struct schema_columns);
    if (!columns || !copy_header(pool, data, &columns->files[FILE_DATA]) ||
        (targets && !copy_header(pool, targets, &columns->files[FILE_TARGETS])))
        return false;
    columns->count = data->count + columns->files[FILE_TARGETS].count;
    columns->items = NEW(pool, columns->count, struct column);
    for (int64_t i = 0; columns->items && i < columns->count; i++)
        columns->items[i] = (struct column){.id_position = -1,
                                            .trend_position = -1,
                                            .mean = NAN,
                                            .deviation = NAN,
                                            .spread = NAN,
                                            .lowest = NAN,
                                            .highest = NAN};
    return columns->items != NULL;
}

/* The file that an item is in; `*item` becomes its column there. */
static const struct header *columns_locate(const struct schema_columns *columns, int64_t *item) {
    if (*item < columns->files[FILE_DATA].count)
        return &columns->files[FILE_DATA];
    *item -= columns->files[FILE_DATA].count;
    return &columns->files[FILE_TARGETS];
}

const char *columns_name(const struct schema_columns *columns, int64_t item) {
    const struct header *header = columns_locate(columns, &item);
    return header->names ? header->names[item] : NULL;
}

struct column_text columns_show(const struct schema_columns *columns, int64_t item) {
    if (columns->libsvm && item == columns->files[FILE_DATA].count - 1)
        return (struct column_text){"the label"};
    const struct header *header = columns_locate(columns, &item);
    return header_show(header, item);
}

const char *column_title(struct pool *pool, const struct header *header, int64_t column) {
    if (header->names && *header->names[column])
        return header->names[column];
    return header->row_labels && column == 0 ? "id"
                                             : pool_format(pool, "%lld", (long long)column + 1);
}

bool columns_catalogue(struct pool *pool, const struct schema *schema,
                       struct catalogue *catalogue) {
    const struct header *data = &schema->columns->files[FILE_DATA];
    const struct header *targets = &schema->columns->files[FILE_TARGETS];
    struct header *offered = NEW(pool, 1, struct header);
    *catalogue = (struct catalogue){0};
    if (!offered)
        return false;
    *offered = *data;
    offered->count -= schema->columns->libsvm;
    return (schema->kind == POINTS_INDEX || catalogue_add(pool, catalogue, offered, 0)) &&
           (targets->count == 0 || catalogue_add(pool, catalogue, targets, data->count));
}

static const char *item_title(struct schema *schema, int64_t item) {
    if (schema->columns->libsvm && item == schema->columns->files[FILE_DATA].count - 1)
        return "label";
    const struct header *header = columns_locate(schema->columns, &item);
    return column_title(&schema->pool, header, item);
}

static bool name_features(struct schema *schema) {
    struct pool *pool = &schema->pool;
    struct schema_columns *columns = schema->columns;
    const char **names = schema->feature_names = NEW(pool, schema->feature_count, const char *);
    columns->feature_columns = NEW(pool, schema->feature_count, int64_t);
    for (int64_t i = 0; i < columns->count && pool->ctx->status == MERCER_OK; i++) {
        const struct column *column = &columns->items[i];
        const char *title = column_makes_features(column) ? item_title(schema, i) : NULL;
        int64_t width = column->categorical ? column->levels.count : 1;
        for (int64_t j = 0; title && j < width; j++) {
            columns->feature_columns[column->position + j] = i;
            names[column->position + j] =
                column->categorical ? pool_format(pool, "%s=%s", title, column->levels.labels[j])
                                    : title;
        }
    }
    return pool->ctx->status == MERCER_OK;
}

static void count_roles(struct schema *schema) {
    struct schema_columns *columns = schema->columns;
    int64_t features = 0;
    for (int64_t i = 0; i < columns->count; i++) {
        struct column *column = &columns->items[i];
        if (column_makes_features(column)) {
            column->position = features;
            features += column->categorical ? column->levels.count : 1;
        }
        columns->features_listed |= column->listed;
        schema->target_count += column->role == ROLE_TARGET;
        schema->trend_count += column_trend_width(column);
        schema->id_count += column->id_position >= 0;
        if (column->role == ROLE_TARGET && column->categorical) {
            schema->class_count = column->levels.count;
            schema->class_labels = column->levels.labels;
        }
    }
    if (schema->kind != POINTS_SPARSE)
        schema->feature_count = features;
}

static void name_trends(struct schema *schema) {
    struct schema_columns *columns = schema->columns;
    for (int64_t next = 0, position = 0; next < schema->trend_count && position < columns->count;
         position++)
        for (int64_t i = 0; i < columns->count; i++) {
            struct column *column = &columns->items[i];
            if (column->trend_position != position)
                continue;
            const char *title = item_title(schema, i);
            column->first_trend = next;
            for (int64_t j = 1; title && j <= column_trend_width(column); j++)
                schema->trend_names[next++] =
                    column->categorical
                        ? pool_format(&schema->pool, "%s=%s", title, column->levels.labels[j])
                        : title;
        }
}

bool schema_complete(struct schema *schema) {
    struct pool *pool = &schema->pool;
    count_roles(schema);
    schema->target_names = NEW(pool, schema->target_count, const char *);
    schema->trend_names = NEW(pool, schema->trend_count, const char *);
    schema->id_names = NEW(pool, schema->id_count, const char *);
    for (int64_t i = 0; i < schema->columns->count && pool->ctx->status == MERCER_OK; i++) {
        const struct column *column = &schema->columns->items[i];
        if (column->role == ROLE_TARGET)
            schema->target_names[column->position] = item_title(schema, i);
        if (column->id_position >= 0)
            schema->id_names[column->id_position] = item_title(schema, i);
    }
    if (pool->ctx->status == MERCER_OK)
        name_trends(schema);
    return pool->ctx->status == MERCER_OK &&
           (schema->kind != POINTS_DENSE || name_features(schema));
}
