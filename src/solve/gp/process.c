#include "solve/gp/process.h"

#include "core/collective.h"
#include "linalg/factor/inverse.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"

#include <math.h>
#include <string.h>

static double mean_column(const struct process *process, struct mean_columns mean, int64_t row,
                          int64_t k) {
    double constant = point_constant(mean.points, row);
    if (k == 0)
        return constant;
    return mean.trend[row + (k - 1) * mean.points->count] - constant * process->centres[k - 1];
}

/* A row that is left out becomes a row of the identity. */
bool process_describe(context *ctx, const double *noise, struct mean_columns mean,
                      struct process *process) {
    int64_t rows = mean.points->count;
    int64_t q = mean.count;
    *process = (struct process){.pool = {.ctx = ctx}};
    double *present = NEW(&process->pool, rows, double);
    double *shift = NEW(&process->pool, rows, double);
    double *basis = pool_allocate(&process->pool, rows * q, sizeof(double));
    process->centres = NEW(&process->pool, q, double);
    if (!agree(ctx))
        return false;
    for (int64_t i = 0; i < rows; i++) {
        present[i] = noise[i] >= 0;
        shift[i] = noise[i] >= 0 ? noise[i] : 1;
        process->rows += present[i];
    }
    process->rows = total_across(ctx, process->rows);
    if (q > 1)
        inner_products(ctx, rows, q - 1, mean.trend, 1, present, process->centres);
    for (int64_t k = 0; k < q - 1; k++)
        process->centres[k] /= process->rows;
    for (int64_t k = 0; k < q; k++)
        for (int64_t i = 0; i < rows; i++)
            basis[i + k * rows] = present[i] * mean_column(process, mean, i, k);
    process->system =
        (struct linear_system){.scale = present, .shift = shift, .basis_count = q, .basis = basis};
    return true;
}

bool process_create(struct linear_operator *kernel, const double *noise, struct mean_columns mean,
                    const int64_t *lines, struct process *process) {
    bool ok = process_describe(operator_context(kernel), noise, mean, process);
    process->system.kernel = kernel;
    process->system.lines = lines;
    return ok;
}

void process_release(struct process *process) {
    factor_release(&process->factor);
    pool_release(&process->pool);
    *process = (struct process){0};
}

/* By Cholesky QR, whose products are of whole blocks: a search calls this at each evaluation, with
 * up to a column for each missing row. A second pass restores what forming the products loses. */
bool process_orthonormalise(const struct process *process, int64_t rows, double *columns,
                            double *inverse_r, double *log_determinant) {
    int64_t q = process->system.basis_count;
    if (q == 0)
        return true;
    struct pool pool = {.ctx = process->pool.ctx};
    double *triangle = NEW(&pool, q * q, double);
    bool ok = agree(pool.ctx);
    for (int64_t k = 0; k < q; k++)
        inverse_r[k * (q + 1)] = 1;
    for (int pass = 0; ok && pass < 2; pass++) {
        inner_products(pool.ctx, rows, q, columns, q, columns, triangle);
        if (any_across(pool.ctx, !dense_cholesky(q, triangle, q))) {
            ok = fail_for(pool.ctx, MERCER_ERROR_NUMERICAL,
                          BECAUSE(REASON_DEPENDENT_BASIS, .count = (int64_t)process->rows));
            break;
        }
        dense_solve_triangular('R', 'T', rows, q, triangle, q, columns, rows);
        dense_solve_triangular('R', 'T', q, q, triangle, q, inverse_r, q);
        for (int64_t k = 0; k < q; k++)
            *log_determinant += 2 * log(triangle[k * (q + 1)]);
    }
    pool_release(&pool);
    return ok;
}

/* L^-1 H = Q R, and U = L^-T Q. */
static bool solve_for_basis(struct process *process) {
    const struct factor *factor = &process->factor;
    int64_t rows = factor->layout->count;
    int64_t q = process->system.basis_count;
    process->inverse_r = NEW(&process->pool, q * q, double);
    process->solved_basis = NEW(&process->pool, rows * q, double);
    if (!agree(process->pool.ctx))
        return false;
    memcpy(process->solved_basis, process->system.basis, (size_t)(rows * q) * sizeof(double));
    if (q == 0)
        return true;
    return factor->type->solve(factor, "N", q, process->solved_basis) &&
           process_orthonormalise(process, rows, process->solved_basis, process->inverse_r,
                                  &process->log_determinant) &&
           factor->type->solve(factor, "T", q, process->solved_basis);
}

bool process_factor(struct process *process) {
    struct factor *factor = &process->factor;
    bool ok = factor_create(&dense_factor, &process->system, NULL, 1, factor) &&
              factor->type->log_determinant(factor, &process->log_determinant) &&
              solve_for_basis(process);
    if (ok)
        process->system.factor = factor;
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
void process_mean_errors(const struct process *process, const double *inverse_r, double *errors) {
    int64_t q = process->system.basis_count;
    memset(errors, 0, (size_t)q * sizeof *errors);
    for (int64_t j = 0; j < q; j++) {
        double intercept = inverse_r[j * q];
        for (int64_t k = 1; k < q; k++) {
            intercept -= process->centres[k - 1] * inverse_r[k + j * q];
            errors[k] = hypot(errors[k], inverse_r[k + j * q]);
        }
        errors[0] = hypot(errors[0], intercept);
    }
}

double process_precision(const struct process *process, int64_t row, double of_inverse) {
    int64_t rows = process->factor.layout->count;
    double precision = of_inverse;
    for (int64_t k = 0; k < process->system.basis_count; k++)
        precision -= pow(process->solved_basis[row + k * rows], 2);
    return precision;
}

/* H and U, and R^-1. */
double process_bytes(struct placement place, int64_t n, int64_t q) {
    return (double)(2 * grid_share(place, n) + q) * (double)q * sizeof(double);
}

/* An orthonormal H, its image under A^-1, the copy that is solved for, and their triangles. */
double process_solve_bytes(struct placement place, int64_t n, int64_t q) {
    return (double)(3 * grid_share(place, n) + 3 * q) * (double)q * sizeof(double);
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
           process_subtract_square(process, grid, 1, process->system.basis_count,
                                   process->solved_basis);
}
