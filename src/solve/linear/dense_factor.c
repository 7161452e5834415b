/* The Cholesky factor L L^T = S K S + D of the assembled matrix, in either precision. Then
 * log det = 2 sum log L_ii, and the inverse's diagonal is the squared norms of L^-1's columns. */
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
    if (!agree(pool->ctx) || !matrix_diagonal(factor->lower, factor->layout, pivots))
        return NULL;
    return pivots;
}

/* A pivot at the level of rounding is as good as none. */
static bool find_lost_pivot(struct factor *factor, const struct linear_system *system,
                            const double *diagonal, int64_t *bad_row) {
    const struct layout *layout = factor->layout;
    const double *pivots = find_pivots(factor, &factor->pool);
    if (!pivots)
        return false;
    int64_t first = INT64_MAX;
    for (int64_t i = layout->count - 1; i >= 0; i--)
        if (!(pivots[i] * pivots[i] > 8 * DBL_EPSILON * (diagonal[i] + system_shift(system, i))))
            first = layout->first + i;
    first = first_across(factor->pool.ctx, first);
    *bad_row = first == INT64_MAX ? -1 : first;
    return true;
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

static double heaviest_weight(const struct linear_system *system) {
    if (!system->scale)
        return 0;
    double heaviest = 0;
    for (int64_t i = 0; i < operator_layout(system->kernel)->count; i++)
        heaviest = fmax(heaviest, system->scale[i] * system->scale[i]);
    return fmin(heaviest, DBL_MAX);
}

static bool refuse_row(struct pool *pool, const struct linear_system *system,
                       const struct system_diagonal *diagonal, int64_t row) {
    int64_t twin = 0;
    if (!find_twin(pool, system->kernel, row, &twin))
        return false;
    struct breakdown breakdown = {.line = line_of(system, row),
                                  .repeated = twin != INT64_MAX,
                                  .may_be_indefinite =
                                      operator_traits(system->kernel).may_be_indefinite,
                                  .smallest_shift = diagonal->smallest_shift,
                                  .largest = diagonal->largest_total,
                                  .trace = diagonal->trace};
    breakdown.heaviest_weight = largest_across(pool->ctx, heaviest_weight(system));
    if (breakdown.repeated)
        breakdown.earlier_line = line_of(system, twin);
    return refuse_breakdown(pool->ctx, breakdown);
}

static bool build_double(struct factor *factor, const struct linear_system *system,
                         const struct system_diagonal *diagonal, int attempts) {
    (void)attempts;
    int64_t bad_row = -1;
    if (!create_matrix(factor, system->kernel, DOUBLE) ||
        !assemble_and_factor(factor, system, system->shift, 1, &bad_row))
        return false;
    if (bad_row < 0 && !find_lost_pivot(factor, system, diagonal->values, &bad_row))
        return false;
    if (bad_row >= 0)
        return refuse_row(&factor->pool, system, diagonal, bad_row);
    factor->definite = true;
    return true;
}

/* Each failed attempt raises the least shift sixteenfold. */
static bool build_single(struct factor *factor, const struct linear_system *system,
                         const struct system_diagonal *diagonal, int attempts) {
    double *shift = NEW(&factor->pool, factor->layout->count, double);
    double least = 4 * single_precision_noise(diagonal);
    if (!create_matrix(factor, system->kernel, SINGLE))
        return false;
    for (int attempt = 0; attempt < attempts; attempt++) {
        for (int64_t i = 0; i < factor->layout->count; i++)
            shift[i] = fmax(system_shift(system, i), least);
        int64_t bad_row = -1;
        if (!assemble_and_factor(factor, system, shift, 1 / diagonal->largest_total, &bad_row))
            return false;
        factor->definite = bad_row < 0;
        if (factor->definite)
            break;
        least = 16 * fmax(least, diagonal->smallest_shift);
    }
    return true;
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

const struct factor_type dense_factor = {.estimate = estimate_double,
                                         .build = build_double,
                                         .solve = solve,
                                         .log_determinant = log_determinant,
                                         .inverse_diagonal = inverse_diagonal};

const struct factor_type single_factor = {
    .estimate = estimate_single, .build = build_single, .solve = solve};
