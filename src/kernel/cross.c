#include "kernel/cross.h"

#include "kernel/tile_product.h"

#include <omp.h>
#include <string.h>

bool all_finite(int64_t count, const double *values) {
    enum { WAYS = 8 };
    double zeros[WAYS] = {0}; /* 0 * x is NaN unless x is finite */
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (int way = 0; way < WAYS; way++)
            zeros[way] += 0 * values[i + way];
    for (; i < count; i++)
        zeros[0] += 0 * values[i];
    for (int way = 1; way < WAYS; way++)
        zeros[0] += zeros[way];
    return zeros[0] == 0;
}

bool refuse_overflow(context *ctx, const struct kernel *kernel) {
    if (kernel_is_taken_on_trust(kernel) && !kernel_sees_features(kernel, false))
        return fail(ctx, MERCER_ERROR_INPUT,
                    "the precomputed kernel could not be read, or has changed since it was "
                    "checked; run again once the file is whole");
    return fail_for(ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_KERNEL_OVERFLOWS));
}

static bool visit_tiles(context *ctx, const struct packed *a, const struct packed *b, bool lower,
                        tile_visitor *visit, void *state) {
    struct pool pool = {.ctx = ctx};
    double *workspace = kernel_workspace(&pool, a->kernel);
    if (!workspace)
        return false;
    int64_t rows = a->points.count;
    int64_t columns = b->points.count;
    bool finite = true;
#pragma omp parallel for collapse(2) schedule(dynamic) reduction(&& : finite)
    for (int64_t j = 0; j < columns; j += TILE)
        for (int64_t i = 0; i < rows; i += TILE) {
            if (lower && i < j)
                continue;
            struct span span = {i, min64(TILE, rows - i), j, min64(TILE, columns - j)};
            struct tile tile = {i,
                                j,
                                span.rows,
                                span.columns,
                                padded(span.rows),
                                .values = thread_workspace(a->kernel, workspace)};
            kernel_tile(a, b, span, tile.values);
            finite = all_finite(tile.stride * tile.columns, tile.values) && visit(&tile, state) &&
                     finite;
        }
    pool_release(&pool);
    return finite || refuse_overflow(ctx, a->kernel);
}

bool cross_visit(context *ctx, const struct packed *a, const struct packed *b, tile_visitor *visit,
                 void *state) {
    return visit_tiles(ctx, a, b, false, visit, state);
}

static bool copy_tile(const struct tile *tile, void *state) {
    const struct tile *whole = state;
    for (int64_t j = 0; j < tile->columns; j++)
        memcpy(whole->values + tile->row + (tile->column + j) * whole->stride,
               tile->values + j * tile->stride, (size_t)tile->rows * sizeof(double));
    return true;
}

bool cross_fill(context *ctx, const struct packed *a, const struct packed *b, double *out,
                int64_t stride) {
    return cross_visit(ctx, a, b, copy_tile, &(struct tile){.stride = stride, .values = out});
}

bool cross_fill_lower(context *ctx, const struct packed *a, double *out, int64_t stride) {
    return visit_tiles(ctx, a, a, true, copy_tile, &(struct tile){.stride = stride, .values = out});
}

static void multiply_rows(const struct packed *a, const struct packed *b, struct span span,
                          int64_t columns, const double *in, double *out, double *tile) {
    int64_t count = b->points.count;
    struct tile_product product = {columns, a->points.count, count,
                                   .row_out = out + span.first_row};
    for (int64_t j = 0; j < count; j += TILE) {
        span.first_column = j;
        span.columns = min64(TILE, count - j);
        product.column_in = in + j;
        kernel_tile(a, b, span, tile);
        tile_multiply(a->kernel->simd, span.rows, span.columns, tile, DOUBLE, &product);
    }
}

bool cross_multiply(context *ctx, const struct packed *a, const struct packed *b, int64_t columns,
                    const double *in, double *out) {
    struct pool pool = {.ctx = ctx};
    double *workspace = kernel_workspace(&pool, a->kernel);
    if (!workspace)
        return false;
    int64_t rows = a->points.count;
    int64_t height = min64(TILE, padded(max64(1, rows / omp_get_max_threads())));
#pragma omp parallel for schedule(dynamic)
    for (int64_t i = 0; i < rows; i += height)
        multiply_rows(a, b, (struct span){.first_row = i, .rows = min64(height, rows - i)}, columns,
                      in, out, thread_workspace(a->kernel, workspace));
    pool_release(&pool);
    return all_finite(rows * columns, out) || refuse_overflow(ctx, a->kernel);
}

bool cross_diagonal(context *ctx, const struct packed *a, double *out) {
    struct pool pool = {.ctx = ctx};
    double *workspace = kernel_workspace(&pool, a->kernel);
    if (!workspace)
        return false;
    int64_t count = a->points.count;
#pragma omp parallel for schedule(static)
    for (int64_t i = 0; i < count; i += PANEL) {
        int64_t size = min64(PANEL, count - i);
        double *tile = thread_workspace(a->kernel, workspace);
        kernel_tile(a, a, (struct span){i, size, i, size}, tile);
        for (int64_t k = 0; k < size; k++)
            out[i + k] = tile[k * (PANEL + 1)];
    }
    pool_release(&pool);
    return all_finite(count, out) || refuse_overflow(ctx, a->kernel);
}
