/* Cholesky factors of the assembled matrix, in either precision. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "linalg/entries.h"
#include "linalg/factor/cholesky.h"
#include "linalg/factor/inverse.h"
#include "operator/wrappers.h"
#include "solve/linear/factor.h"
#include "solve/residual.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool create_matrix(struct factor *factor, const struct linear_operator *kernel,
                          enum precision precision) {
    struct estimate estimate =
        factor->type->estimate(operator_placement(kernel), factor->layout->total);
    if (memory_require_for(factor->pool.ctx, estimate.bytes, estimate.refusal))
        factor->lower = operator_matrix(&factor->pool, kernel, precision, STORE_LOWER);
    return factor->lower != NULL;
}

static bool assemble_and_factor(struct factor *factor, const struct linear_system *system,
                                const double *shift, double multiple, int64_t *bad_row) {
    struct linear_operator *a =
        operator_scaled(&factor->pool, system->kernel, system->scale, shift);
    return a && operator_assemble(a, multiple, factor->lower) &&
           cholesky_factor(factor->lower, bad_row);
}

/* NULL on failure. */
static double *find_pivots(const struct factor *factor, struct pool *pool) {
    double *pivots = NEW(pool, factor->layout->count, double);
    return agree(pool->ctx) && matrix_diagonal(factor->lower, factor->layout, pivots) ? pivots
                                                                                      : NULL;
}

/* A pivot at the level of rounding is as good as none. */
static bool find_lost_pivot(struct factor *factor, const struct linear_system *system,
                            const double *diagonal, int64_t *bad_row) {
    const struct layout *layout = factor->layout;
    const double *pivots = find_pivots(factor, &factor->pool);
    int64_t first = INT64_MAX;
    for (int64_t i = layout->count - 1; pivots && i >= 0; i--)
        if (!(pivots[i] * pivots[i] > 8 * DBL_EPSILON * (diagonal[i] + system_shift(system, i))))
            first = layout->first + i;
    first = first_across(factor->pool.ctx, first);
    *bad_row = first == INT64_MAX ? -1 : first;
    return pivots != NULL;
}

static int64_t line_of(const struct linear_system *system, int64_t row) {
    const struct layout *layout = operator_layout(system->kernel);
    int64_t line = INT64_MAX;
    if (layout_owns(layout, row))
        line = system->lines ? system->lines[row - layout->first] : row + 1;
    return first_across(operator_context(system->kernel), line);
}

/* The first earlier row that the kernel cannot tell from this one, or INT64_MAX. */
static bool find_twin(struct pool *pool, struct linear_operator *kernel, int64_t row,
                      int64_t *twin) {
    const struct layout *layout = operator_layout(kernel);
    double *column = NEW(pool, layout->count, double);
    double *selves = NEW(pool, layout->count, double);
    if (!agree(pool->ctx) || !operator_columns(kernel, 1, &row, column) ||
        !operator_diagonal(kernel, selves))
        return false;
    double self =
        total_across(pool->ctx, layout_owns(layout, row) ? selves[row - layout->first] : 0);
    *twin = INT64_MAX;
    for (int64_t i = min64(layout->count, row - layout->first) - 1; i >= 0; i--)
        if (fabs(self + selves[i] - 2 * column[i]) <= 16 * DBL_EPSILON * fabs(self))
            *twin = layout->first + i;
    *twin = first_across(pool->ctx, *twin);
    return true;
}

/* Collective. The heaviest weight's power of ten, or 0 if that is too small to be at fault. */
static int64_t weight_decades(const struct linear_system *system) {
    double heaviest = 1;
    for (int64_t i = 0; system->scale && i < operator_layout(system->kernel)->count; i++)
        heaviest = fmax(heaviest, system->scale[i] * system->scale[i]);
    heaviest = largest_across(operator_context(system->kernel), fmin(heaviest, DBL_MAX));
    return heaviest < 1e4 ? 0 : llround(log10(heaviest));
}

static bool refuse_indefinite(struct pool *pool, const struct linear_system *system,
                              const struct conditioning *conditioning, int64_t row) {
    int64_t twin = 0;
    if (!find_twin(pool, system->kernel, row, &twin))
        return false;
    /* A factor needs a shift of 1e-8 of the diagonal to be safe, and its answer must pass too. */
    double enough =
        sufficient_shift(fmax(conditioning->smallest_shift, 1e-9 * conditioning->largest_total),
                         conditioning->trace, ROUNDING_LIMIT);
    struct reason reason = {.code = operator_traits(system->kernel).may_be_indefinite
                                        ? REASON_NO_MERCER_KERNEL
                                        : REASON_DEPENDENT_ROW,
                            .lines = {line_of(system, row)},
                            .value = enough};
    reason.count = weight_decades(system);
    if (twin != INT64_MAX) {
        reason.code = REASON_REPEATED_ROWS;
        reason.lines[1] = line_of(system, twin);
    }
    return fail_for(pool->ctx, MERCER_ERROR_NUMERICAL, reason);
}

static bool build_double(struct factor *factor, const struct linear_system *system,
                         const struct conditioning *conditioning, int attempts) {
    (void)attempts;
    int64_t bad_row = -1;
    return factor->definite =
               create_matrix(factor, system->kernel, DOUBLE) &&
               assemble_and_factor(factor, system, system->shift, 1, &bad_row) &&
               (bad_row >= 0 ||
                find_lost_pivot(factor, system, conditioning->diagonal, &bad_row)) &&
               (bad_row < 0 || refuse_indefinite(&factor->pool, system, conditioning, bad_row));
}

static bool build_single(struct factor *factor, const struct linear_system *system,
                         const struct conditioning *conditioning, int attempts) {
    double *shift = NEW(&factor->pool, factor->layout->count, double);
    double least = 4 * single_precision_noise(conditioning);
    bool ok = create_matrix(factor, system->kernel, SINGLE);
    for (int attempt = 0; ok && !factor->definite && attempt < attempts; attempt++) {
        for (int64_t i = 0; i < factor->layout->count; i++)
            shift[i] = fmax(system_shift(system, i), least);
        int64_t bad_row = -1;
        ok = assemble_and_factor(factor, system, shift, 1 / conditioning->largest_total, &bad_row);
        factor->definite = bad_row < 0;
        least = 16 * fmax(least, conditioning->smallest_shift);
    }
    return ok;
}

static struct estimate estimate_as(struct placement place, int64_t n, enum precision precision) {
    struct estimate estimate = cholesky_estimate(place, n, precision);
    estimate.refusal = BECAUSE(REASON_MEMORY_FACTOR,
                               .solver = precision == DOUBLE ? "double" : "single", .count = n);
    return estimate;
}

static struct estimate estimate_double(struct placement place, int64_t n) {
    return estimate_as(place, n, DOUBLE);
}

static struct estimate estimate_single(struct placement place, int64_t n) {
    return estimate_as(place, n, SINGLE);
}

static bool solve(const struct factor *factor, const char *ops, int64_t columns, double *values) {
    return cholesky_solve(factor->lower, ops, factor->layout, columns, values);
}

static bool log_determinant(const struct factor *factor, double *value) {
    struct pool pool = {.ctx = factor->pool.ctx};
    const double *pivots = find_pivots(factor, &pool);
    bool ok = pivots != NULL;
    double sum = 0;
    for (int64_t i = 0; ok && i < factor->layout->count; i++)
        sum += 2 * log(pivots[i]);
    *value = total_across(pool.ctx, sum);
    pool_release(&pool);
    return ok;
}

/* The squared norms of the columns of L^-1. */
static bool inverse_diagonal(const struct factor *factor, double *diagonal) {
    const struct layout *layout = factor->layout;
    struct pool pool = {.ctx = factor->pool.ctx};
    double *squares = NEW(&pool, layout->total, double);
    bool ok = agree(pool.ctx) && inverse_of_factor(factor->lower);
    if (ok) {
        matrix_column_squares(factor->lower, STORE_LOWER, squares);
        memcpy(diagonal, squares + layout->first, (size_t)layout->count * sizeof *squares);
    }
    pool_release(&pool);
    return ok;
}

const struct factor_type dense_factor = {estimate_double, build_double, solve, log_determinant,
                                         inverse_diagonal};
const struct factor_type single_factor = {estimate_single, build_single, .solve = solve};
