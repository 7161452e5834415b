/* The fit of kernel ridge regression: tunes or chooses lambda on a sample, cross-validates on all
 * the rows, solves, and makes the model. Each step runs only if the settings ask for it. */
#include "methods/ridge/krr.h"

#include "core/collective.h"
#include "core/report.h"
#include "methods/prepare/centering.h"
#include "methods/solving.h"
#include "methods/summary/chosen.h"
#include "operator/gram.h"
#include "solve/linear/linear.h"
#include "solve/ridge/nystrom.h"

#include <string.h>

struct krr_run {
    struct krr_settings settings;
    struct krr_steps steps;
    struct krr_task task;         /* on all the rows */
    struct candidates candidates; /* none once the task's lambdas are settled */
    struct validation *validation;
    struct ridge_solution solution;
};

static struct krr_settings settings_for(const struct fit *fit, int64_t rows) {
    const model *m = fit->model;
    struct krr_settings krr = krr_settings_from(fit->opts);
    krr.piloted = fit->pilot.lambda > 0 &&
                  krr_takes_pilot_lambda(&krr, &m->kernel, rows, m->schema.target_count > 1);
    return krr;
}

static void settle_each_lambda(struct krr_run *krr, const double *lambdas) {
    memcpy(krr->task.lambdas, lambdas, (size_t)krr->task.problem.target_count * sizeof *lambdas);
    krr->candidates = (struct candidates){0};
}

static void settle_lambda(struct krr_run *krr, double lambda) {
    for (int64_t t = 0; t < krr->task.problem.target_count; t++)
        krr->task.lambdas[t] = lambda;
    krr->candidates = (struct candidates){0};
}

static bool choose_lambda_on(struct krr_run *krr, struct krr_task *sample) {
    struct fit *fit = sample->fit;
    struct validation_request request = krr_request(sample, krr->candidates);
    struct validation result;
    if (!krr_task_bind(sample) || !krr_validate(sample, &fit->pool, &request, &result, NULL))
        return false;
    note(fit->ctx, "choosing lambda by %s, on a sample of %lld rows", krr_scheme(sample),
         (long long)sample->rows->layout.total);
    settle_each_lambda(krr, result.lambdas);
    return true;
}

/* Tunes the kernel, and settles lambda unless all the rows are to choose it. */
static bool work_on_sample(struct krr_run *krr) {
    struct krr_task sample;
    bool ok = krr_task_create(krr->task.fit, &krr->settings, krr->task.rows, krr->steps.sample_rows,
                              &sample);
    if (krr->settings.selection.tunes)
        ok = ok && krr_tune(&sample, &krr->candidates);
    if (krr->settings.path)
        krr->candidates.automatic = krr->settings.lambdas.automatic;
    else if (ok && krr->candidates.automatic && sample.rows != krr->task.rows)
        ok = choose_lambda_on(krr, &sample);
    krr_task_release(&sample);
    return ok;
}

/* Makes the task, and does all that comes before cross-validation on its rows. Release the task
 * even after a failure. */
static bool begin(struct fit *fit, const struct dataset *rows, struct krr_run *krr) {
    *krr = (struct krr_run){.settings = settings_for(fit, rows->layout.total)};
    krr->steps = krr_choose_steps(&krr->settings, rows->layout.total);
    krr->candidates = krr->settings.lambdas;
    if (!krr_task_create(fit, &krr->settings, rows, INT64_MAX, &krr->task))
        return false;
    if (krr->steps.sample_rows > 0 && !work_on_sample(krr))
        return false;
    if (krr->settings.piloted) {
        settle_lambda(krr, fit->pilot.lambda);
    } else if (!krr->settings.given && !krr->steps.sample_rows) {
        warning(fit->ctx, "one row cannot choose lambda, so it is 1; give --lambda");
        settle_lambda(krr, 1);
    }
    if (krr->candidates.count == 1 && !krr->candidates.automatic)
        settle_lambda(krr, krr->candidates.values[0]);
    return true;
}

static bool validate(struct krr_run *krr) {
    struct krr_task *task = &krr->task;
    struct fit *fit = task->fit;
    struct validation_request request = krr_request(task, krr->candidates);
    request.predict_missing = krr->settings.selection.writes;
    krr->validation = NEW(&fit->pool, 1, struct validation);
    return agree(fit->ctx) &&
           krr_validate(task, &fit->pool, &request, krr->validation, &krr->solution) &&
           krr_report_held_out(task, krr->candidates, krr->validation);
}

/* Solves afresh for the listed targets, and puts the result in their places. */
static bool solve_again(struct krr_run *krr, int64_t count, const int64_t *listed) {
    struct krr_task *task = &krr->task;
    struct ridge_solution *solution = &krr->solution;
    struct pool *pool = &task->fit->pool;
    int64_t rows = task->rows->layout.count;
    size_t bytes = (size_t)rows * sizeof(double);
    double *targets = NEW(pool, count * rows, double);
    double *lambdas = NEW(pool, count, double);
    struct ridge_solution again;
    if (!ridge_solution_create(pool, rows, count, &again))
        return false;
    for (int64_t k = 0; k < count; k++) {
        memcpy(targets + k * rows, task->problem.targets + listed[k] * rows, bytes);
        lambdas[k] = task->lambdas[listed[k]];
    }
    struct ridge_problem problem = task->problem;
    problem.target_count = count;
    problem.targets = targets;
    problem.lambdas = lambdas;
    if (!ridge_solve(task->gram, &task->settings, &problem, &again))
        return false;
    for (int64_t k = 0; k < count; k++) {
        memcpy(solution->coefficients + listed[k] * rows, again.coefficients + k * rows, bytes);
        solution->offsets[listed[k]] = again.offsets[k];
        solution->residuals[listed[k]] = again.residuals[k];
        solution->norms[listed[k]] = again.norms[k];
    }
    linear_report(pool->ctx, &again.effort);
    return true;
}

/* Cross-validation has left coefficients. They stand for the targets where they meet the tolerance.
 */
static bool reuse_validation(struct krr_run *krr) {
    const struct krr_task *task = &krr->task;
    context *ctx = task->fit->ctx;
    double *residuals = krr->solution.residuals;
    int64_t *inexact = NEW(&task->fit->pool, task->problem.target_count, int64_t);
    if (!agree(ctx))
        return false;
    max_across(ctx, residuals, task->problem.target_count);
    int64_t count = 0;
    for (int64_t t = 0; t < task->problem.target_count; t++)
        if (!(residuals[t] <= task->settings.tolerance))
            inexact[count++] = t;
    if (count > 0)
        return solve_again(krr, count, inexact);
    linear_report(ctx, &(struct linear_effort){.solver = &cholesky_solver});
    if (krr->validation->decomposed)
        report_text(ctx, "solver", "eigen");
    return true;
}

static bool solve(struct krr_run *krr) {
    struct krr_task *task = &krr->task;
    context *ctx = task->fit->ctx;
    if (task->centers) {
        if (!nystrom_solve(&task->basis, &task->settings, &task->problem, &krr->solution))
            return false;
        linear_report(ctx, &krr->solution.effort);
        report_integer(ctx, "centers", task->centers);
        return true;
    }
    if (krr->validation && krr_reuses_validation(&krr->settings, krr->validation->decomposed))
        return reuse_validation(krr);
    if (!ridge_solve(task->gram, &task->settings, &task->problem, &krr->solution))
        return false;
    linear_report(ctx, &krr->solution.effort);
    return true;
}

static const struct dataset *centers_of(const struct krr_task *task) {
    return task->centers ? &task->basis.centers : task->rows;
}

/* A list of lambdas would be read back as candidates, so those that differ by target are left out.
 * The intercept's default goes by what is written, so it is written too. */
static void record_choices(const struct krr_task *task) {
    struct fit *fit = task->fit;
    bool one_lambda = true;
    for (int64_t t = 1; t < task->problem.target_count; t++)
        one_lambda = one_lambda && task->lambdas[t] == task->lambdas[0];
    if (one_lambda)
        chosen_numbers(fit, "lambda", task->lambdas, 1);
    if (!chosen_has_any(fit))
        return;
    if (task->problem.intercept)
        chosen_flag(fit, "intercept");
    else if (!one_lambda)
        chosen_flag(fit, "no-intercept");
}

/* The system says that f = y - lambda alpha / w at each row that has a target. */
static bool note_fitted_values(const struct krr_run *krr) {
    const struct krr_task *task = &krr->task;
    const struct ridge_problem *problem = &task->problem;
    struct fit *fit = task->fit;
    int64_t count = fit->rows->layout.count;
    if (task->centers || fit->model->schema.class_count > 0)
        return true;
    double *values = NEW(&fit->pool, count * problem->target_count, double);
    if (!agree(fit->ctx))
        return false;
    for (int64_t t = 0; t < problem->target_count; t++)
        for (int64_t i = 0; i < count; i++) {
            double error = problem->lambdas[t] * krr->solution.coefficients[i + t * count] /
                           weight_at(problem->weights, i);
            values[i + t * count] = problem->targets[i + t * count] - error;
        }
    fit->rough_fitted = values;
    return true;
}

static bool make_model(struct krr_run *krr) {
    struct krr_task *task = &krr->task;
    struct fit *fit = task->fit;
    const struct ridge_solution *solution = &krr->solution;
    int64_t width = task->problem.target_count;
    gram_release(&task->gram); /* makes room for the copy */
    if (!fit_set_expansion(fit, centers_of(task), width, solution->coefficients, solution->offsets))
        return false;
    fit_record(fit, "lambda", "lambda", task->lambdas, fit->model->schema.target_count);
    record_choices(task);
    if (task->problem.intercept)
        record_intercept(fit, solution->offsets, width);
    fit_record(fit, "rkhs_norm", "RKHS norm", solution->norms, width);
    model_record(fit->model, "residual", solution->residuals, width);
    return note_fitted_values(krr);
}

/* A round of nesting chooses on the rows that it may see, and holds out rows at that choice. */
static bool run_round(struct fit *fit) {
    struct krr_run krr;
    struct krr_task all = {0};
    struct validation result;
    bool ok = begin(fit, fit->nesting->seen, &krr);
    if (ok && (krr.candidates.automatic || krr.candidates.count > 0)) {
        struct validation_request request = krr_request(&krr.task, krr.candidates);
        ok = krr_task_bind(&krr.task) &&
             krr_validate(&krr.task, &fit->pool, &request, &result, NULL);
    }
    krr_task_release(&krr.task);
    ok = ok && krr_task_create(fit, &krr.settings, fit->rows, INT64_MAX, &all) &&
         krr_task_bind(&all);
    if (ok) {
        int64_t width = all.problem.target_count;
        memcpy(all.lambdas, krr.task.lambdas, (size_t)width * sizeof *all.lambdas);
        struct validation_request request = krr_request(&all, (struct candidates){0});
        request.predict_missing = krr.settings.selection.writes;
        ok = krr_validate(&all, &fit->pool, &request, &result, NULL) &&
             nesting_exchange(fit->nesting, fit->rows, width, result.predictions);
    }
    krr_task_release(&all);
    return ok;
}

bool krr_fit(struct fit *fit) {
    if (fit->nesting->seen)
        return run_round(fit);
    struct krr_run krr;
    struct krr_task *task = &krr.task;
    bool ok = begin(fit, fit->rows, &krr) && krr_task_bind(task) &&
              ridge_solution_create(&fit->pool, centers_of(task)->layout.count,
                                    task->problem.target_count, &krr.solution);
    if (krr.steps.validates)
        ok = ok && validate(&krr);
    ok = ok && solve(&krr) && make_model(&krr);
    krr_task_release(task);
    return ok;
}

/* A lambda that is left out is chosen on the sample, as in the fit. */
bool krr_known_shift(struct fit *fit, double *shift) {
    int64_t rows = fit->rows->layout.total;
    struct krr_settings settings = settings_for(fit, rows);
    if (settings.selection.tunes || settings.centers || settings.path)
        return true;
    if (krr_choose_steps(&settings, rows).validates && !settings.linear.solver)
        return true;
    struct krr_run krr;
    bool ok = begin(fit, fit->rows, &krr);
    if (ok && !krr.candidates.automatic && krr.task.lambdas)
        *shift = krr.task.lambdas[0];
    krr_task_release(&krr.task);
    return ok;
}
