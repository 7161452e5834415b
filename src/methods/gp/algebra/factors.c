#include "methods/gp/algebra/factors.h"

#include "core/memory/memory.h"
#include "kernel/neighbors/groups.h"
#include "linalg/factor/cholesky.h"
#include "methods/gp/gram.h"
#include "methods/solving.h"
#include "operator/gram.h"
#include "solve/gp/spread.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <string.h>

/* Frees the other groups' factors where one more would not fit beside them. */
static bool make_room(model *m) {
    struct gp *gp = m->cache;
    int64_t n = m->layout.total;
    double bytes = dense_factor.estimate(gp->grid.place, n).bytes;
    if (!memory_fits(m->ctx, bytes + spread_bytes(gp->grid.place, n, DEVIATION_ROWS)))
        gp_release_processes(gp);
    return memory_require(m->ctx, bytes, "the factorisation behind the deviations",
                          "use more nodes, a model fitted to fewer rows, or --mean-only");
}

static void keep_solution(struct gp_fit *f, const struct target_group *group,
                          const struct process *process, const struct linear_solution *solution) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    int64_t q = f->gp->basis_count;
    for (int64_t k = 0; k < group->count; k++) {
        int64_t t = group->targets[k];
        const double *alpha = solution->x + k * rows;
        memcpy(m->coefficients + t * rows, alpha, (size_t)rows * sizeof *alpha);
        gp_set_mean(m, t, group->averages[k], process, solution->b + k * q);
        f->residuals[t] = solution->residuals[k];
        f->norms[t] = sqrt(solution->energies[k]);
        if (!process->system.factor)
            continue;
        f->has_likelihood = true;
        f->likelihoods[t] = process_log_likelihood(process, group->values + k * rows, alpha);
        process_mean_errors(process, process->inverse_r, f->mean_errors + t * q);
    }
}

static bool solve_group(struct gp_fit *f, int64_t index, struct linear_operator *gram,
                        enum gp_factoring factoring, struct linear_effort *effort) {
    model *m = f->fit->model;
    const struct target_group *group = &f->observations.groups[index];
    struct process *process = &f->gp->processes[index];
    struct pool pool = {.ctx = m->ctx};
    struct linear_solution solution;
    bool ok =
        linear_solution_create(&pool, m->layout.count, f->gp->basis_count, group->count, &solution);
    if (ok && factoring == GP_KEEP_FACTORS)
        ok = make_room(m);
    ok = ok && process_create(gram, gp_row_noise(m, index), gp_mean_columns(m), f->fit->rows->lines,
                              process);
    if (ok && factoring != GP_ANY_SOLVER)
        ok = process_factor(process);
    ok = ok && linear_solve(&process->system, &f->settings.linear, group->count, group->values,
                            &solution);
    if (ok) {
        keep_solution(f, group, process, &solution);
        linear_effort_add(effort, solution.effort);
    }
    if (factoring != GP_KEEP_FACTORS)
        process_release(process);
    pool_release(&pool);
    return ok;
}

/* Groups with one kernel share its operator, and whatever that has stored. */
bool gp_solve(struct gp_fit *f, enum gp_factoring factoring) {
    model *m = f->fit->model;
    struct pool kernel_pool = {.ctx = m->ctx};
    struct linear_operator *gram = NULL;
    struct linear_effort effort = {0};
    bool ok = true;
    for (int64_t g = 0; ok && g < f->gp->group_count; g++) {
        if (g == 0 || f->gp->separate) {
            gram_release(&gram);
            pool_release(&kernel_pool);
            gram = gp_group_gram(&kernel_pool, m, g);
        }
        ok = gram && solve_group(f, g, gram, factoring, &effort);
    }
    gram_release(&gram);
    pool_release(&kernel_pool);
    if (ok)
        linear_report(m->ctx, &effort);
    return ok;
}

struct estimate *gp_forecast_solve(struct forecast *f, const struct gp_problem *problem,
                                   enum gp_factoring factoring) {
    int64_t groups = gp_group_count(problem);

    struct linear_settings linear = problem->settings->linear;
    if (factoring != GP_ANY_SOLVER)
        linear.solver = &cholesky_solver;
    struct estimate *step =
        forecast_add(f, "solve", forecast_linear(f, linear, gp_largest_group(problem)));
    step->bytes += process_bytes(f->place, problem->rows, gp_basis_count(problem)) +
                   process_solve_bytes(f->place, problem->rows, gp_basis_count(problem));
    step->work = work_times((double)groups, step->work);
    return step;
}

double gp_factor_bytes(const struct gp_problem *problem) {
    struct placement place = problem->place;
    int64_t n = problem->rows;
    return dense_factor.estimate(place, n).bytes - cholesky_panel_bytes(place, n, DOUBLE) +
           process_bytes(place, n, gp_basis_count(problem));
}

double gp_kept_factor_bytes(const struct forecast *f, const struct gp_problem *problem,
                            double beside) {
    double one = gp_factor_bytes(problem);
    double all = (double)gp_group_count(problem) * one;
    return fmax(one, fmin(all, 0.9 * f->room - beside));
}

const struct process *gp_process(model *m, int64_t group) {
    struct gp *gp = m->cache;
    struct process *process = &gp->processes[group];
    if (process->system.factor)
        return process;
    if (!gp_need_grid(m) || !make_room(m))
        return NULL;
    struct pool pool = {.ctx = m->ctx};
    struct linear_operator *gram = gp_group_gram(&pool, m, group);
    bool ok = gram &&
              process_create(gram, gp_row_noise(m, group), gp_mean_columns(m), NULL, process) &&
              process_factor(process) && factor_verify(&process->factor, &process->system);
    gram_release(&gram);
    pool_release(&pool);
    if (ok)
        return process;
    process_release(process);
    return NULL;
}

const char *gp_memory_cure(const struct gp_fit *f, const char *cure) {
    const struct kernel *kernel = &f->fit->model->kernel;
    if (gp_joint_option(&f->settings) || kernel_unseen_lookup(kernel) ||
        !kernel_has_nearness(kernel, f->fit->rows->points.kind))
        return cure;
    const char *more = pool_format(
        &f->fit->pool,
        "%s; or approximate with --neighbors 30, and keep the mean exact with --exact-mean", cure);
    return more ? more : cure;
}
