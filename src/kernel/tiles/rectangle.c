/* Each thread evaluates a tile into its own workspace and uses it while it is in cache, so K is
 * never held. */
#include "kernel/tiles/rectangle.h"

#include "kernel/tile_product.h"
#include "linalg/finite.h"

#include <string.h>

bool refuse_overflow(context *ctx, const struct kernel *kernel) {
    if (kernel_is_taken_on_trust(kernel) && !kernel_sees_features(kernel, false))
        return fail(ctx, MERCER_ERROR_INPUT,
                    "the precomputed kernel could not be read, or has changed since it was "
                    "checked; run again once the file is whole");
    return fail_for(ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_KERNEL_OVERFLOWS));
}

bool tiles_visit(context *ctx, const struct packed *a, const struct packed *b,
                 enum tiles_wanted wanted, tile_visitor *visit, void *state) {
    struct pool pool = {.ctx = ctx};
    struct tile_workspace workspace =
        kernel_workspace(&pool, a->kernel, a->points.count, b->points.count);
    if (!workspace.values)
        return false;
    int64_t rows = a->points.count;
    int64_t columns = b->points.count;
    bool finite = true;
#pragma omp parallel for collapse(2) schedule(dynamic) reduction(&& : finite) if (rows > TILE || columns > TILE)
    for (int64_t j = 0; j < columns; j += TILE)
        for (int64_t i = 0; i < rows; i += TILE) {
            if (wanted == LOWER_TILES && i < j)
                continue;
            struct span span = span_at(i, rows, j, columns);
            struct tile tile = tile_of(span, thread_workspace(workspace));
            kernel_tile(a, b, span, tile.values);
            if (!all_finite(tile.stride * tile.columns, tile.values) || !visit(&tile, state))
                finite = false;
        }
    pool_release(&pool);
    return finite || refuse_overflow(ctx, a->kernel);
}

static bool copy_tile(const struct tile *tile, void *state) {
    const struct tile *whole = state;
    for (int64_t j = 0; j < tile->columns; j++)
        memcpy(whole->values + tile->row + (tile->column + j) * whole->stride,
               tile->values + j * tile->stride, (size_t)tile->rows * sizeof(double));
    return true;
}

/* Each tile below the diagonal serves the one above it too. */
static bool copy_tile_and_mirror(const struct tile *tile, void *state) {
    enum { STRIP = 8 };
    const struct tile *whole = state;
    copy_tile(tile, state);
    if (tile->row == tile->column)
        return true;
    for (int64_t top = 0; top < tile->rows; top += STRIP)
        for (int64_t j = 0; j < tile->columns; j++)
            for (int64_t i = top; i < min64(top + STRIP, tile->rows); i++)
                whole->values[tile->column + j + (tile->row + i) * whole->stride] =
                    tile->values[i + j * tile->stride];
    return true;
}

bool tiles_fill(context *ctx, const struct packed *a, const struct packed *b,
                enum tiles_wanted wanted, double *out, int64_t stride) {
    enum { DEAR_ENTRY = 60 }; /* in flops; a cheaper one is computed faster than it is mirrored */
    struct tile whole = {.stride = stride, .values = out};
    if (a == b && wanted == ALL_TILES && kernel_entry_cost(a->kernel, a->points.kind) >= DEAR_ENTRY)
        return tiles_visit(ctx, a, b, LOWER_TILES, copy_tile_and_mirror, &whole);
    return tiles_visit(ctx, a, b, wanted, copy_tile, &whole);
}

/* A tile's rows are padded to a panel, so for a few it is quicker to evaluate K(b, a). */
static void multiply_few_rows(const struct packed *a, const struct packed *b, int64_t columns,
                              const double *in, double *out, double *tile) {
    int64_t rows = a->points.count;
    int64_t count = b->points.count;
    for (int64_t j = 0; j < count; j += TILE) {
        struct span span = span_at(j, count, 0, rows);
        struct tile_product product = {.vectors = columns,
                                       .row_stride = count,
                                       .column_stride = rows,
                                       .row_in = in + j,
                                       .column_out = out};
        kernel_tile(b, a, span, tile);
        tile_multiply(a->kernel->simd, span.rows, span.columns, tile, DOUBLE, &product);
    }
}

/* A thread takes whole strips of rows, so no two add to the same sums. */
bool tiles_multiply(context *ctx, const struct packed *a, const struct packed *b, int64_t columns,
                    const double *in, double *out) {
    struct pool pool = {.ctx = ctx};
    struct tile_workspace workspace =
        kernel_workspace(&pool, a->kernel, a->points.count, b->points.count);
    if (!workspace.values)
        return false;
    int64_t rows = a->points.count;
    int64_t count = b->points.count;
    if (rows > 0 && rows <= PANEL / 2) {
        multiply_few_rows(a, b, columns, in, out, workspace.values);
        pool_release(&pool);
        return true;
    }
    int64_t height = strip_height(rows);
#pragma omp parallel for schedule(dynamic)
    for (int64_t i = 0; i < rows; i += height) {
        double *tile = thread_workspace(workspace);
        for (int64_t j = 0; j < count; j += TILE) {
            struct span span = span_at(i, min64(i + height, rows), j, count);
            struct tile_product product = {.vectors = columns,
                                           .row_stride = rows,
                                           .column_stride = count,
                                           .column_in = in + j,
                                           .row_out = out + i};
            kernel_tile(a, b, span, tile);
            tile_multiply(a->kernel->simd, span.rows, span.columns, tile, DOUBLE, &product);
        }
    }
    pool_release(&pool);
    return true;
}

bool tiles_diagonal(context *ctx, const struct packed *a, double *out) {
    struct pool pool = {.ctx = ctx};
    struct tile_workspace workspace = kernel_workspace(&pool, a->kernel, PANEL, PANEL);
    if (!workspace.values)
        return false;
    int64_t count = a->points.count;
#pragma omp parallel for schedule(static) if (count > PANEL)
    for (int64_t i = 0; i < count; i += PANEL) {
        int64_t end = min64(i + PANEL, count);
        double *tile = thread_workspace(workspace);
        kernel_tile(a, a, span_at(i, end, i, end), tile);
        for (int64_t k = 0; k < end - i; k++)
            out[i + k] = tile[k * (PANEL + 1)];
    }
    pool_release(&pool);
    return all_finite(count, out) || refuse_overflow(ctx, a->kernel);
}
