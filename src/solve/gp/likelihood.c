#include "solve/gp/likelihood.h"

#include "core/collective.h"
#include "operator/gram.h"
#include "operator/wrappers.h"
#include "solve/gp/process.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <string.h>

struct evaluation {
    const struct likelihood_problem *problem;
    struct linear_operator *kernel;
    struct likelihood *likelihood;
    double *fits;
    double sums[3]; /* on this rank: the noise's gradient, and the two squared errors */
};

/* What the diagonal of A^-1 tells. Leaving out row i errs by alpha_i / P_ii there. */
static void add_rows(struct evaluation *e, const struct target_group *group,
                     const struct process *process, const struct linear_solution *solution,
                     const double *diagonal) {
    const struct observations *observations = e->problem->observations;
    int64_t rows = operator_layout(e->kernel)->count;
    int64_t q = process->system.basis_count;
    for (int64_t i = 0; i < rows; i++) {
        double weight = group->weights[i];
        double precision = diagonal[i];
        for (int64_t k = 0; k < q; k++)
            precision -= pow(process->lifted[i + k * rows], 2);
        double own = observations->rows->noise ? observations->rows->noise[i] : 0;
        double importance = weight * row_importance(own, observations->usual_noise);
        for (int64_t t = 0; weight > 0 && t < group->count; t++) {
            double alpha = solution->x[i + t * rows];
            double value = group->values[i + t * rows];
            for (int64_t k = 0; k < q; k++)
                value -= process->system.basis[i + k * rows] * solution->b[k + t * q];
            e->sums[0] += 0.5 * (alpha * alpha - precision) * e->problem->noise / weight;
            e->sums[1] +=
                precision > 1e-8 * diagonal[i] ? importance * pow(alpha / precision, 2) : 0;
            e->sums[2] += importance * value * value;
        }
    }
}

/* d log p = sum((alpha alpha^T - P) dA) / 2 for each target. The factor becomes those weights. */
static bool add_gradient(struct evaluation *e, struct pool *pool, const struct target_group *group,
                         const struct process *process, const struct linear_solution *solution) {
    const struct likelihood_problem *problem = e->problem;
    double *diagonal = NEW(pool, operator_layout(e->kernel)->count, double);
    double *sums = NEW(pool, problem->count, double);
    bool ok = agree(pool->ctx) &&
              process->factor.type->inverse_diagonal(&process->factor, diagonal) &&
              process_finish_precision(process, problem->grid) &&
              process_subtract_square(process, problem->grid, 1 / (double)group->count,
                                      group->count, solution->x);
    struct linear_operator *present =
        ok ? operator_scaled(pool, e->kernel, process->system.scale, NULL) : NULL;
    if (!present || !operator_contract(present, process->factor.lower, problem->count,
                                       problem->parameters, sums))
        return false;
    for (int64_t p = 0; p < problem->count; p++)
        e->likelihood->gradient[p] -= 0.5 * (double)group->count * sums[p];
    add_rows(e, group, process, solution, diagonal);
    return true;
}

static bool add_group(struct evaluation *e, int64_t index) {
    static const struct linear_settings settings = {.tolerance = 1, .quiet = true};
    const struct observations *observations = e->problem->observations;
    const struct dataset *data = observations->rows;
    const struct target_group *group = &observations->groups[index];
    struct likelihood *likelihood = e->likelihood;
    int64_t rows = data->layout.count;
    int64_t q = observations_basis_count(observations);
    struct pool pool = {.ctx = operator_context(e->kernel)};
    struct process process = {0};
    double *noise = NEW(&pool, rows, double);
    struct linear_solution solution;
    if (noise)
        observations_noise(observations, index, e->problem->noise, noise);
    bool ok = linear_solution_create(&pool, rows, q, group->count, &solution) &&
              process_create(e->kernel, noise, q, data->trend, data->lines, &process) &&
              process_factor(&process) &&
              linear_solve(&process.system, &settings, group->count, group->values, &solution) &&
              (!likelihood->information ||
               information_add(e->problem, &process, group->weights, group->count, solution.x,
                               likelihood->information, e->fits)) &&
              (!likelihood->gradient || add_gradient(e, &pool, group, &process, &solution));
    for (int64_t t = 0; ok && t < group->count; t++)
        likelihood->value +=
            process_log_likelihood(&process, group->values + t * rows, solution.x + t * rows);
    if (ok)
        likelihood->residual = fmax(likelihood->residual, solution.effort.residual);
    process_release(&process);
    pool_release(&pool);
    return ok;
}

bool likelihood_evaluate(const struct likelihood_problem *problem, struct likelihood *likelihood) {
    const struct dataset *rows = problem->observations->rows;
    struct pool pool = {.ctx = problem->grid->ctx};
    int64_t order = problem->count + 1;
    double *gradient = likelihood->gradient;
    double *information = likelihood->information;
    *likelihood = (struct likelihood){.gradient = gradient, .information = information};
    if (gradient)
        memset(gradient, 0, (size_t)order * sizeof *gradient);
    if (information)
        memset(information, 0, (size_t)(order * order) * sizeof *information);
    struct evaluation e = {problem, .likelihood = likelihood, .fits = NEW(&pool, order, double)};
    e.kernel = gram_create(problem->grid, problem->kernel, &rows->layout, &rows->points);
    bool ok = e.kernel != NULL;
    for (int64_t g = 0; ok && g < problem->observations->group_count; g++)
        ok = add_group(&e, g);
    sum_across(pool.ctx, e.sums, COUNT_OF(e.sums));
    likelihood->unexplained = e.sums[2] > 0 ? e.sums[1] / e.sums[2] : 0;
    if (gradient)
        gradient[problem->count] = e.sums[0];
    if (ok && gradient && information)
        information_temper(order, e.fits, gradient, information);
    gram_release(&e.kernel);
    pool_release(&pool);
    return ok;
}

/* The inverse takes twice the flops of the factor. */
struct estimate likelihood_estimate(struct placement place, int64_t n, int64_t targets) {
    return (struct estimate){.bytes =
                                 dense_factor.estimate(place, n).bytes +
                                 matrix_full_bytes(place, n, n, min64(targets, UPDATE_COLUMNS)),
                             .work = cubic_work(n, 1.1)};
}
