#include "solve/gp/likelihood.h"

#include "core/collective.h"
#include "linalg/inverse.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"
#include "operator/wrappers.h"
#include "solve/gp/process.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <string.h>

enum { UPDATE_COLUMNS = 1024 };

/* The lower triangle of the factor's matrix -= weight V V^T. */
static bool subtract_square(const struct process *process, double weight, int64_t columns,
                            const double *vectors) {
    const struct layout *layout = process->factor.layout;
    const struct grid *grid = operator_tiling(process->system.kernel)->grid;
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

struct evaluation {
    struct linear_operator *kernel;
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
    int64_t rows = operator_layout(e->kernel)->count;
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
    static const struct linear_settings settings = {.tolerance = 1, .quiet = true};
    const struct dataset *data = e->observations->rows;
    const struct target_group *group = &e->observations->groups[index];
    int64_t rows = data->layout.count;
    int64_t q = observations_basis_count(e->observations);
    struct pool pool = {.ctx = operator_context(e->kernel)};
    struct process process = {0};
    double *noise = NEW(&pool, rows, double);
    double *diagonal = NEW(&pool, rows, double);
    double *sums = NEW(&pool, e->count, double);
    struct linear_solution solution;
    if (noise)
        observations_noise(e->observations, index, e->noise, noise);
    bool ok = linear_solution_create(&pool, rows, q, group->count, &solution) &&
              process_create(e->kernel, noise, q, data->trend, data->lines, &process) &&
              process_factor(&process) &&
              linear_solve(&process.system, &settings, group->count, group->values, &solution) &&
              process.factor.type->inverse_diagonal(&process.factor, diagonal) &&
              inverse_from_inverted_factor(process.factor.lower) &&
              subtract_square(&process, 1, q, process.lifted) &&
              subtract_square(&process, 1 / (double)group->count, group->count, solution.x);
    struct linear_operator *present =
        ok ? operator_scaled(&pool, e->kernel, process.system.scale, NULL) : NULL;
    ok = present && operator_contract(present, process.factor.lower, e->count, e->parameters, sums);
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

bool likelihood_evaluate(struct linear_operator *kernel, const struct observations *observations,
                         double noise, int64_t count, double *const *parameters, double *gradient,
                         struct likelihood *likelihood) {
    struct evaluation e = {kernel, observations, noise, count, parameters, gradient, 0, {0}};
    memset(gradient, 0, (size_t)count * sizeof *gradient);
    bool ok = true;
    for (int64_t g = 0; ok && g < observations->group_count; g++)
        ok = add_group(&e, g);
    sum_across(operator_context(kernel), e.sums, COUNT_OF(e.sums));
    *likelihood =
        (struct likelihood){e.value, e.sums[0], e.sums[2] > 0 ? e.sums[1] / e.sums[2] : 0};
    return ok;
}

/* The inverse takes twice the flops of the factor. */
struct estimate likelihood_estimate(struct placement place, int64_t n, int64_t targets) {
    return (struct estimate){.bytes =
                                 dense_factor.estimate(place, n).bytes +
                                 matrix_full_bytes(place, n, n, min64(targets, UPDATE_COLUMNS)),
                             .work = cubic_work(n, 1.1)};
}
