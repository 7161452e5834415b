/* A model's centres and coefficients as a table. */
#include "model/output.h"

enum { BATCH_VALUES = 1 << 20 };

/* Other centres are listed by number: their own, or that of their row in a precomputed matrix. */
static bool lists_features(const model *m) {
    return m->centers.kind->named_columns;
}

static int64_t feature_columns(const model *m) {
    return lists_features(m) ? m->schema.feature_count : 1;
}

/* Their rows in any further matrices follow. */
static int64_t center_columns(const model *m) {
    int64_t count = feature_columns(m);
    for (int64_t k = 0; k < m->schema.lookup_count; k++)
        if (m->schema.lookups[k].path)
            count++;
    return count;
}

/* Then come the coefficients, and any class. */
static int64_t all_columns(const model *m) {
    return center_columns(m) + m->width + (m->classed ? 1 : 0);
}

static const char *feature_name(const model *m, struct pool *pool, int64_t column) {
    if (m->centers.kind->matrix_rows)
        return "row";
    if (!lists_features(m))
        return "center";
    if (m->schema.feature_names)
        return m->schema.feature_names[column];
    return pool_format(pool, "%lld", (long long)column + 1);
}

/* One file may be looked up by several columns. */
static const char *lookup_name(struct pool *pool, const struct lookup_request *lookup) {
    if (lookup->cols)
        return pool_format(pool, "row_%s_%s", lookup->file, lookup->cols);
    return pool_format(pool, "row_%s", lookup->file);
}

static struct sink *open_table(const model *m, struct pool *pool, const char *path) {
    const struct schema *schema = &m->schema;
    int64_t lead = center_columns(m);
    struct sink_column *columns = NEW(pool, all_columns(m), struct sink_column);
    if (!columns)
        return NULL;
    for (int64_t k = 0, next = feature_columns(m); k < schema->lookup_count; k++)
        if (schema->lookups[k].path)
            columns[next++].name = lookup_name(pool, &m->kernel.lookups[k]);
    for (int64_t k = 0; k < feature_columns(m); k++)
        columns[k].name = feature_name(m, pool, k);
    for (int64_t j = 0; j < m->width; j++)
        if (m->width == 1)
            columns[lead + j].name = "alpha";
        else if (m->width == schema->target_count)
            columns[lead + j].name = pool_format(pool, "alpha_%s", schema->target_names[j]);
        else
            columns[lead + j].name = pool_format(pool, "alpha_%lld", (long long)j + 1);
    if (m->classed)
        columns[lead + m->width] = (struct sink_column){.name = "center_class",
                                                        .labels = schema->class_labels,
                                                        .label_count = schema->class_count};
    struct sink_shape shape = {.number_count = all_columns(m), .numbers = columns};
    if (pool->ctx->status != MERCER_OK)
        return NULL;
    return sink_open(pool->ctx, path, &shape);
}

static double center_value(const model *m, const struct points *points, int64_t first, int64_t row,
                           int64_t column) {
    if (lists_features(m))
        return schema_original_value(&m->schema, column, point_value(points, row, column));
    if (points->kind->matrix_rows)
        return (double)(point_matrix_row(points, row) + 1);
    return (double)(first + row + 1);
}

static bool write_batch(const model *m, int64_t first, int64_t count, struct sink *sink) {
    struct pool pool = {.ctx = m->ctx};
    int64_t lead = center_columns(m);
    double *values = NEW(&pool, all_columns(m) * count, double);
    struct route route;
    struct points points;
    bool ok = route_create_run(&pool, &m->layout, first, count, &route) &&
              points_fetch(&pool, &route, &m->centers, &points) &&
              route_fetch_columns(&route, m->width, model_saved_values(m), values + lead * count);
    if (ok && m->classed)
        ok = route_fetch_columns(&route, 1, m->extras, values + (lead + m->width) * count);
    double *next = values;
    for (int64_t k = 0; ok && k < feature_columns(m); k++)
        for (int64_t i = 0; i < count; i++)
            *next++ = center_value(m, &points, first, i, k);
    for (int64_t k = 0; ok && k < m->schema.lookup_count; k++)
        if (m->schema.lookups[k].path)
            for (int64_t i = 0; i < count; i++)
                *next++ = point_code(&points, i, k) + 1;
    if (ok && sink)
        sink_write(sink, count, NULL, values);
    pool_release(&pool);
    return agree(m->ctx);
}

bool output_coefficients(const model *m, const char *path) {
    struct pool pool = {.ctx = m->ctx};
    struct sink *sink = NULL;
    if (m->ctx->rank == 0)
        sink = open_table(m, &pool, path);
    int64_t step = max64(1, BATCH_VALUES / (center_columns(m) + m->width));
    bool ok = agree(m->ctx);
    for (int64_t first = 0; ok && first < m->layout.total; first += step)
        ok = write_batch(m, first, sink ? min64(step, m->layout.total - first) : 0, sink);
    sink_close(sink, ok);
    pool_release(&pool);
    return agree(m->ctx);
}
