#include "solve/gp/likelihood.h"

#include "core/collective.h"
#include "linalg/cholesky.h"
#include "linalg/inverse.h"
#include "operator/derivative.h"
#include "solve/linear/direct.h"

#include <math.h>
#include <string.h>

enum { UPDATE_COLUMNS = 1024 };

/* A row that is left out becomes a row of the identity. */
bool process_create(struct gram *gram, const double *noise, int64_t basis_count,
                    const double *trend, const int64_t *lines, struct process *process) {
    context *ctx = gram->ctx;
    int64_t rows = gram->layout->count;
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
    process->system = (struct linear_system){.gram = gram,
                                             .form = {present, shift},
                                             .basis_count = basis_count,
                                             .basis = basis,
                                             .lines = lines,
                                             .shift_option = "--noise"};
    return true;
}

void process_release(struct process *process) {
    pool_release(&process->pool);
    *process = (struct process){0};
}

/* Makes the columns in `lifted` orthonormal by one Cholesky QR, and keeps track of R. */
static bool orthonormalise(struct process *process, int64_t rows, double *triangle) {
    context *ctx = process->pool.ctx;
    int64_t q = process->system.basis_count;
    inner_products(ctx, rows, q, process->lifted, q, process->lifted, triangle);
    if (any_across(ctx, !dense_cholesky(q, triangle, q)))
        return fail(ctx, MERCER_ERROR_NUMERICAL,
                    "the constant and the columns of --trend are linearly dependent on the %.0f "
                    "rows in use, or nearly so; leave a column out",
                    process->rows);
    dense_solve_triangular('R', 'T', rows, q, triangle, q, process->lifted, rows);
    dense_solve_triangular('R', 'T', q, q, triangle, q, process->whitener, q);
    for (int64_t k = 0; k < q; k++)
        process->log_determinant += 2 * log(triangle[k * (q + 1)]);
    return true;
}

static bool solve_lifted(const struct process *process, char op, const struct matrix *space) {
    const struct layout *layout = process->system.gram->layout;
    if (!matrix_from_rows(space, layout, process->lifted))
        return false;
    matrix_solve_triangular('L', op, &process->factor, space);
    return matrix_to_rows(space, layout, process->lifted);
}

/* L^-1 H = Q R, and U = L^-T Q. A second QR restores what forming H^T A^-1 H loses. */
static bool lift_basis(struct process *process, struct pool *scratch) {
    const struct gram *gram = process->system.gram;
    int64_t rows = gram->layout->count;
    int64_t q = process->system.basis_count;
    double *triangle = pool_allocate(scratch, q * q, sizeof(double));
    process->whitener = pool_allocate(&process->pool, q * q, sizeof(double));
    process->lifted = pool_allocate(&process->pool, rows * q, sizeof(double));
    struct matrix space;
    if (!matrix_create(scratch, gram->grid, gram->size, q, gram->block, DOUBLE, STORE_FULL, &space))
        return false;
    for (int64_t k = 0; k < q; k++)
        process->whitener[k * (q + 1)] = 1;
    memcpy(process->lifted, process->system.basis, (size_t)(rows * q) * sizeof(double));
    return q == 0 ||
           (solve_lifted(process, 'N', &space) && orthonormalise(process, rows, triangle) &&
            orthonormalise(process, rows, triangle) && solve_lifted(process, 'T', &space));
}

bool process_factor(struct process *process) {
    const struct layout *layout = process->system.gram->layout;
    struct pool scratch = {.ctx = process->pool.ctx};
    double *pivots = NEW(&scratch, layout->count, double);
    bool ok = agree(scratch.ctx) &&
              linear_factor(&process->pool, &process->system, &process->factor) &&
              matrix_diagonal(&process->factor, layout, pivots);
    double sum = 0;
    for (int64_t i = 0; ok && i < layout->count; i++)
        sum += 2 * log(pivots[i]);
    process->log_determinant = total_across(scratch.ctx, sum);
    ok = ok && lift_basis(process, &scratch);
    process->system.factor = ok ? &process->factor : NULL;
    pool_release(&scratch);
    return ok;
}

double process_log_likelihood(const struct process *process, const double *values,
                              const double *alpha) {
    double misfit = 0;
    inner_products(process->pool.ctx, process->system.gram->layout->count, 1, values, 1, alpha,
                   &misfit);
    double freedom = process->rows - (double)process->system.basis_count;
    return -0.5 * (misfit + process->log_determinant + freedom * log(2 * M_PI));
}

/* The lower triangle of `matrix` -= weight V V^T. */
static bool subtract_square(const struct process *process, double weight, int64_t columns,
                            const double *vectors) {
    const struct gram *gram = process->system.gram;
    bool ok = true;
    for (int64_t first = 0; ok && first < columns; first += UPDATE_COLUMNS) {
        struct pool pool = {.ctx = gram->ctx};
        struct matrix part;
        ok = matrix_create(&pool, gram->grid, gram->size, min64(UPDATE_COLUMNS, columns - first),
                           gram->block, DOUBLE, STORE_FULL, &part) &&
             matrix_from_rows(&part, gram->layout, vectors + first * gram->layout->count);
        if (ok)
            matrix_square('N', -weight, &part, 1, &process->factor);
        pool_release(&pool);
    }
    return ok;
}

struct evaluation {
    struct gram *gram;
    const struct observations *observations;
    double noise;
    int64_t count;
    double *const *parameters;
    double *gradient;
    double value;
    double sums[3]; /* on this rank: the noise's gradient, and the two squared errors */
};

/* What the diagonal of A^-1 tells. Leaving out row i errs by alpha_i / P_ii there. */
static void add_rows(struct evaluation *e, const struct target_group *group,
                     const struct process *process, const struct linear_solution *solution,
                     const double *diagonal) {
    int64_t rows = e->gram->layout->count;
    int64_t q = process->system.basis_count;
    for (int64_t i = 0; i < rows; i++) {
        double weight = group->weights[i];
        double precision = diagonal[i];
        for (int64_t k = 0; k < q; k++)
            precision -= pow(process->lifted[i + k * rows], 2);
        for (int64_t t = 0; weight > 0 && t < group->count; t++) {
            double alpha = solution->x[i + t * rows];
            double value = group->values[i + t * rows];
            for (int64_t k = 0; k < q; k++)
                value -= process->system.basis[i + k * rows] * solution->b[k + t * q];
            e->sums[0] += 0.5 * (alpha * alpha - precision) * e->noise / weight;
            e->sums[1] += precision > 1e-8 * diagonal[i] ? weight * pow(alpha / precision, 2) : 0;
            e->sums[2] += weight * value * value;
        }
    }
}

/* d log p = sum((alpha alpha^T - P) dA) / 2 for each target. The factor becomes those weights. */
static bool add_group(struct evaluation *e, int64_t index) {
    static const struct linear_settings settings = {SOLVER_CHOLESKY, .tolerance = 1, .quiet = true};
    const struct dataset *data = e->observations->rows;
    const struct target_group *group = &e->observations->groups[index];
    int64_t rows = data->layout.count;
    int64_t q = observations_basis_count(e->observations);
    struct pool pool = {.ctx = e->gram->ctx};
    struct process process = {0};
    double *noise = NEW(&pool, rows, double);
    double *diagonal = NEW(&pool, rows, double);
    double *sums = NEW(&pool, e->count, double);
    struct linear_solution solution = {.x = NEW(&pool, rows * group->count, double),
                                       .b = NEW(&pool, q * group->count, double)};
    if (noise)
        observations_noise(e->observations, index, e->noise, noise);
    bool ok = agree(pool.ctx) &&
              process_create(e->gram, noise, q, data->trend, data->lines, &process) &&
              process_factor(&process) &&
              linear_solve(&process.system, &settings, group->count, group->values, &solution) &&
              inverse_of_factor(&process.factor) && inverse_from_inverted_factor(&process.factor) &&
              matrix_diagonal(&process.factor, &data->layout, diagonal) &&
              subtract_square(&process, 1, q, process.lifted) &&
              subtract_square(&process, 1 / (double)group->count, group->count, solution.x) &&
              gram_derivatives(e->gram, process.system.form.scale, &process.factor, e->count,
                               e->parameters, sums);
    for (int64_t t = 0; ok && t < group->count; t++)
        e->value +=
            process_log_likelihood(&process, group->values + t * rows, solution.x + t * rows);
    for (int64_t p = 0; ok && p < e->count; p++)
        e->gradient[p] -= 0.5 * (double)group->count * sums[p];
    if (ok)
        add_rows(e, group, &process, &solution, diagonal);
    process_release(&process);
    pool_release(&pool);
    return ok;
}

bool likelihood_evaluate(struct gram *gram, const struct observations *observations, double noise,
                         int64_t count, double *const *parameters, double *gradient,
                         struct likelihood *likelihood) {
    struct evaluation e = {gram, observations, noise, count, parameters, gradient, 0, {0}};
    memset(gradient, 0, (size_t)count * sizeof *gradient);
    bool ok = true;
    for (int64_t g = 0; ok && g < observations->group_count; g++)
        ok = add_group(&e, g);
    sum_across(gram->ctx, e.sums, COUNT_OF(e.sums));
    *likelihood =
        (struct likelihood){e.value, e.sums[0], e.sums[2] > 0 ? e.sums[1] / e.sums[2] : 0};
    return ok;
}

double likelihood_bytes(const struct grid *grid, int64_t n, int64_t targets) {
    return direct_bytes(grid, n, DOUBLE) + matrix_bytes(grid, n, min64(targets, UPDATE_COLUMNS),
                                                        grid_block(grid, n), DOUBLE, STORE_FULL);
}
