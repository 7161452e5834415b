#include "solve/gp/process.h"

#include "core/collective.h"
#include "linalg/factor/inverse.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"

#include <math.h>
#include <string.h>

/* A row that is left out becomes a row of the identity. */
bool process_describe(context *ctx, int64_t rows, const double *noise, int64_t basis_count,
                      const double *trend, struct process *process) {
    *process = (struct process){.pool = {.ctx = ctx}};
    double *present = NEW(&process->pool, rows, double);
    double *shift = NEW(&process->pool, rows, double);
    double *basis = pool_allocate(&process->pool, rows * basis_count, sizeof(double));
    process->centres = NEW(&process->pool, basis_count, double);
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < rows; i++) {
        present[i] = noise[i] >= 0;
        shift[i] = noise[i] >= 0 ? noise[i] : 1;
        process->rows += present[i];
    }
    process->rows = total_across(ctx, process->rows);
    if (basis_count > 1)
        inner_products(ctx, rows, basis_count - 1, trend, 1, present, process->centres);
    for (int64_t k = 0; k < basis_count - 1; k++)
        process->centres[k] /= process->rows;
    for (int64_t k = 0; k < basis_count; k++)
        for (int64_t i = 0; i < rows; i++)
            basis[i + k * rows] =
                present[i] * (k == 0 ? 1 : trend[i + (k - 1) * rows] - process->centres[k - 1]);
    process->system = (struct linear_system){.scale = present, shift, basis_count, basis};
    return true;
}

bool process_create(struct linear_operator *kernel, const double *noise, int64_t basis_count,
                    const double *trend, const int64_t *lines, struct process *process) {
    bool ok = process_describe(operator_context(kernel), operator_layout(kernel)->count, noise,
                               basis_count, trend, process);
    process->system.kernel = kernel;
    process->system.lines = lines;
    return ok;
}

void process_release(struct process *process) {
    factor_release(&process->factor);
    pool_release(&process->pool);
    *process = (struct process){0};
}

/* By Cholesky QR. A second pass restores what forming the columns' products loses. */
bool process_orthonormalise(const struct process *process, int64_t rows, double *columns,
                            double *whitener, double *log_determinant) {
    struct pool pool = {.ctx = process->pool.ctx};
    int64_t q = process->system.basis_count;
    double *triangle = NEW(&pool, q * q, double);
    bool ok = agree(pool.ctx);
    for (int64_t k = 0; k < q; k++)
        whitener[k * (q + 1)] = 1;
    for (int pass = 0; ok && q > 0 && pass < 2; pass++) {
        inner_products(pool.ctx, rows, q, columns, q, columns, triangle);
        if (any_across(pool.ctx, !dense_cholesky(q, triangle, q))) {
            ok = fail_for(pool.ctx, MERCER_ERROR_NUMERICAL,
                          BECAUSE(REASON_DEPENDENT_BASIS, .count = (int64_t)process->rows));
            break;
        }
        dense_solve_triangular('R', 'T', rows, q, triangle, q, columns, rows);
        dense_solve_triangular('R', 'T', q, q, triangle, q, whitener, q);
        for (int64_t k = 0; k < q; k++)
            *log_determinant += 2 * log(triangle[k * (q + 1)]);
    }
    pool_release(&pool);
    return ok;
}

/* L^-1 H = Q R, and U = L^-T Q. */
static bool lift_basis(struct process *process) {
    const struct factor *factor = &process->factor;
    int64_t rows = factor->layout->count;
    int64_t q = process->system.basis_count;
    process->whitener = NEW(&process->pool, q * q, double);
    process->lifted = NEW(&process->pool, rows * q, double);
    if (!agree(process->pool.ctx))
        return false;
    memcpy(process->lifted, process->system.basis, (size_t)(rows * q) * sizeof(double));
    return q == 0 || (factor->type->solve(factor, "N", q, process->lifted) &&
                      process_orthonormalise(process, rows, process->lifted, process->whitener,
                                             &process->log_determinant) &&
                      factor->type->solve(factor, "T", q, process->lifted));
}

bool process_factor(struct process *process) {
    struct factor *factor = &process->factor;
    bool ok = factor_create(&dense_factor, &process->system, NULL, 1, factor) &&
              factor->type->log_determinant(factor, &process->log_determinant) &&
              lift_basis(process);
    process->system.factor = ok ? factor : NULL;
    return ok;
}

double process_log_likelihood(const struct process *process, const double *values,
                              const double *alpha) {
    double misfit = 0;
    inner_products(process->pool.ctx, process->factor.layout->count, 1, values, 1, alpha, &misfit);
    double freedom = process->rows - (double)process->system.basis_count;
    return -0.5 * (misfit + process->log_determinant + freedom * log(2 * M_PI));
}

/* The coefficients have the covariance R^-1 R^-T, and the intercept is b_0 - sum c_k b_k. */
void process_mean_errors(const struct process *process, const double *whitener, double *errors) {
    int64_t q = process->system.basis_count;
    memset(errors, 0, (size_t)q * sizeof *errors);
    for (int64_t j = 0; j < q; j++) {
        double intercept = whitener[j * q];
        for (int64_t k = 1; k < q; k++) {
            intercept -= process->centres[k - 1] * whitener[k + j * q];
            errors[k] = hypot(errors[k], whitener[k + j * q]);
        }
        errors[0] = hypot(errors[0], intercept);
    }
}

bool process_subtract_square(const struct process *process, const struct grid *grid, double weight,
                             int64_t columns, const double *vectors) {
    const struct layout *layout = process->factor.layout;
    bool ok = true;
    for (int64_t first = 0; ok && first < columns; first += UPDATE_COLUMNS) {
        struct pool pool = {.ctx = grid->ctx};
        struct matrix *part = matrix_create_full(&pool, grid, layout->total, layout->total,
                                                 min64(UPDATE_COLUMNS, columns - first));
        ok = part && matrix_from_rows(part, layout, vectors + first * layout->count);
        if (ok)
            matrix_square('N', -weight, part, 1, process->factor.lower);
        pool_release(&pool);
    }
    return ok;
}

bool process_finish_precision(const struct process *process, const struct grid *grid) {
    return inverse_from_inverted_factor(process->factor.lower) &&
           process_subtract_square(process, grid, 1, process->system.basis_count, process->lifted);
}
