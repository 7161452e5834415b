#include "data/columns.h"

#include "core/text/text.h"

#include <math.h>
#include <string.h>

const char *const role_names[ROLE_COUNT] = {
    [ROLE_FEATURE] = "feature",    [ROLE_ONE_HOT] = "one-hot",
    [ROLE_TARGET] = "target",      [ROLE_WEIGHT] = "weights",
    [ROLE_NOISE] = "noise-column", [ROLE_NOISE_STD] = "noise-std-column",
    [ROLE_FOLD] = "fold-column",   [ROLE_TREND] = "trend",
    [ROLE_DROP] = "drop",          [ROLE_DIAGONAL] = "test-diagonal"};

const char *const missing_names[MISSING_COUNT] = {
    [MISSING_REFUSE] = "refuse", [MISSING_DROP] = "drop", [MISSING_MEAN] = "mean"};

enum missing_policy missing_option(const options *opts, enum missing_policy otherwise) {
    if (!option_given(opts, "missing"))
        return otherwise;
    for (int policy = 0; policy < MISSING_COUNT; policy++)
        if (option_is(opts, "missing", missing_names[policy]))
            return (enum missing_policy)policy;
    return otherwise;
}

static bool copy_header(struct pool *pool, const struct header *from, struct header *to) {
    *to = *from;
    to->file = pool_format(pool, "%s", from->file);
    if (from->names)
        to->names = texts_copy(pool, from->count, from->names);
    return to->file && (to->names || !from->names);
}

bool schema_create(context *ctx, const struct point_kind *kind, const struct header *data,
                   const struct header *targets, struct schema *schema) {
    *schema = (struct schema){.pool = {.ctx = ctx}, .kind = kind};
    struct pool *pool = &schema->pool;
    struct schema_columns *columns = NEW(pool, 1, struct schema_columns);
    schema->columns = columns;
    if (!columns || !copy_header(pool, data, &columns->files[FILE_DATA]) ||
        (targets && !copy_header(pool, targets, &columns->files[FILE_TARGETS])))
        return false;
    columns->count = data->count + columns->files[FILE_TARGETS].count;
    columns->items = NEW(pool, columns->count, struct column);
    if (!columns->items)
        return false;
    for (int64_t i = 0; i < columns->count; i++)
        columns->items[i] = (struct column){.id_position = -1,
                                            .trend_position = -1,
                                            .mean = NAN,
                                            .deviation = NAN,
                                            .spread = NAN,
                                            .lowest = NAN,
                                            .highest = NAN};
    return true;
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

static bool is_libsvm_label(const struct schema_columns *columns, int64_t item) {
    return columns->libsvm && item == columns->files[FILE_DATA].count - 1;
}

struct column_text columns_show(const struct schema_columns *columns, int64_t item) {
    if (is_libsvm_label(columns, item))
        return (struct column_text){.text = "the label"};
    const struct header *header = columns_locate(columns, &item);
    return header_show(header, item);
}

const char *column_title(struct pool *pool, const struct header *header, int64_t column) {
    if (header->names && *header->names[column])
        return header->names[column];
    if (header->row_labels && column == 0)
        return "id";
    return pool_numbered(pool, "", column + 1);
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
    if (!schema->kind->matrix_rows && !catalogue_add(pool, catalogue, offered, 0))
        return false;
    return targets->count == 0 || catalogue_add(pool, catalogue, targets, data->count);
}

static const char *item_title(struct schema *schema, int64_t item) {
    if (is_libsvm_label(schema->columns, item))
        return "label";
    const struct header *header = columns_locate(schema->columns, &item);
    return column_title(&schema->pool, header, item);
}

/* The item's title, with that of the level if it is a category. NULL on failure. */
static const char *level_title(struct schema *schema, int64_t item, int64_t level) {
    const struct column *column = &schema->columns->items[item];
    const char *title = item_title(schema, item);
    if (!title || !column->categorical)
        return title;
    return pool_format(&schema->pool, "%s=%s", title, column->levels.labels[level]);
}

static void name_features(struct schema *schema) {
    struct schema_columns *columns = schema->columns;
    schema->feature_names = NEW(&schema->pool, schema->feature_count, const char *);
    columns->feature_columns = NEW(&schema->pool, schema->feature_count, int64_t);
    if (!schema->feature_names || !columns->feature_columns)
        return;
    for (int64_t i = 0; i < columns->count; i++) {
        const struct column *column = &columns->items[i];
        if (!column_makes_features(column))
            continue;
        for (int64_t j = 0; j < column_feature_width(column); j++) {
            columns->feature_columns[column->position + j] = i;
            schema->feature_names[column->position + j] = level_title(schema, i, j);
        }
    }
}

static void count_roles(struct schema *schema) {
    struct schema_columns *columns = schema->columns;
    int64_t features = 0;
    for (int64_t i = 0; i < columns->count; i++) {
        struct column *column = &columns->items[i];
        if (column_makes_features(column)) {
            column->position = features;
            features += column_feature_width(column);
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
    if (!schema->kind->sparse)
        schema->feature_count = features;
}

/* In the order of --trend's list. */
static void name_trends(struct schema *schema) {
    struct schema_columns *columns = schema->columns;
    int64_t next = 0;
    for (int64_t position = 0; position < columns->count; position++) {
        if (next == schema->trend_count)
            return;
        for (int64_t i = 0; i < columns->count; i++) {
            struct column *column = &columns->items[i];
            if (column->trend_position != position)
                continue;
            column->first_trend = next;
            for (int64_t j = 1; j <= column_trend_width(column); j++)
                schema->trend_names[next++] = level_title(schema, i, j);
        }
    }
}

bool schema_complete(struct schema *schema) {
    struct pool *pool = &schema->pool;
    count_roles(schema);
    schema->target_names = NEW(pool, schema->target_count, const char *);
    schema->trend_names = NEW(pool, schema->trend_count, const char *);
    schema->id_names = NEW(pool, schema->id_count, const char *);
    if (pool->ctx->status != MERCER_OK)
        return false;
    for (int64_t i = 0; i < schema->columns->count; i++) {
        const struct column *column = &schema->columns->items[i];
        if (column->role == ROLE_TARGET)
            schema->target_names[column->position] = item_title(schema, i);
        if (column->id_position >= 0)
            schema->id_names[column->id_position] = item_title(schema, i);
    }
    name_trends(schema);
    if (schema->kind->coordinates)
        name_features(schema);
    return pool->ctx->status == MERCER_OK;
}
