/* Kernel ridge regression, and classification by regressing on +1 or -1 for each class. */
#include "core/collective.h"
#include "core/report.h"
#include "methods/method.h"
#include "solve/nystrom.h"

#include <math.h>

static bool describe(model *m, const options *opts) {
    (void)opts;
    if (m->schema.class_count == 0)
        return model_require(m, m->width == m->schema.target_count) && model_add_target_outputs(m);
    return model_require(m, m->width == m->schema.class_count) && model_add_class_output(m);
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    return (m->schema.class_count ? model_predict_largest : model_evaluate)(m, batch, outputs);
}

static bool check(const options *opts) {
    return option_value(opts, "lambda")->count == 1 ||
           fail(opts->pool.ctx, MERCER_ERROR_USAGE, "give one --lambda");
}

static bool pose(struct fit *fit, struct ridge_problem *problem) {
    const struct dataset *rows = fit->rows;
    int64_t count = rows->layout.count;
    int64_t classes = fit->model->schema.class_count;
    int64_t width = classes ? classes : rows->target_count;
    double *signs = NEW(&fit->pool, double, count *classes);
    double *lambdas = NEW(&fit->pool, double, width);
    if (!agree(fit->ctx))
        return false;
    for (int64_t c = 0; c < classes; c++)
        for (int64_t i = 0; i < count; i++)
            signs[i + c * count] = rows->targets[i] == (double)c ? 1 : -1;
    for (int64_t t = 0; t < width; t++)
        lambdas[t] = option_number(fit->opts, "lambda");
    *problem = (struct ridge_problem){.target_count = width,
                                      .targets = classes ? signs : rows->targets,
                                      .weights = rows->weights,
                                      .lambdas = lambdas,
                                      .intercept = option_given(fit->opts, "intercept"),
                                      .lines = rows->lines};
    return true;
}

/* Without an intercept, the penalty pulls predictions towards 0 and not towards the mean. */
static void advise_intercept(struct fit *fit) {
    const struct dataset *rows = fit->rows;
    for (int64_t t = 0; t < rows->target_count; t++) {
        double sums[3] = {0};
        for (int64_t i = 0; i < rows->layout.count; i++) {
            double y = rows->targets[i + t * rows->layout.count];
            for (int power = 0; !isnan(y) && power < 3; power++)
                sums[power] += pow(y, power);
        }
        sum_across(fit->ctx, sums, 3);
        double mean = sums[1] / sums[0];
        if (mean * mean > 0.8 * sums[2] / sums[0]) { /* beyond twice the deviation */
            warning(fit->ctx,
                    "the target %s has mean %.4g, far from 0; --intercept is likely wanted",
                    fit->model->schema.target_names[t], mean);
            return;
        }
    }
}

static void summarise(struct fit *fit, const struct ridge_problem *problem,
                      const struct ridge_solution *solution) {
    int64_t width = problem->target_count;
    note(fit->ctx, "lambda: %s", fit_record(fit, "lambda", problem->lambdas, width));
    if (problem->intercept)
        note(fit->ctx, "intercept: %s", fit_record(fit, "intercept", solution->offsets, width));
    note(fit->ctx, "RKHS norm: %s", fit_record(fit, "rkhs_norm", solution->norms, width));
    fit_record(fit, "residual", solution->residuals, width);
    linear_report(fit->ctx, &solution->linear);
}

static bool fit_krr(struct fit *fit) {
    struct linear_settings settings = linear_settings_from(fit->opts);
    struct ridge_problem problem;
    struct ridge_solution solution;
    if (!pose(fit, &problem))
        return false;
    if (!problem.intercept && fit->model->schema.class_count == 0)
        advise_intercept(fit);
    int64_t centers = option_integer(fit->opts, "centers");
    bool ok = false;
    if (centers > 0 && centers < fit->rows->layout.total) {
        struct nystrom basis = {0};
        if (!option_given(fit->opts, "tolerance"))
            settings.tolerance = NYSTROM_TOLERANCE;
        ok = nystrom_create(&fit->grid, &fit->model->kernel, fit->rows, centers, &basis) &&
             ridge_solution_create(&fit->pool, basis.centers.layout.count, problem.target_count,
                                   &solution) &&
             nystrom_solve(&basis, &settings, &problem, &solution) &&
             model_set_expansion(fit->model, &basis.centers.layout, &basis.centers.points, NULL,
                                 problem.target_count, solution.coefficients, 0, NULL);
        for (int64_t t = 0; ok && t < problem.target_count; t++)
            fit->model->offsets[t] = solution.offsets[t];
        report_integer(fit->ctx, "centers", centers);
        nystrom_release(&basis);
    } else {
        ok = fit_gram(fit) &&
             ridge_solution_create(&fit->pool, fit->rows->layout.count, problem.target_count,
                                   &solution) &&
             ridge_solve(&fit->gram, &settings, &problem, &solution) &&
             fit_set_expansion(fit, NULL, problem.target_count, solution.coefficients,
                               solution.offsets);
    }
    if (ok)
        summarise(fit, &problem, &solution);
    return ok;
}

const struct method krr_method = {
    .kind = {"krr", describe, predict}, .targets = TARGET_NUMBERS, .check = check, .fit = fit_krr};
