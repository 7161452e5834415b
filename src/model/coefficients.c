/* A model's centres and coefficients as a table. */
#include "model/output.h"

enum { BATCH_VALUES = 1 << 20 };

/* Centres that are sparse, or rows of a precomputed matrix, are listed by number. */
static int64_t feature_columns(const model *m) {
    return m->centers.kind == POINTS_DENSE ? m->schema.feature_count : 1;
}

/* Their rows in any further matrices follow. */
static int64_t center_columns(const model *m) {
    int64_t count = feature_columns(m);
    for (int64_t k = 0; k < m->schema.lookup_count; k++)
        count += m->schema.lookups[k].path != NULL;
    return count;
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
    struct sink_column *columns = NEW(pool, lead + m->width + m->classed, struct sink_column);
    if (!columns)
        return NULL;
    for (int64_t k = 0, next = feature_columns(m); k < schema->lookup_count; k++)
        if (schema->lookups[k].path)
            columns[next++].name = lookup_name(pool, &m->kernel.lookups[k]);
    for (int64_t k = 0; k < feature_columns(m); k++)
        if (m->centers.kind != POINTS_DENSE)
            columns[k].name = m->centers.kind == POINTS_INDEX ? "row" : "center";
        else
            columns[k].name = schema->feature_names ? schema->feature_names[k]
                                                    : pool_format(pool, "%lld", (long long)k + 1);
    for (int64_t j = 0; j < m->width; j++)
        if (m->width == 1)
            columns[lead + j].name = "alpha";
        else if (m->width == schema->target_count)
            columns[lead + j].name = pool_format(pool, "alpha_%s", schema->target_names[j]);
        else
            columns[lead + j].name = pool_format(pool, "alpha_%lld", (long long)j + 1);
    if (m->classed)
        columns[lead + m->width] =
            (struct sink_column){"center_class", schema->class_labels, schema->class_count};
    struct sink_shape shape = {.number_count = lead + m->width + m->classed, .numbers = columns};
    return pool->ctx->status == MERCER_OK ? sink_open(pool->ctx, path, &shape) : NULL;
}

static double center_value(const model *m, const struct points *points, int64_t first, int64_t row,
                           int64_t column) {
    if (points->kind == POINTS_SPARSE)
        return (double)(first + row + 1);
    double value = points->values[row * points->width + column];
    return points->kind == POINTS_INDEX ? value + 1
                                        : schema_original_value(&m->schema, column, value);
}

static bool write_batch(const model *m, int64_t first, int64_t count, struct sink *sink) {
    struct pool pool = {.ctx = m->ctx};
    int64_t lead = center_columns(m);
    double *values = NEW(&pool, (lead + m->width + m->classed) * count, double);
    struct route route;
    struct points points;
    bool ok = route_create_run(&pool, &m->layout, first, count, &route) &&
              points_fetch(&pool, &route, &m->centers, &points) &&
              route_fetch_columns(&route, m->width, model_saved_values(m), values + lead * count) &&
              (!m->classed ||
               route_fetch_columns(&route, 1, m->extras, values + (lead + m->width) * count));
    double *next = values;
    for (int64_t k = 0; ok && k < feature_columns(m); k++)
        for (int64_t i = 0; i < count; i++)
            *next++ = center_value(m, &points, first, i, k);
    for (int64_t k = 0; ok && k < m->schema.lookup_count; k++)
        for (int64_t i = 0; m->schema.lookups[k].path && i < count; i++)
            *next++ = point_code(&points, i, m->schema.lookup_count, k) + 1;
    if (ok && sink)
        sink_write(sink, count, NULL, values);
    pool_release(&pool);
    return agree(m->ctx);
}

bool output_coefficients(const model *m, const char *path) {
    struct pool pool = {.ctx = m->ctx};
    struct sink *sink = m->ctx->rank == 0 ? open_table(m, &pool, path) : NULL;
    int64_t step = max64(1, BATCH_VALUES / (center_columns(m) + m->width));
    bool ok = agree(m->ctx);
    for (int64_t first = 0; ok && first < m->layout.total; first += step)
        ok = write_batch(m, first, sink ? min64(step, m->layout.total - first) : 0, sink);
    sink_close(sink, ok);
    pool_release(&pool);
    return agree(m->ctx);
}
