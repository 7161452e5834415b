#include "solve/linear/preconditioner/pivoted_cholesky.h"

#include "core/collective.h"
#include "core/random.h"
#include "kernel/packed.h"
#include "operator/wrappers.h"

#include <math.h>

enum { PIVOT_BLOCK = 128 };

static void *column_at(const struct pivoted_cholesky *factor, int64_t column) {
    return (char *)factor->columns + column * factor->stride * (int64_t)factor->precision;
}

double pivoted_cholesky_bytes(int64_t rows, int64_t rank, enum precision precision) {
    return (double)padded(rows) *
           ((double)rank * (double)precision + PIVOT_BLOCK * (8.0 + (double)precision));
}

struct pivoted_cholesky *pivoted_cholesky_create(struct pool *pool,
                                                 const struct linear_system *system,
                                                 const struct conditioning *conditioning,
                                                 enum precision precision, int64_t capacity) {
    const struct layout *layout = operator_layout(system->kernel);
    struct pivoted_cholesky *factor = NEW(pool, 1, struct pivoted_cholesky);
    struct pivoted_cholesky empty = {
        .pool = pool,
        .system = system,
        .scaled = operator_scaled(pool, system->kernel, system->scale, NULL),
        .layout = layout,
        .conditioning = conditioning,
        .precision = precision,
        .capacity = capacity,
        .stride = padded(layout->count),
        .columns = pool_reserve_part(pool, padded(layout->count) * capacity, precision, 0),
        .left = NEW(pool, layout->count, double),
        .trace = conditioning->trace,
        .gain = conditioning->trace};
    if (!agree(pool->ctx))
        return NULL;
    *factor = empty;
    pool_use_huge_pages(factor->columns, (size_t)(factor->stride * capacity) * precision);
    for (int64_t i = 0; i < layout->count; i++)
        factor->left[i] = fmax(conditioning->values[i], 0) / conditioning->largest_total;
    return factor;
}

/* One block of candidate pivots, the same on every rank. */
struct pivot_block {
    struct pool pool;
    int64_t count;
    int64_t rows[PIVOT_BLOCK];

    double *known;   /* count x rank: their rows of L */
    double *entries; /* their columns of S K S */
    void *remainder; /* their columns of what L L^T leaves */
};

/* Draws rows in proportion to the diagonal that is left, one from each equal share of its sum. */
static void draw_pivots(struct pivoted_cholesky *factor, struct pivot_block *block) {
    context *ctx = factor->pool->ctx;
    const struct layout *layout = factor->layout;
    double own = 0;
    for (int64_t i = 0; i < layout->count; i++)
        own += factor->left[i];
    double sum = own;
    sum_before(ctx, &sum, 1);
    double total = total_across(ctx, own);
    int64_t wanted = min64(PIVOT_BLOCK, factor->capacity - factor->rank);
    double drawn[PIVOT_BLOCK];
    uint64_t stream = random_stream(ctx->seed, "pivots");
    for (int64_t k = 0, i = 0; k < wanted; k++) {
        double target =
            ((double)k + random_uniform(stream, factor->draws++)) / (double)wanted * total;
        for (; i < layout->count && sum + factor->left[i] <= target; i++)
            sum += factor->left[i];
        drawn[k] = i < layout->count && sum <= target ? (double)(layout->first + i) : -1;
    }
    max_across(ctx, drawn, wanted);
    for (int64_t k = 0; k < wanted; k++)
        if (drawn[k] >= 0 && (k == 0 || drawn[k] != drawn[k - 1]))
            block->rows[block->count++] = (int64_t)drawn[k];
}

static bool subtract_known(const struct pivoted_cholesky *factor, struct pivot_block *block) {
    context *ctx = factor->pool->ctx;
    const struct layout *layout = factor->layout;
    double unit = 1 / factor->conditioning->largest_total;
    enum precision precision = factor->precision;
    int64_t m = block->count;
    block->known = NEW(&block->pool, m * factor->rank, double);
    void *known = pool_allocate(&block->pool, m * factor->rank, precision);
    block->entries = NEW(&block->pool, m * layout->count, double);
    block->remainder = pool_allocate(&block->pool, m * factor->stride, precision);
    if (!agree(ctx) || !operator_columns(factor->scaled, m, block->rows, block->entries))
        return false;
    for (int64_t k = 0; k < m; k++) {
        int64_t i = block->rows[k] - layout->first;
        if (!layout_owns(layout, block->rows[k]))
            continue;

        for (int64_t j = 0; j < factor->rank; j++)
            block->known[k + j * m] =
                precision_get(precision, factor->columns, i + j * factor->stride);
    }

    sum_across(ctx, block->known, m * factor->rank);
    for (int64_t i = 0; i < m * factor->rank; i++)
        precision_put(precision, known, i, block->known[i]);
#pragma omp parallel for
    for (int64_t k = 0; k < m; k++)
        for (int64_t i = 0; i < layout->count; i++)
            precision_put(precision, block->remainder, i + k * factor->stride,
                          block->entries[i + k * layout->count] * unit);
    dense_multiply_as(precision, "NT", layout->count, m, factor->rank, -1, factor->columns,
                      factor->stride, known, m, 1, block->remainder, factor->stride);
    return true;
}

/* Finds T (m x kept) with T^T G T = I from the eigenvectors of the candidates' own block G,
 * leaving out directions that are rounding, or that would magnify it. */
static int64_t whiten_block(const struct pivoted_cholesky *factor, int64_t m, double *block) {
    double values[PIVOT_BLOCK];
    if (!shared_eigen(factor->pool->ctx, m, block, values))
        return 0;
    double largest = factor->conditioning->largest / factor->conditioning->largest_total;
    double floor = fmax(256 * precision_epsilon(factor->precision) * largest, 1e-4 * values[m - 1]);
    int64_t kept = 0;
    for (int64_t j = 0; j < m; j++) {
        for (int64_t i = 0; values[j] > floor && i < m; i++)
            block[i + kept * m] = block[i + j * m] / sqrt(values[j]);
        kept += values[j] > floor;
    }
    return kept;
}

static void append_columns(struct pivoted_cholesky *factor, const struct pivot_block *block,
                           int64_t kept, const void *transform) {
    int64_t count = factor->layout->count;
    void *added = column_at(factor, factor->rank);
    dense_multiply_as(factor->precision, "NN", count, kept, block->count, 1, block->remainder,
                      factor->stride, transform, block->count, 0, added, factor->stride);
    double left = 0;
#pragma omp parallel for
    for (int64_t first = 0; first < count; first += TILE)
        for (int64_t j = 0; j < kept; j++)
            for (int64_t i = first; i < min64(first + TILE, count); i++) {
                double value = precision_get(factor->precision, added, i + j * factor->stride);
                factor->left[i] -= value * value;
            }
    for (int64_t i = 0; i < count; i++)
        left += factor->left[i] = fmax(factor->left[i], 0);
    left = total_across(factor->pool->ctx, left) * factor->conditioning->largest_total;
    factor->gain = kept > 0 ? fmax(factor->trace - left, 0) / (double)kept : factor->gain;
    factor->trace = left;
    factor->rank += kept;
}

bool pivoted_cholesky_grow(struct pivoted_cholesky *factor) {
    context *ctx = factor->pool->ctx;
    const struct layout *layout = factor->layout;
    struct pivot_block block = {.pool = {.ctx = ctx}};
    draw_pivots(factor, &block);
    int64_t m = block.count;
    pool_will_write(factor->pool, factor->columns,
                    (double)(factor->stride * (factor->rank + m)) * (double)factor->precision);
    double *own = NEW(&block.pool, m * m, double);
    void *transform = pool_allocate(&block.pool, m * m, factor->precision);
    bool ok = agree(ctx) && (m == 0 || subtract_known(factor, &block));
    if (ok && m > 0) {
        for (int64_t k = 0; k < m; k++)
            for (int64_t j = 0; layout_owns(layout, block.rows[k]) && j < m; j++)
                own[k + j * m] = precision_get(factor->precision, block.remainder,
                                               block.rows[k] - layout->first + j * factor->stride);
        sum_across(ctx, own, m * m);
        int64_t kept = whiten_block(factor, m, own);
        for (int64_t i = 0; i < m * kept; i++)
            precision_put(factor->precision, transform, i, own[i]);
        append_columns(factor, &block, kept, transform);
        ok = agree(ctx);
    }
    pool_release(&block.pool);
    return ok;
}
