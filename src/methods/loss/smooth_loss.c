#include "methods/loss/smooth_loss.h"

#include "core/report.h"
#include "methods/solving.h"
#include "solve/linear/linear.h"
#include "solve/newton/softmax.h"

enum { USUAL_STEPS = 10 };

bool fit_smooth_loss(struct fit *fit, struct newton_problem problem) {
    context *ctx = fit->ctx;
    const struct dataset *rows = fit->rows;
    int64_t count = rows->layout.count;
    int64_t targets = rows->target_count;
    int64_t width = max64(problem.class_count, targets);
    double *coefficients = NEW(&fit->pool, count * width, double);
    double *offsets = NEW(&fit->pool, width, double);
    double *objectives = NEW(&fit->pool, targets, double);
    double *norms = NEW(&fit->pool, targets, double);
    double *residuals = NEW(&fit->pool, targets, double);
    if (!agree(ctx) || !fit_gram(fit))
        return false;
    struct linear_settings settings = linear_settings_from(fit->opts);
    problem.kernel = fit->gram;
    problem.lambda = option_number(fit->opts, "lambda");
    problem.weights = rows->weights;
    problem.lines = rows->lines;
    int64_t steps = 0;
    for (int64_t t = 0; t < targets; t++) {
        struct newton_solution solution = {.coefficients = coefficients + t * count,
                                           .offsets = offsets + t};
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
    report_integer(ctx, "iterations", steps);
    note(ctx, "lambda: %s", model_record(fit->model, "lambda", &problem.lambda, 1));
    note(ctx, "intercept: %s", model_record(fit->model, "intercept", offsets, width));
    note(ctx, "RKHS norm: %s", model_record(fit->model, "rkhs_norm", norms, targets));
    note(ctx, "objective: %s", model_record(fit->model, "objective", objectives, targets));
    model_record(fit->model, "residual", residuals, targets);
    return fit_set_expansion(fit, NULL, width, coefficients, offsets);
}

void forecast_smooth_loss(struct forecast *f, int64_t class_count) {
    int64_t n = forecast_gram(f).order;
    forecast_hold(f, newton_bytes(grid_share(f->place, n), max64(class_count, 1)));
    f->solver = cg_solver.name;
    struct estimate *step =
        forecast_add(f, "solve",
                     class_count ? softmax_estimate(f->place, n, class_count, f->room, USUAL_STEPS)
                                 : forecast_linear(f, linear_settings_from(f->opts), 1));
    if (!class_count)
        step->work = work_times(USUAL_STEPS, step->work);
    step->assumes = "10 Newton steps";
    forecast_prediction(f, n);
}
