#include "methods/loss/smooth_loss.h"

#include "core/report.h"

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
    problem.gram = &fit->gram;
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
            report_text(ctx, "solver", solver_names[solution.solver]);
    }
    report_integer(ctx, "iterations", steps);
    note(ctx, "lambda: %s", fit_record(fit, "lambda", &problem.lambda, 1));
    note(ctx, "intercept: %s", fit_record(fit, "intercept", offsets, width));
    note(ctx, "RKHS norm: %s", fit_record(fit, "rkhs_norm", norms, targets));
    note(ctx, "objective: %s", fit_record(fit, "objective", objectives, targets));
    fit_record(fit, "residual", residuals, targets);
    return fit_set_expansion(fit, NULL, width, coefficients, offsets);
}
