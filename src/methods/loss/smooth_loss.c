/* min sum w loss(y, f(x) + b) + lambda |f|^2 for a smooth convex loss, by solve/newton/. */
#include "methods/loss/smooth_loss.h"

#include "core/collective.h"
#include "core/report.h"
#include "methods/prepare/centering.h"
#include "methods/solving.h"
#include "methods/summary/chosen.h"
#include "operator/gram.h"
#include "solve/linear/linear.h"
#include "solve/newton/softmax.h"

#include <string.h>

enum { USUAL_STEPS = 10 };

/* The residual at which a fit that only steers a search may stop. */
static const double searching_tolerance = 1e-4;

bool smooth_loss_bind(void *state, const struct dataset *rows) {
    return fit_gram_on(((const struct smooth_fit *)state)->fit, rows);
}

static struct newton_problem pose(const struct smooth_fit *s, const struct dataset *rows,
                                  int64_t target) {
    struct newton_problem problem = s->problem;
    if (s->loss_parameters)
        problem.loss_user = &s->loss_parameters[target];
    problem.kernel = s->fit->gram;
    problem.weights = rows->weights;
    problem.lines = rows->lines;
    return problem;
}

static bool has_nonzero(int64_t count, const double *values) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != 0)
            return true;
    return false;
}

bool smooth_loss_fit_fold(const struct smooth_fit *s, const struct learner_fold *fold,
                          const double *targets, int64_t class_count, int64_t column,
                          double *values) {
    struct pool pool = {.ctx = s->fit->ctx};
    int64_t count = fold->rows->layout.count;
    int64_t width = max64(class_count, 1);
    struct linear_settings settings = linear_settings_from(s->fit->opts);
    struct newton_problem problem = pose(s, fold->rows, column);
    problem.targets = targets;
    problem.class_count = class_count;
    if (fold->searching && !option_given(s->fit->opts, "tolerance"))
        settings.tolerance = searching_tolerance;

    /* Like `found`, a warm start has the coefficients and then the offsets. */
    double *warm = fold->warm ? fold->warm + column * (count + 1) : NULL;
    if (any_across(pool.ctx, warm && has_nonzero(width * count, warm)) && warm) {
        problem.start_coefficients = warm;
        problem.start_offsets = warm + width * count;
    }
    double *found = NEW(&pool, width * (count + 1), double);
    bool ok = agree(pool.ctx) && found;
    if (ok) {
        struct newton_solution solution = {
            .coefficients = found, .offsets = found + width * count, .values = values};
        ok = newton_solve(&problem, &settings, &solution);
    }
    if (ok && warm)
        memcpy(warm, found, (size_t)(width * (count + 1)) * sizeof *warm);
    pool_release(&pool);
    return ok;
}

bool smooth_loss_fit(const struct smooth_fit *s) {
    struct fit *fit = s->fit;
    context *ctx = fit->ctx;
    const struct dataset *rows = fit->rows;
    int64_t count = rows->layout.count;
    int64_t targets = rows->target_count;
    int64_t width = max64(s->problem.class_count, targets);
    double *coefficients = NEW(&fit->pool, count * width, double);
    double *offsets = NEW(&fit->pool, width, double);
    double *objectives = NEW(&fit->pool, targets, double);
    double *norms = NEW(&fit->pool, targets, double);
    double *residuals = NEW(&fit->pool, targets, double);
    if (!agree(ctx) || !fit_gram(fit))
        return false;
    struct linear_settings settings = linear_settings_from(fit->opts);
    int64_t steps = 0;
    for (int64_t t = 0; t < targets; t++) {
        struct newton_solution solution = {.coefficients = coefficients + t * count,
                                           .offsets = offsets + t};
        struct newton_problem problem = pose(s, rows, t);
        problem.targets = rows->targets + t * count;
        if (!newton_solve(&problem, &settings, &solution))
            return false;
        objectives[t] = solution.objective;
        norms[t] = solution.norm;
        residuals[t] = solution.residual;
        steps = max64(steps, solution.iterations);
        if (solution.iterations > 0)
            report_text(ctx, "solver", solution.solver->name);
    }
    if (!fit_set_expansion(fit, fit->rows, width, coefficients, offsets))
        return false;
    report_integer(ctx, "iterations", steps);
    fit_record(fit, "lambda", "lambda", &s->problem.lambda, 1);
    chosen_numbers(fit, "lambda", &s->problem.lambda, 1);
    record_intercept(fit, offsets, width);
    fit_record(fit, "rkhs_norm", "RKHS norm", norms, targets);
    fit_record(fit, "objective", "objective", objectives, targets);
    model_record(fit->model, "residual", residuals, targets);
    return true;
}

static struct estimate estimate_softmax(struct forecast *f, int64_t rows) {
    const struct workload *w = f->workload;
    struct operator_traits traits = gram_traits(w->kernel, w->kind, rows);
    return softmax_estimate(&traits, f->place, w->columns, f->room, USUAL_STEPS);
}

static struct estimate estimate_scalar(struct forecast *f, int64_t rows) {
    (void)rows;
    struct linear_settings settings = linear_settings_from(f->opts);
    settings.quiet = true;
    struct estimate estimate = forecast_linear(f, settings, 1);
    estimate.work = work_times(USUAL_STEPS, estimate.work);
    return estimate;
}

void forecast_smooth_loss(struct forecast *f, int64_t class_count) {
    int64_t n = forecast_gram(f).order;
    int64_t share = grid_share(f->place, n);
    int64_t columns = f->workload->columns;
    forecast_hold(f, newton_bytes(share, max64(class_count, 1)) +
                         learner_bytes(f->opts, share, 1 + columns, columns));
    f->solver = cg_solver.name;
    struct estimate *solve = forecast_learner(f, class_count ? estimate_softmax : estimate_scalar);
    solve->assumes = "10 Newton steps";
    forecast_prediction(f, n);
}
