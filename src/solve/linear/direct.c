#include "solve/linear/direct.h"

#include "core/collective.h"
#include "core/memory.h"
#include "linalg/cholesky.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static double shift_at(const struct linear_system *system, int64_t row) {
    return system->form.shift ? system->form.shift[row] : 0;
}

bool diagonal_create(struct pool *pool, const struct linear_system *system,
                     struct diagonal *diagonal) {
    context *ctx = pool->ctx;
    int64_t count = system->gram->layout->count;
    double *values = NEW(pool, count, double);
    if (!agree(ctx) || !gram_diagonal(system->gram, values))
        return false;
    double trace = 0;
    double extremes[] = {0, -INFINITY, 0};
    for (int64_t i = 0; i < count; i++) {
        if (system->form.scale)
            values[i] *= system->form.scale[i] * system->form.scale[i];
        trace += fabs(values[i]);
        extremes[0] = fmax(extremes[0], fabs(values[i]));
        extremes[1] = fmax(extremes[1], -shift_at(system, i));
        extremes[2] = fmax(extremes[2], fabs(values[i]) + shift_at(system, i));
    }
    max_across(ctx, extremes, COUNT_OF(extremes));
    *diagonal = (struct diagonal){values, total_across(ctx, trace), extremes[0], -extremes[1],
                                  extremes[2] > 0 ? extremes[2] : 1};
    return true;
}

double direct_bytes(const struct grid *grid, int64_t n, enum precision precision) {
    return matrix_bytes(grid, n, n, grid_block(grid, n), precision, STORE_LOWER) +
           cholesky_workspace_bytes(grid, n, precision);
}

static bool create_factor(struct pool *pool, const struct gram *gram, enum precision precision,
                          struct matrix *factor) {
    char what[96];
    snprintf(what, sizeof what, "a %s-precision Cholesky factor of %lld rows",
             precision == DOUBLE ? "double" : "single", (long long)gram->size);
    return memory_require(gram->ctx, direct_bytes(gram->grid, gram->size, precision), what,
                          "use more nodes, fewer rows (--train-rows), or --solver cg, which need "
                          "not store K") &&
           matrix_create(pool, gram->grid, gram->size, gram->size, gram->block, precision,
                         STORE_LOWER, factor);
}

/* A pivot at the level of rounding is as good as none. */
static bool find_lost_pivot(struct pool *pool, const struct linear_system *system,
                            const struct diagonal *diagonal, const struct matrix *factor,
                            int64_t *bad_row) {
    const struct layout *layout = system->gram->layout;
    double *pivots = NEW(pool, layout->count, double);
    if (!agree(pool->ctx) || !matrix_diagonal(factor, layout, pivots))
        return false;
    int64_t first = INT64_MAX;
    for (int64_t i = layout->count - 1; i >= 0; i--)
        if (!(pivots[i] * pivots[i] >
              8 * DBL_EPSILON * (diagonal->values[i] + shift_at(system, i))))
            first = layout->first + i;
    first = first_across(pool->ctx, first);
    *bad_row = first == INT64_MAX ? -1 : first;
    return true;
}

static long long line_of(const struct linear_system *system, int64_t row) {
    const struct layout *layout = system->gram->layout;
    int64_t line = INT64_MAX;
    if (layout_owns(layout, row))
        line = system->lines ? system->lines[row - layout->first] : row + 1;
    return first_across(system->gram->ctx, line);
}

/* The first earlier row that the kernel cannot tell from this one, or INT64_MAX. */
static bool find_twin(struct pool *pool, struct gram *gram, int64_t row, int64_t *twin) {
    const struct layout *layout = gram->layout;
    double *column = NEW(pool, layout->count, double);
    double *selves = NEW(pool, layout->count, double);
    if (!agree(pool->ctx) || !gram_columns(gram, 1, &row, column) || !gram_diagonal(gram, selves))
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

static bool refuse_indefinite(struct pool *pool, const struct linear_system *system,
                              const struct diagonal *diagonal, int64_t row) {
    int64_t twin = 0;
    if (!find_twin(pool, system->gram, row, &twin))
        return false;
    const char *option = system->shift_option ? system->shift_option : "--lambda";
    double enough = fmax(1e-8 * diagonal->largest_total, 1e3 * DBL_EPSILON * diagonal->trace);
    enough = pow(10, ceil(log10(fmax(enough, 10 * diagonal->smallest_shift)) - 1e-9));
    long long line = line_of(system, row);
    if (twin != INT64_MAX)
        return fail(pool->ctx, MERCER_ERROR_NUMERICAL,
                    "the matrix is not positive definite: the rows on lines %lld and %lld are the "
                    "same point to this kernel; merge repeated rows, or use %s %g",
                    line_of(system, twin), line, option, enough);
    if (kernel_may_be_indefinite(system->gram->kernel))
        return fail(pool->ctx, MERCER_ERROR_NUMERICAL,
                    "the matrix is not positive definite from line %lld on. This may be no Mercer "
                    "kernel: 'mercer psd' shows its smallest eigenvalue, and %s must be larger "
                    "than minus that, and at least %g",
                    line, option, enough);
    return fail(pool->ctx, MERCER_ERROR_NUMERICAL,
                "the matrix is not positive definite in double precision: the row on line %lld "
                "depends on those before it; use %s %g or more, or a shorter length",
                line, option, enough);
}

bool linear_factor(struct pool *pool, const struct linear_system *system, struct matrix *factor) {
    struct pool scratch = {.ctx = pool->ctx};
    struct diagonal diagonal;
    int64_t bad_row = -1;
    bool ok = diagonal_create(&scratch, system, &diagonal) &&
              create_factor(pool, system->gram, DOUBLE, factor) &&
              gram_assemble(system->gram, system->form, 1, STORE_LOWER, factor) &&
              cholesky_factor(factor, &bad_row) &&
              (bad_row >= 0 || find_lost_pivot(&scratch, system, &diagonal, factor, &bad_row)) &&
              (bad_row < 0 || refuse_indefinite(&scratch, system, &diagonal, bad_row));
    pool_release(&scratch);
    return ok;
}

double single_noise(const struct linear_system *system, const struct diagonal *diagonal) {
    /* Independent errors of relative size eps add up to about eps sqrt(n) times an entry. */
    double n = (double)system->gram->size;
    return 0.5 * FLT_EPSILON * sqrt(diagonal->trace / n * diagonal->largest * n);
}

bool direct_factor_single(struct pool *pool, const struct linear_system *system,
                          const struct diagonal *diagonal, int attempts, struct matrix *factor,
                          bool *factored) {
    int64_t count = system->gram->layout->count;
    double *shift = NEW(pool, count, double);
    bool ok = agree(pool->ctx) && create_factor(pool, system->gram, SINGLE, factor);
    double least = 4 * single_noise(system, diagonal);
    *factored = false;
    for (int attempt = 0; ok && !*factored && attempt < attempts; attempt++) {
        for (int64_t i = 0; i < count; i++)
            shift[i] = fmax(shift_at(system, i), least);
        int64_t bad_row = -1;
        ok = gram_assemble(system->gram, (struct gram_form){system->form.scale, shift},
                           1 / diagonal->largest_total, STORE_LOWER, factor) &&
             cholesky_factor(factor, &bad_row);
        *factored = bad_row < 0;
        least = 16 * fmax(least, diagonal->smallest_shift);
    }
    return ok;
}
