#include "solve/gp/dense_likelihood.h"

#include "core/collective.h"
#include "linalg/cost.h"
#include "operator/gram.h"
#include "operator/wrappers.h"
#include "solve/gp/held_out.h"
#include "solve/gp/information.h"
#include "solve/linear/linear.h"

#include <math.h>

/* A row's precision is mostly rounding where the mean has left less than this share of it. */
static const double LEAST_PRECISION = 1e-8;

/* The noise's gradient, and the squared errors of leave-one-out and of the prior mean. */
enum { NOISE_GRADIENT, HELD_OUT_SQUARES, PRIOR_SQUARES, SUM_COUNT };

struct evaluation {
    const struct likelihood_problem *problem;
    struct linear_operator *kernel;
    struct likelihood *likelihood;
    double *fits;
    double sums[SUM_COUNT]; /* on this rank */
};

/* What the diagonal of A^-1 tells. */
static void add_rows(struct evaluation *e, const struct target_group *group,
                     const struct process *process, const struct linear_solution *solution,
                     const double *diagonal) {
    const struct observations *observations = e->problem->observations;
    int64_t rows = operator_layout(e->kernel)->count;
    int64_t q = process->system.basis_count;
    for (int64_t i = 0; i < rows; i++) {
        double weight = group->weights[i];
        if (!(weight > 0))
            continue;
        double precision = process_precision(process, i, diagonal[i]);
        double own = row_own_noise(observations->rows, i);
        double importance = weight * row_importance(own, observations->usual_noise);
        for (int64_t t = 0; t < group->count; t++) {
            double alpha = solution->x[i + t * rows];
            double value = group->values[i + t * rows];
            for (int64_t k = 0; k < q; k++)
                value -= process->system.basis[i + k * rows] * solution->b[k + t * q];
            e->sums[NOISE_GRADIENT] +=
                0.5 * (alpha * alpha - precision) * e->problem->noise / weight;
            if (precision > LEAST_PRECISION * diagonal[i])
                e->sums[HELD_OUT_SQUARES] += importance * pow(held_out_error(alpha, precision), 2);
            e->sums[PRIOR_SQUARES] += importance * value * value;
        }
    }
}

/* The factor's matrix becomes P less the targets' mean of alpha alpha^T. */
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
    if (!ok)
        return false;
    struct linear_operator *present = operator_scaled(pool, e->kernel, process->system.scale, NULL);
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
    bool ok =
        linear_solution_create(&pool, rows, q, group->count, &solution) &&
        process_create(e->kernel, noise, observations_mean(observations), data->lines, &process) &&
        process_factor(&process) &&
        linear_solve(&process.system, &settings, group->count, group->values, &solution);
    if (ok && likelihood->information)
        ok = information_add(e->problem, &process, group->weights, group->count, solution.x,
                             likelihood->information, e->fits);
    if (ok && likelihood->gradient)
        ok = add_gradient(e, &pool, group, &process, &solution);
    for (int64_t t = 0; ok && t < group->count; t++)
        likelihood->value +=
            process_log_likelihood(&process, group->values + t * rows, solution.x + t * rows);
    if (ok)
        likelihood->residual = fmax(likelihood->residual, solution.effort.residual);
    process_release(&process);
    pool_release(&pool);
    return ok;
}

bool dense_likelihood(const struct likelihood_problem *problem, struct likelihood *likelihood) {
    const struct dataset *rows = problem->observations->rows;
    struct pool pool = {.ctx = problem->grid->ctx};
    int64_t order = problem->count + 1;
    double *gradient = likelihood->gradient;
    double *information = likelihood->information;
    likelihood_clear(likelihood, problem->count);
    struct evaluation e = {
        .problem = problem, .likelihood = likelihood, .fits = NEW(&pool, order, double)};
    e.kernel = gram_create(problem->grid, problem->kernel, &rows->layout, &rows->points);
    bool ok = e.kernel != NULL;
    for (int64_t g = 0; ok && g < problem->observations->group_count; g++)
        ok = add_group(&e, g);
    sum_across(pool.ctx, e.sums, COUNT_OF(e.sums));
    if (e.sums[PRIOR_SQUARES] > 0)
        likelihood->unexplained = e.sums[HELD_OUT_SQUARES] / e.sums[PRIOR_SQUARES];
    if (gradient)
        gradient[problem->count] = e.sums[NOISE_GRADIENT];
    if (ok && gradient && information)
        information_temper(order, e.fits, gradient, information);
    gram_release(&e.kernel);
    pool_release(&pool);
    return ok;
}

/* The inverse takes twice the flops of the factor. */
struct estimate dense_likelihood_estimate(struct placement place, int64_t n, int64_t targets) {
    return (struct estimate){.bytes =
                                 dense_factor.estimate(place, n).bytes +
                                 matrix_full_bytes(place, n, n, min64(targets, UPDATE_COLUMNS)),
                             .work = square_work(place, n, 1, 1.1)};
}
