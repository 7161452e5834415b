/* The exact engine: a Cholesky factor for each group of targets. */
#include "core/memory/memory.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/engines/engine.h"
#include "methods/gp/engines/gaps.h"
#include "methods/solving.h"
#include "operator/gram.h"
#include "select/tuning.h"
#include "solve/gp/held_out.h"
#include "solve/gp/likelihood.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <string.h>

/* Up to here, --mean-only factors all the same, and so has a likelihood. */
enum { FACTOR_ANYWAY_ROWS = 2500 };

/* The one decision of whether the mean comes from a factor, on ranks with so much room. */
static bool wants_factor(const struct gp_settings *settings, struct placement place, double room,
                         int64_t n) {
    const struct linear_solver *solver = settings->linear.solver;
    return !settings->mean_only ||
           (solver ? solver->exact
                   : n <= FACTOR_ANYWAY_ROWS &&
                         dense_factor.estimate(grid_first(place), n).bytes <= room);
}

static double factor_bytes(const struct fit *fit) {
    return dense_factor.estimate(fit->grid.place, fit->rows->layout.total).bytes;
}

static bool prepare(struct gp_fit *f) {
    const struct gp_settings *settings = &f->settings;
    const char *cure = gp_spread_option(settings)
                           ? "use more nodes, or fewer rows (--train-rows)"
                           : "use more nodes, fewer rows (--train-rows), or --mean-only";
    if (settings->neighbors)
        note(f->fit->ctx, "--neighbors covers all the rows, so the fit is the exact one");
    bool fits = settings->mean_only ||
                memory_require(f->fit->ctx, factor_bytes(f->fit),
                               "the factorisation behind the deviations", gp_memory_cure(f, cure));
    return fits && gp_gaps_prepare(f);
}

static void collect(struct gp_fit *f, const struct target_group *group,
                    const struct process *process, const struct linear_solution *solution,
                    bool factored) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    int64_t q = f->gp->basis_count;
    for (int64_t k = 0; k < group->count; k++) {
        int64_t t = group->targets[k];
        const double *alpha = solution->x + k * rows;
        memcpy(m->coefficients + t * rows, alpha, (size_t)rows * sizeof *alpha);
        gp_set_mean(f, t, group->averages[k], process, solution->b + k * q);
        f->residuals[t] = solution->residuals[k];
        f->norms[t] = sqrt(solution->energies[k]);
        if (!factored)
            continue;
        f->likelihoods[t] = process_log_likelihood(process, group->values + k * rows, alpha);
        process_mean_errors(process, process->whitener, f->mean_errors + t * q);
    }
}

/* Leaves the factor in the model, for the deviations. */
static bool condition_group(struct gp_fit *f, int64_t index, bool factored,
                            struct linear_effort *effort) {
    struct fit *fit = f->fit;
    model *m = fit->model;
    const struct target_group *group = &f->observations.groups[index];
    struct process *process = &f->gp->processes[index];
    struct pool pool = {.ctx = fit->ctx};
    int64_t rows = m->layout.count;
    struct linear_solution solution;
    bool mean_only = f->settings.mean_only || !factored;
    if (!fit->gram || f->gp->separate) {
        gram_release(&fit->gram);
        fit->gram = gp_gram(m, index);
    }
    bool ok =
        fit->gram &&
        linear_solution_create(&pool, rows, f->gp->basis_count, group->count, &solution) &&
        (mean_only || gp_make_room(m)) &&
        process_create(fit->gram, m->extras + index * rows, f->gp->basis_count, fit->rows->trend,
                       fit->rows->lines, process) &&
        (!factored || process_factor(process)) &&
        linear_solve(&process->system, &f->settings.linear, group->count, group->values, &solution);
    if (ok) {
        collect(f, group, process, &solution, factored);
        linear_effort_add(effort, solution.effort);
    }
    if (mean_only)
        process_release(process);
    pool_release(&pool);
    return ok;
}

static bool condition_groups(struct gp_fit *f, bool factored) {
    struct fit *fit = f->fit;
    struct linear_effort effort = {0};
    bool ok = true;
    for (int64_t g = 0; ok && g < f->gp->group_count; g++)
        ok = condition_group(f, g, factored, &effort);
    gram_release(&fit->gram);
    if (ok)
        linear_report(fit->ctx, &effort);
    return ok;
}

static bool condition(struct gp_fit *f) {
    struct fit *fit = f->fit;
    f->has_likelihood =
        wants_factor(&f->settings, fit->grid.place, memory_room_for(fit->ctx, factor_bytes(fit)),
                     fit->rows->layout.total);
    return condition_groups(f, f->has_likelihood);
}

bool gp_solve_means(struct gp_fit *f) {
    return condition_groups(f, false);
}

/* The job's columns are the group's targets, and may have room for one more: a target of ones. */
static bool hold_folds_out(struct gp_fit *f, int64_t index, const struct folds *folds,
                           const struct held_out *job, double *of_ones) {
    model *m = f->fit->model;
    struct process *process = &f->gp->processes[index];
    int64_t rows = m->layout.count;
    int64_t largest = 0;
    for (int64_t fold = 0; fold < folds->count; fold++)
        largest = max64(largest, folds->sizes[fold]);
    bool averages = gp_averages_others(f, folds);
    bool ok = gp_process(m, index) &&
              memory_require(m->ctx, held_out_bytes(f->gp->grid.place, m->layout.total, largest),
                             "holding out the largest fold", "use more nodes, or smaller folds");
    if (ok && averages) {
        memcpy(of_ones, process->system.scale, (size_t)rows * sizeof *of_ones);
        ok = process->factor.type->solve(&process->factor, "NT", 1, of_ones);
    }
    ok = ok && held_out_exactly(process, &f->gp->grid, job) &&
         (!averages || held_out_average_others(m->ctx, rows, &f->observations.groups[index], job));
    process_release(process);
    return ok;
}

static bool hold_group_out(struct gp_fit *f, int64_t index, const struct folds *folds,
                           double *errors, double *variances) {
    model *m = f->fit->model;
    const struct target_group *group = &f->observations.groups[index];
    struct pool pool = {.ctx = m->ctx};
    int64_t rows = m->layout.count;
    int64_t columns = group->count + (gp_averages_others(f, folds) ? 1 : 0);
    size_t bytes = (size_t)rows * sizeof(double);
    double *alpha = NEW(&pool, rows * columns, double);
    struct held_out job = {.fold_count = folds ? folds->count : 0,
                           .fold_of = folds ? folds->of_row : NULL,
                           .columns = columns,
                           .alpha = alpha,
                           .errors = NEW(&pool, rows * columns, double)};
    job.variances = variances + index * rows;
    bool ok = agree(m->ctx);
    for (int64_t k = 0; ok && k < group->count; k++)
        memcpy(alpha + k * rows, m->coefficients + group->targets[k] * rows, bytes);
    if (folds)
        ok = ok && hold_folds_out(f, index, folds, &job, alpha + group->count * rows);
    else
        ok = ok && held_out_sample(&f->gp->processes[index], &job);
    for (int64_t k = 0; ok && k < group->count; k++)
        memcpy(errors + group->targets[k] * rows, job.errors + k * rows, bytes);
    pool_release(&pool);
    return ok;
}

/* The last groups' factors are the ones that are still there. */
static bool hold_out(struct gp_fit *f, const struct folds *folds, double *errors,
                     double *variances) {
    bool ok = true;
    for (int64_t g = f->gp->group_count - 1; ok && g >= 0; g--)
        if (folds || f->gp->processes[g].system.factor)
            ok = hold_group_out(f, g, folds, errors, variances);
    return ok;
}

static bool find_variances(model *m, const struct dataset *batch, double *variances) {
    const struct gp *gp = m->cache;
    bool ok = true;
    for (int64_t g = 0; ok && g < gp->group_count; g++)
        ok = gp_variances(m, g, batch, variances + g * batch->layout.count);
    return ok;
}

/* The factor is inverted, and made again if there are rows to predict. */
struct estimate gp_dense_validation(const struct forecast *f, const struct gp_settings *settings,
                                    int64_t groups) {
    const struct selection *selection = &settings->selection;
    int64_t n = f->workload->rows;
    int64_t largest =
        selection->has_folds ? ceil_div(n, selection->folds ? selection->folds : 5) : 0;
    double thirds = 1 + selection->has_folds + (f->workload->predicted > 0);
    return (struct estimate){.bytes = dense_factor.estimate(f->place, n).bytes +
                                      held_out_bytes(f->place, n, largest),
                             .work = work_times((double)groups, cubic_work(n, thirds / 3)),
                             .assumes = selection->fold_column ? "5 equal folds" : NULL};
}

void gp_forecast_searches(struct forecast *f, const struct gp_settings *settings) {
    enum { SCORING_EVALUATIONS = 8 };
    const struct workload *w = f->workload;
    int64_t groups = gp_separates(settings, w->columns) ? w->columns : 1;
    int64_t sample = gp_likelihood_rows(settings, w->rows, w->columns);
    if (sample == 0)
        return;
    struct estimate decomposition = eigenbasis_estimate(f->place, sample, 1);
    if (gp_gaps_may_serve(settings, w->kernel, w->columns, sample < w->rows) &&
        decomposition.bytes <= f->room && !decomposition.unindexable) {
        forecast_add(f, "tune", decomposition)->assumes = "one decomposition for all targets";
        return;
    }
    struct estimate one = likelihood_estimate(f->place, sample, w->columns / groups);
    struct estimate *step = forecast_add(f, "tune", tuning_estimate(&settings->selection, one));
    if (!settings->selection.tune_steps && gp_scores(settings, w->kernel)) {
        step->work = work_times(SCORING_EVALUATIONS, one.work);
        step->assumes = "8 evaluations";
    }
    step->work = work_times((double)groups, step->work);
}

static void forecast(struct forecast *f, struct gp_settings settings) {
    const struct workload *w = f->workload;
    int64_t n = w->rows;
    int64_t groups = gp_separates(&settings, w->columns) ? w->columns : 1;
    gp_forecast_searches(f, &settings);
    if (wants_factor(&settings, f->place, f->room, n))
        settings.linear.solver = &cholesky_solver;
    struct estimate *solving =
        forecast_add(f, "solve", forecast_linear(f, settings.linear, w->columns / groups));
    double factor = solving->bytes;
    solving->work = work_times((double)groups, solving->work);
    if (!settings.mean_only) /* the factors stay for as long as they fit */
        solving->bytes = fmax(factor, fmin((double)groups * factor, 0.9 * f->room));
    if (gp_cross_validates(&settings))
        forecast_add(f, "validate", gp_dense_validation(f, &settings, groups));
    struct estimate *predicting = forecast_prediction(f, n);
    if (settings.mean_only || w->predicted == 0)
        return;
    struct estimate spread =
        gp_spread_estimate(f->place, 0.9 * f->room - factor, n, w->predicted,
                           gp_joint_option(&settings) != NULL, settings.samples);
    predicting->bytes += fmax(factor + spread.bytes, solving->bytes);
    predicting->spare = spread.spare;
    predicting->work = work_plus(predicting->work, (double)groups, spread.work);
}

const struct gp_engine dense_engine = {.prepare = prepare,
                                       .likelihood = gp_gaps_likelihood,
                                       .likelihood_estimate = likelihood_estimate,
                                       .condition = condition,
                                       .hold_out = hold_out,
                                       .variances = find_variances,
                                       .joint = gp_joint,
                                       .forecast = forecast};
