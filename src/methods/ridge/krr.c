/* Kernel ridge regression, and classification by regressing on +1 or -1 for each class. */
#include "methods/ridge/krr.h"

#include "core/collective.h"
#include "core/report.h"

#include <math.h>
#include <string.h>

static bool describe(model *m, const options *opts) {
    (void)opts;
    if (m->schema.class_count == 0)
        return model_require(m, m->width == m->schema.target_count) && model_add_target_outputs(m);
    return model_require(m, m->width == m->schema.class_count) && model_add_class_output(m);
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    return (m->schema.class_count ? model_predict_largest : model_evaluate)(m, batch, outputs);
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

struct krr_fit {
    struct krr_task task;         /* on all the rows */
    struct candidates candidates; /* none once the task's lambdas are settled */
    bool validates;               /* on all the rows */
    struct validation *validation;
    struct ridge_solution solution;
};

/* Does --lambda ask for a choice on all the rows? */
static bool asks_for_path(const options *opts) {
    return option_given(opts, "lambda") && option_value(opts, "lambda")->count != 1;
}

static void settle(struct krr_fit *krr, const double *lambdas, int64_t stride) {
    for (int64_t t = 0; t < krr->task.problem.target_count; t++)
        krr->task.lambdas[t] = lambdas[t * stride];
    krr->candidates = (struct candidates){0};
}

static bool choose_on_sample(struct krr_fit *krr, struct krr_task *sample) {
    struct fit *fit = sample->fit;
    struct validation_request request = krr_request(sample, krr->candidates);
    struct validation result;
    if (!krr_task_bind(sample) || !krr_validate(sample, &fit->pool, &request, &result, NULL))
        return false;
    note(fit->ctx, "choosing lambda by %s, on a sample of %lld rows", krr_scheme(sample),
         (long long)sample->rows->layout.total);
    settle(krr, result.lambdas, 1);
    return true;
}

/* Tunes the kernel, and settles lambda unless all the rows are to choose it. */
static bool choose_ahead(struct krr_fit *krr) {
    struct fit *fit = krr->task.fit;
    const options *opts = fit->opts;
    int64_t total = fit->rows->layout.total;
    bool tunes = option_given(opts, "tune");
    int64_t most = option_given(opts, "tune-rows") ? option_integer(opts, "tune-rows")
                   : tunes                         ? total
                                                   : KRR_SAMPLE_ROWS;
    struct krr_task sample;
    bool ok =
        krr_task_create(fit, most, &sample) && (!tunes || krr_tune(&sample, &krr->candidates));
    if (asks_for_path(opts))
        krr->candidates.automatic = option_is(opts, "lambda", "auto");
    else if (most >= total)
        krr->validates = true;
    else if (ok && krr->candidates.automatic)
        ok = choose_on_sample(krr, &sample);
    krr_task_release(&sample);
    return ok;
}

static bool plan_lambda(struct krr_fit *krr) {
    struct fit *fit = krr->task.fit;
    const options *opts = fit->opts;
    const struct option_value *given = option_value(opts, "lambda");
    krr->candidates = (struct candidates){given->count, given->numbers, given->count == 0};
    krr->validates = asks_for_path(opts) || option_given(opts, "cv-out") ||
                     option_given(opts, "folds") || option_given(opts, "fold-column");
    bool tunes = option_given(opts, "tune");
    if (!given->given && !tunes && fit->rows->layout.total == 1) {
        warning(fit->ctx, "one row cannot choose lambda, so it is 1; give --lambda");
        settle(krr, &(double){1}, 0);
    } else if ((!given->given || tunes) && !choose_ahead(krr)) {
        return false;
    }
    if (krr->candidates.count == 1 && !krr->candidates.automatic)
        settle(krr, krr->candidates.values, 0);
    return true;
}

/* Turns the held-out values of each class into the winning class, and scores that. */
static bool classify_held_out(struct fit *fit, const double *values) {
    const struct dataset *rows = fit->rows;
    int64_t count = rows->layout.count;
    double *winners = NEW(&fit->pool, count, double);
    double weights[2] = {0};
    for (int64_t i = 0; winners && i < count; i++) {
        int64_t best = 0;
        for (int64_t c = 1; c < fit->model->schema.class_count; c++)
            best = values[i + c * count] > values[i + best * count] ? c : best;
        winners[i] = isnan(values[i]) ? NAN : (double)best;
        if (!isnan(winners[i]))
            weights[winners[i] == rows->targets[i]] += rows->weights ? rows->weights[i] : 1;
    }
    sum_across(fit->ctx, weights, 2);
    double accuracy = weights[1] / (weights[0] + weights[1]);
    fit_record(fit, "cv_accuracy", &accuracy, 1);
    note(fit->ctx, "held-out accuracy: %.2f%%", 100 * accuracy);
    fit->cross_validated = winners;
    return agree(fit->ctx);
}

static void advise_on_list(const struct krr_fit *krr) {
    const struct fit *fit = krr->task.fit;
    const struct validation *result = krr->validation;
    if (krr->candidates.automatic || krr->candidates.count < 2)
        return;
    if (result->skipped >= 0)
        warning(fit->ctx, "skipped lambda %g and below, where the system is %s", result->skipped,
                krr->task.centers ? "too ill-conditioned to solve" : "not positive definite");
    for (int64_t t = 0; t < fit->model->schema.target_count; t++) {
        const struct error_curve *curve = &result->curves[t];
        double lambda = result->lambdas[t];
        bool largest = lambda == curve->lambdas[0];
        if (largest || (lambda > 0 && lambda == curve->lambdas[curve->count - 1])) {
            note(fit->ctx, "the %s lambda of the list suits %s best; one beyond it may do better",
                 largest ? "largest" : "smallest", fit->model->schema.target_names[t]);
            return;
        }
    }
}

static bool record_validation(const struct krr_fit *krr) {
    struct fit *fit = krr->task.fit;
    struct validation *result = krr->validation;
    int64_t targets = fit->model->schema.target_count;
    int64_t classes = fit->model->schema.class_count;
    double pooled = 0;
    for (int64_t c = 0; c < classes; c++)
        pooled += result->mae[c] / (double)classes;
    const char *rmse = fit_record(fit, "cv_rmse", result->rmse, targets);
    const char *mae = fit_record(fit, "cv_mae", classes ? &pooled : result->mae, targets);
    note(fit->ctx, "held-out error, by %s: RMSE %s, MAE %s", krr_scheme(&krr->task), rmse, mae);
    advise_on_list(krr);
    fit->state = asks_for_path(fit->opts) ? result : NULL;
    fit->cross_validated = result->predictions;
    return classes == 0 || classify_held_out(fit, result->predictions);
}

static bool cross_validate(struct krr_fit *krr) {
    struct krr_task *task = &krr->task;
    struct fit *fit = task->fit;
    struct validation_request request = krr_request(task, krr->candidates);
    request.predict_missing = option_given(fit->opts, "cv-out");
    krr->validation = NEW(&fit->pool, 1, struct validation);
    return agree(fit->ctx) &&
           krr_validate(task, &fit->pool, &request, krr->validation, &krr->solution) &&
           record_validation(krr);
}

/* Solves afresh for the targets whose coefficients, a by-product of cross-validation, miss the
 * tolerance. */
static bool solve_stragglers(struct krr_fit *krr) {
    struct krr_task *task = &krr->task;
    struct ridge_solution *solution = &krr->solution;
    struct pool *pool = &task->fit->pool;
    int64_t rows = task->rows->layout.count;
    size_t bytes = (size_t)rows * sizeof(double);
    int64_t *which = NEW(pool, task->problem.target_count, int64_t);
    int64_t count = 0;
    max_across(pool->ctx, solution->residuals, task->problem.target_count);
    for (int64_t t = 0; which && t < task->problem.target_count; t++)
        if (!(solution->residuals[t] <= task->settings.tolerance))
            which[count++] = t;
    double *targets = NEW(pool, count * rows, double);
    double *lambdas = NEW(pool, count, double);
    struct ridge_solution again;
    if (!ridge_solution_create(pool, rows, count, &again))
        return false;
    for (int64_t k = 0; k < count; k++) {
        memcpy(targets + k * rows, task->problem.targets + which[k] * rows, bytes);
        lambdas[k] = task->lambdas[which[k]];
    }
    struct ridge_problem problem = task->problem;
    problem.target_count = count;
    problem.targets = targets;
    problem.lambdas = lambdas;
    if (count > 0 && !ridge_solve(&task->gram, &task->settings, &problem, &again))
        return false;
    for (int64_t k = 0; k < count; k++) {
        memcpy(solution->coefficients + which[k] * rows, again.coefficients + k * rows, bytes);
        solution->offsets[which[k]] = again.offsets[k];
        solution->residuals[which[k]] = again.residuals[k];
        solution->norms[which[k]] = again.norms[k];
    }
    solution->linear =
        count > 0 ? again.linear : (struct linear_solution){.solver = SOLVER_CHOLESKY};
    linear_report(pool->ctx, &solution->linear);
    if (count == 0 && krr->validation->decomposed)
        report_text(pool->ctx, "solver", "eigen");
    return true;
}

static bool solve(struct krr_fit *krr) {
    struct krr_task *task = &krr->task;
    context *ctx = task->fit->ctx;
    enum solver solver = task->settings.solver;
    if (krr->validation && !task->centers &&
        (solver == SOLVER_AUTO || (solver == SOLVER_CHOLESKY && !krr->validation->decomposed)))
        return solve_stragglers(krr);
    if (!(task->centers
              ? nystrom_solve(&task->basis, &task->settings, &task->problem, &krr->solution)
              : ridge_solve(&task->gram, &task->settings, &task->problem, &krr->solution)))
        return false;
    linear_report(ctx, &krr->solution.linear);
    if (task->centers)
        report_integer(ctx, "centers", task->centers);
    return true;
}

static const struct dataset *centers_of(const struct krr_task *task) {
    return task->centers ? &task->basis.centers : task->rows;
}

static bool keep(struct krr_fit *krr) {
    struct krr_task *task = &krr->task;
    struct fit *fit = task->fit;
    const struct ridge_solution *solution = &krr->solution;
    const struct dataset *centers = centers_of(task);
    int64_t width = task->problem.target_count;
    gram_release(&task->gram); /* makes room for the copy */
    if (!model_set_expansion(fit->model, &centers->layout, &centers->points, NULL, width,
                             solution->coefficients, 0, NULL))
        return false;
    memcpy(fit->model->offsets, solution->offsets, (size_t)width * sizeof *solution->offsets);
    note(fit->ctx, "lambda: %s",
         fit_record(fit, "lambda", task->lambdas, fit->model->schema.target_count));
    if (task->problem.intercept)
        note(fit->ctx, "intercept: %s", fit_record(fit, "intercept", solution->offsets, width));
    note(fit->ctx, "RKHS norm: %s", fit_record(fit, "rkhs_norm", solution->norms, width));
    fit_record(fit, "residual", solution->residuals, width);
    return true;
}

static bool fit_krr(struct fit *fit) {
    struct krr_fit krr = {0};
    struct krr_task *task = &krr.task;
    if (!option_given(fit->opts, "intercept") && fit->model->schema.class_count == 0)
        advise_intercept(fit);
    bool ok = krr_task_create(fit, INT64_MAX, task) && plan_lambda(&krr) && krr_task_bind(task) &&
              ridge_solution_create(&fit->pool, centers_of(task)->layout.count,
                                    task->problem.target_count, &krr.solution) &&
              (!krr.validates || cross_validate(&krr)) && solve(&krr) && keep(&krr);
    krr_task_release(task);
    return ok;
}

const struct method krr_method = {.kind = {.name = "krr", .describe = describe, .predict = predict},
                                  .targets = TARGET_NUMBERS,
                                  .check = fit_check_tuning,
                                  .fit = fit_krr,
                                  .plot = krr_plot};
