#include "solve/gp/process.h"

#include "core/collective.h"

#include <math.h>
#include <string.h>

/* A row that is left out becomes a row of the identity. */
bool process_create(struct linear_operator *kernel, const double *noise, int64_t basis_count,
                    const double *trend, const int64_t *lines, struct process *process) {
    context *ctx = operator_context(kernel);
    int64_t rows = operator_layout(kernel)->count;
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
    process->system =
        (struct linear_system){kernel, present, shift, basis_count, basis, .lines = lines};
    return true;
}

void process_release(struct process *process) {
    factor_release(&process->factor);
    pool_release(&process->pool);
    *process = (struct process){0};
}

/* Makes the columns in `lifted` orthonormal by one Cholesky QR, and keeps track of R. */
static bool orthonormalise(struct process *process, int64_t rows, double *triangle) {
    context *ctx = process->pool.ctx;
    int64_t q = process->system.basis_count;
    inner_products(ctx, rows, q, process->lifted, q, process->lifted, triangle);
    if (any_across(ctx, !dense_cholesky(q, triangle, q)))
        return fail_for(ctx, MERCER_ERROR_NUMERICAL,
                        BECAUSE(REASON_DEPENDENT_BASIS, .count = (int64_t)process->rows));
    dense_solve_triangular('R', 'T', rows, q, triangle, q, process->lifted, rows);
    dense_solve_triangular('R', 'T', q, q, triangle, q, process->whitener, q);
    for (int64_t k = 0; k < q; k++)
        process->log_determinant += 2 * log(triangle[k * (q + 1)]);
    return true;
}

/* L^-1 H = Q R, and U = L^-T Q. A second QR restores what forming H^T A^-1 H loses. */
static bool lift_basis(struct process *process) {
    const struct factor *factor = &process->factor;
    int64_t rows = factor->layout->count;
    int64_t q = process->system.basis_count;
    double *triangle = NEW(&process->pool, q * q, double);
    process->whitener = NEW(&process->pool, q * q, double);
    process->lifted = NEW(&process->pool, rows * q, double);
    if (!agree(process->pool.ctx))
        return false;
    for (int64_t k = 0; k < q; k++)
        process->whitener[k * (q + 1)] = 1;
    memcpy(process->lifted, process->system.basis, (size_t)(rows * q) * sizeof(double));
    return q == 0 ||
           (factor->type->solve(factor, "N", q, process->lifted) &&
            orthonormalise(process, rows, triangle) && orthonormalise(process, rows, triangle) &&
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
