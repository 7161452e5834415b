#include "device/gram/points.h"

#include "device/arrays.h"
#include "kernel/packed.h"
#include "kernel/tiles/single.h"
#include "linalg/dense.h"

enum { CHUNK_VALUES = 1 << 20 };

const char *device_lacks(const struct kernel *kernel, const struct point_kind *kind) {
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct family *family = kernel->terms[t].family;
        if (family->metric == METRIC_LOOKUP && !family->groups)
            return "they are precomputed";
    }
    return kind->coordinates ? NULL : "the rows are sparse";
}

bool term_by_product(const struct term *term) {
    return choose_packing(term, false) == PACK_ROWS;
}

int64_t term_coordinates(const struct term *term) {
    return term->family->groups ? 1 : term->width;
}

static bool has_norm(const struct term *term) {
    return term->family->jaccard || term_by_product(term);
}

int64_t device_width(const struct kernel *kernel) {
    int64_t width = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        width += term_coordinates(&kernel->terms[t]) + has_norm(&kernel->terms[t]);
    return width;
}

int64_t table_index(const struct kernel *kernel, int64_t term) {
    int64_t index = 0;
    for (int64_t t = 0; t < term; t++)
        index += kernel->terms[t].table != NULL;
    return index;
}

static const struct device_kernel *send_kernel(struct pool *pool, const struct kernel *kernel) {
    int64_t width = device_width(kernel);
    int64_t table_size = sizeof(struct matern_table);
    struct device_kernel *sent = NEW(pool, 1, struct device_kernel);
    int64_t *firsts = NEW(pool, kernel->term_count + 1, int64_t);
    double *weights = NEW(pool, width, double);
    if (!sent || !firsts || !weights)
        return NULL;
    struct matern_table *tables =
        device_allocate(pool, table_index(kernel, kernel->term_count) * table_size);
    for (int64_t t = 0; tables && t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        firsts[t + 1] = firsts[t] + term_coordinates(term) + has_norm(term);
        for (int64_t k = 0; k < term_coordinates(term); k++)
            weights[firsts[t] + k] = term_by_product(term) ? 1 : term_weight(term, k);
        if (term->table)
            device_send(pool->ctx, term->table, table_size, tables + table_index(kernel, t));
    }
    *sent = (struct device_kernel){.kernel = kernel,
                                   .firsts = firsts,
                                   .weights = device_copy_of(pool, width, 1, weights),
                                   .tables = tables};
    return tables && sent->weights.data ? sent : NULL;
}

bool device_points_create(struct pool *pool, const struct kernel *kernel, int64_t count,
                          struct device_points *points) {
    points->kernel = send_kernel(pool, kernel);
    points->values = device_array_create(pool, count, device_width(kernel), DOUBLE);
    return points->kernel && points->values.data;
}

static bool embed_term(context *ctx, const struct term *term, const struct points *points,
                       int64_t row, double *out) {
    if (term->family->groups) {
        out[0] = point_code(points, row, term->lookup);
        return true;
    }
    if (!term_embed(ctx, term, points, row, out))
        return false;
    if (term_by_product(term) && term->family->metric == METRIC_SQUARED)
        for (int64_t k = 0; k < term->width; k++)
            out[k] = (out[k] - (term->origin ? term->origin[k] : 0)) * sqrt(term_weight(term, k));
    if (has_norm(term))
        out[term->width] = dense_dot(term->width, out, out);
    return true;
}

bool device_points_put(context *ctx, const struct device_points *to, int64_t first,
                       const struct points *points) {
    const struct kernel *kernel = to->kernel->kernel;
    int64_t width = to->values.columns;
    int64_t step = min64(points->count, max64(64, CHUNK_VALUES / (width + 1)));
    struct pool pool = {.ctx = ctx};
    double *point = NEW(&pool, width, double);
    double *chunk = NEW(&pool, step * width, double);
    bool ok = point && chunk;
    for (int64_t top = 0; ok && top < points->count; top += step) {
        int64_t count = min64(step, points->count - top);
        for (int64_t i = 0; ok && i < count; i++) {
            for (int64_t t = 0; ok && t < kernel->term_count; t++)
                ok = embed_term(ctx, &kernel->terms[t], points, top + i,
                                point + to->kernel->firsts[t]);
            for (int64_t k = 0; k < width; k++)
                chunk[i + k * count] = point[k];
        }
        device_upload(ctx, chunk, count, device_rows(to->values, first + top, count));
    }
    pool_release(&pool);
    return ok;
}

/* The most that a node's values can be, where each term is at most 1; or NaN if a float could not
 * hold it, or some part of it, with room to spare. */
static double size_in_floats(const struct node *node) {
    double size = 1;
    if (node->kind == NODE_NUMBER)
        size = fabs(node->number.value);
    else if (node->kind == NODE_SUM)
        size = size_in_floats(node->left) + size_in_floats(node->right);
    else if (node->kind == NODE_PRODUCT)
        size = size_in_floats(node->left) * size_in_floats(node->right);
    return size > 1e-20 && size < 1e20 ? size : NAN;
}

bool device_allows_single(const struct kernel *kernel) {
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        enum metric metric = term->family->metric;
        bool distance = metric == METRIC_SQUARED || metric == METRIC_MANHATTAN;
        if (!distance || term->table || term_by_product(term))
            return false;
    }
    return !isnan(size_in_floats(kernel->root));
}

static void find_rates(const struct device_kernel *sent, double *rates) {
    for (int64_t t = 0; t < sent->kernel->term_count; t++) {
        const struct term *term = &sent->kernel->terms[t];
        for (int64_t k = 0; k < term->width; k++)
            rates[sent->firsts[t] + k] = single_rate(term, k);
    }
}

/* False if they lie too far from the origin. `squares` is room for a point. */
static bool narrow_set(struct pool *pool, const struct device_points *points, const double *origin,
                       const double *rates, double *squares, struct device_points *narrowed) {
    context *ctx = pool->ctx;
    struct device_array from = points->values;
    struct pool scratch = {.ctx = ctx};
    struct device_array moved = device_array_create(&scratch, from.rows, 1, DOUBLE);
    *narrowed = *points;
    narrowed->values = device_array_create(pool, from.rows, from.columns, SINGLE);
    for (int64_t k = 0; k < from.columns; k++) {
        device_copy(ctx, BOTH_TRIANGLES, 1, device_columns(from, k, 1), moved);
        device_add_number(ctx, -origin[k], moved);
        device_copy(ctx, BOTH_TRIANGLES, rates[k], moved, device_columns(narrowed->values, k, 1));
    }
    device_measure_columns(ctx, REDUCE_SQUARES, BOTH_TRIANGLES, narrowed->values, squares);
    pool_release(&scratch);
    double sum = 0;
    for (int64_t k = 0; k < from.columns; k++)
        sum += squares[k];
    return single_bears_spread(from.rows, sum);
}

bool device_points_narrow(struct pool *pool, const struct device_points *a,
                          const struct device_points *b, struct device_points narrowed[2]) {
    int64_t width = a->values.columns;
    struct pool scratch = {.ctx = pool->ctx};
    double *origin = NEW(&scratch, width, double);
    double *rates = NEW(&scratch, width, double);
    double *squares = NEW(&scratch, width, double);
    bool ok = origin && rates && squares && device_allows_single(a->kernel->kernel);
    if (ok) {
        find_rates(a->kernel, rates);
        device_measure_columns(pool->ctx, REDUCE_SUM, BOTH_TRIANGLES, a->values, origin);
        for (int64_t k = 0; k < width; k++)
            origin[k] /= (double)max64(a->values.rows, 1);
        ok = narrow_set(pool, a, origin, rates, squares, &narrowed[0]);
        narrowed[1] = narrowed[0];
    }
    if (ok && b != a)
        ok = narrow_set(pool, b, origin, rates, squares, &narrowed[1]);
    pool_release(&scratch);
    return ok;
}
