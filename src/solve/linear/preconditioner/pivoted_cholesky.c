/* A step draws a block P of pivots in proportion to the diagonal of A - L L^T, and forms their
 * columns of it, C = A(:, P) - L L(P, :)^T. With T such that T^T C(P, :) T = I, it appends C T. */
#include "solve/linear/preconditioner/pivoted_cholesky.h"

#include "core/collective.h"
#include "core/random.h"
#include "device/device.h"
#include "operator/wrappers.h"

#include <math.h>

double pivoted_cholesky_bytes(int64_t rows, int64_t rank, enum precision precision) {
    return (double)tall_stride(rows) *
           ((double)rank * (double)precision + PIVOT_BLOCK * (8.0 + (double)precision));
}

/* L, the eighth of it that it starts in, a block of columns, and the capacitance matrix twice. */
double pivoted_cholesky_device_bytes(int64_t rows, int64_t rank, enum precision precision) {
    double columns = 1.125 * (double)rank + 2 * PIVOT_BLOCK;
    return (double)tall_stride(rows) * columns * (double)precision +
           2 * sizeof(double) * (double)rank * (double)rank;
}

bool pivoted_cholesky_create(struct pool *pool, const struct linear_system *system,
                             const struct system_diagonal *diagonal, enum precision precision,
                             int64_t capacity, struct pivoted_cholesky *factor) {
    const struct layout *layout = operator_layout(system->kernel);
    *factor = (struct pivoted_cholesky){.ctx = pool->ctx,
                                        .layout = layout,
                                        .diagonal = diagonal,
                                        .capacity = capacity,
                                        .trace = diagonal->trace,
                                        .gain = diagonal->trace};
    factor->scaled = operator_scaled(pool, system->kernel, system->scale, NULL);
    bool on_device =
        device_in_use(pool->ctx) && layout->total * capacity >= TALL_LEAST_ON_DEVICE &&
        !any_across(pool->ctx, pivoted_cholesky_device_bytes(layout->count, capacity, precision) >
                                   device_room(pool->ctx));
    factor->l = tall_reserve(pool, layout->count, capacity, precision, on_device);
    factor->remaining = NEW(pool, layout->count, double);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        factor->remaining[i] = fmax(diagonal->values[i], 0) / diagonal->largest_total;
    return true;
}

struct pivots {
    int64_t count;
    int64_t global[PIVOT_BLOCK]; /* rows, the same on every rank */
    int64_t local[PIVOT_BLOCK];  /* -1 for another rank's */
};

/* Draws one row from each equal share of the remaining diagonal's sum. */
static void draw_pivots(struct pivoted_cholesky *factor, struct pivots *pivots) {
    context *ctx = factor->ctx;
    const struct layout *layout = factor->layout;
    double own = 0;
    for (int64_t i = 0; i < layout->count; i++)
        own += factor->remaining[i];
    double sum = own; /* of all rows before `row` */
    sum_before(ctx, &sum, 1);
    double total = total_across(ctx, own);
    int64_t wanted = min64(PIVOT_BLOCK, factor->capacity - tall_columns(factor->l));
    double drawn[PIVOT_BLOCK];
    uint64_t stream = random_stream(ctx->seed, "pivots");
    int64_t row = 0;
    for (int64_t k = 0; k < wanted; k++) {
        double target =
            ((double)k + random_uniform(stream, factor->draws++)) / (double)wanted * total;
        while (row < layout->count && sum + factor->remaining[row] <= target) {
            sum += factor->remaining[row];
            row++;
        }
        bool here = row < layout->count && sum <= target;
        drawn[k] = here ? (double)(layout->first + row) : -1;
    }
    max_across(ctx, drawn, wanted);
    for (int64_t k = 0; k < wanted; k++) {
        if (drawn[k] < 0 || (k > 0 && drawn[k] == drawn[k - 1]))
            continue;
        int64_t global = (int64_t)drawn[k];
        pivots->global[pivots->count] = global;
        pivots->local[pivots->count] = layout_owns(layout, global) ? global - layout->first : -1;
        pivots->count++;
    }
}

/* Gives every rank the pivots' rows of a matrix. `rows` starts as zeros. */
static void share_rows(context *ctx, const struct tall *matrix, const struct pivots *pivots,
                       double *rows) {
    tall_pick_rows(matrix, pivots->count, pivots->local, rows);
    sum_across(ctx, rows, pivots->count * tall_columns(matrix));
}

/* Overwrites the m x m matrix C(P, :) with T, made of its scaled eigenvectors, and returns T's
 * number of columns. Directions that are rounding, or that would magnify it, are left out. */
static int64_t inverse_square_root(const struct pivoted_cholesky *factor, int64_t m,
                                   double *block) {
    double values[PIVOT_BLOCK];
    if (!shared_eigen(factor->ctx, m, block, values))
        return 0;
    double largest = factor->diagonal->largest / factor->diagonal->largest_total;
    double epsilon = precision_epsilon(tall_precision(factor->l));
    double floor = fmax(256 * epsilon * largest, 1e-4 * values[m - 1]);
    int64_t kept = 0;
    for (int64_t j = 0; j < m; j++) {
        if (!(values[j] > floor))
            continue;
        for (int64_t i = 0; i < m; i++)
            block[i + kept * m] = block[i + j * m] / sqrt(values[j]);
        kept++;
    }
    return kept;
}

/* After L has gained `added` columns from the column `first` on. */
static void update_remaining(struct pivoted_cholesky *factor, int64_t first, int64_t added) {
    tall_subtract_squares(factor->l, first, factor->remaining);
    double sum = 0;
    for (int64_t i = 0; i < factor->layout->count; i++) {
        factor->remaining[i] = fmax(factor->remaining[i], 0);
        sum += factor->remaining[i];
    }
    double trace = total_across(factor->ctx, sum) * factor->diagonal->largest_total;
    if (added > 0)
        factor->gain = fmax(factor->trace - trace, 0) / (double)added;
    factor->trace = trace;
}

static bool append_pivots(struct pool *pool, struct pivoted_cholesky *factor,
                          const struct pivots *pivots) {
    context *ctx = factor->ctx;
    int64_t m = pivots->count;
    int64_t rank = tall_columns(factor->l);
    tall_will_append(factor->l, m);
    double *known = NEW(pool, m * rank, double); /* L(P, :) */
    double *t = NEW(pool, m * m, double);
    struct tall *c = tall_create_like(pool, factor->l, m);
    if (!agree(ctx) || !tall_assign_columns(c, 1 / factor->diagonal->largest_total, factor->scaled,
                                            pivots->global))
        return false;
    share_rows(ctx, factor->l, pivots, known);
    tall_subtract_product(c, factor->l, known);
    share_rows(ctx, c, pivots, t);
    int64_t kept = inverse_square_root(factor, m, t);
    tall_append_product(factor->l, c, kept, t);
    update_remaining(factor, rank, kept);
    return agree(ctx);
}

bool pivoted_cholesky_grow(struct pivoted_cholesky *factor) {
    struct pivots pivots = {0};
    draw_pivots(factor, &pivots);
    if (pivots.count == 0)
        return true;
    struct pool pool = {.ctx = factor->ctx};
    bool ok = append_pivots(&pool, factor, &pivots);
    pool_release(&pool);
    return ok;
}
