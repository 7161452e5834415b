/* Kernel ridge regression, and classification by regressing on +1 or -1 for each class. */
#include "methods/ridge/krr.h"

#include "core/collective.h"
#include "core/report.h"
#include "methods/centering.h"
#include "methods/chosen.h"
#include "methods/solving.h"
#include "operator/gram.h"
#include "select/path/validation.h"
#include "select/tuning.h"
#include "solve/linear/linear.h"
#include "solve/ridge/nystrom.h"

#include <math.h>
#include <string.h>

enum { GUESSED_FOLDS = 5, GUESSED_LAMBDAS = 10 };

static const struct option own_options[] = {
    {"lambda", OPTION_LAMBDAS, "V|V,V,...|auto", "", GROUP_METHOD,
     .help = "the weight of the squared RKHS norm; a list or 'auto' chooses by held-out error; "
             "left out, it is chosen on a sample"},
    {"intercept", OPTION_FLAG, "", "", GROUP_METHOD,
     .help = "fit an unpenalised constant, as is done unless --kernel and one --lambda are given"},
    {"no-intercept", OPTION_FLAG, "", "", GROUP_METHOD, "fit no constant", .without = "intercept",
     .both = "the intercept"},
    {"classify", OPTION_FLAG, "", "", GROUP_METHOD,
     "the target is a class: fit +1 or -1 for each, and the largest wins",
     .flags = OPTION_CLASSIFIES},
    {"centers", OPTION_COUNT, "M", "", GROUP_METHOD,
     .help = "approximate with M rows as centres (Nystrom)"},
    {0}};

static bool has_one_lambda(const options *opts) {
    return option_value(opts, "lambda")->count == 1;
}

/* A kernel and a lambda are all of the textbook's (K + lambda I) alpha = y. */
static bool has_intercept(const options *opts) {
    if (option_given(opts, "intercept") || option_given(opts, "no-intercept"))
        return option_given(opts, "intercept");
    return !(option_given(opts, "kernel") && has_one_lambda(opts));
}

static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    bool stays = written_value_stays(opts, "lambda");
    return (struct pilot_problem){.intercept = has_intercept(opts),
                                  .centers = option_integer(opts, "centers"),
                                  .written = stays ? LAMBDA_GIVEN : LAMBDA_FREE,
                                  .lambda = option_number(opts, "lambda"),
                                  .has_penalty = has_one_lambda(opts)};
}

static struct krr_settings settings_from(const options *opts) {
    const struct option_value *lambda = option_value(opts, "lambda");
    return (struct krr_settings){.lambdas = {lambda->count, lambda->numbers, lambda->count == 0},
                                 .given = lambda->given,
                                 .fixed = lambda->fixed,
                                 .path = lambda->given && lambda->count != 1,
                                 .intercept = has_intercept(opts),
                                 .centers = option_integer(opts, "centers"),
                                 .linear = linear_settings_from(opts),
                                 .own_tolerance = option_given(opts, "tolerance"),
                                 .selection = selection_from(opts)};
}

static bool chooses(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct krr_settings krr = settings_from(opts);
    return krr_chooses(&krr);
}

/* What a fit of so many rows does before it solves, for the fit and for its plan. */
struct krr_steps {
    int64_t ahead;  /* rows on which the kernel is tuned, or lambda chosen; 0 for neither */
    bool validates; /* on all the rows */
};

static struct krr_steps choose_steps(const struct krr_settings *krr, int64_t rows) {
    const struct selection *selection = &krr->selection;
    struct krr_steps steps = {.validates = krr->path || selection->writes || selection->has_folds};
    if (selection->tunes)
        steps.ahead = selection_rows(selection, rows);
    else if (!krr->given && !krr->piloted && rows > 1)
        steps.ahead = min64(rows, KRR_SAMPLE_ROWS);
    if (steps.ahead == rows || (krr->piloted && rows <= KRR_SAMPLE_ROWS))
        steps.validates = true;
    return steps;
}

/* The pilot's fit is this very one, unless targets need a lambda each, or the centres are others.
 * An indefinite kernel needs the spectrum to say which lambda is safe. */
static bool takes_pilot_lambda(const struct krr_settings *krr, const struct kernel *kernel,
                               int64_t rows, bool several_targets) {
    return !krr->given && !krr->selection.tunes && !krr->centers && !several_targets &&
           rows >= PILOT_FEWEST_ROWS && !kernel_may_be_indefinite(kernel);
}

static struct krr_settings settings_for(const struct fit *fit, int64_t rows) {
    const model *m = fit->model;
    struct krr_settings krr = settings_from(fit->opts);
    krr.piloted = fit->pilot.lambda > 0 &&
                  takes_pilot_lambda(&krr, &m->kernel, rows, m->schema.target_count > 1);
    return krr;
}

/* Do the coefficients that exact cross-validation leaves stand for a solve? */
static bool reuses_validation(const struct krr_settings *krr, bool decomposed) {
    return !krr->linear.solver || (krr->linear.solver->exact && !decomposed);
}

static bool describe(model *m, const options *opts) {
    (void)opts;
    if (m->schema.class_count == 0)
        return model_require(m, m->width == m->schema.target_count) && model_add_target_outputs(m);
    return model_require(m, m->width == m->schema.class_count) && model_add_class_output(m);
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    return (m->schema.class_count ? model_predict_largest : model_evaluate)(m, batch, outputs);
}

struct krr_fit {
    struct krr_settings settings;
    struct krr_steps steps;
    struct krr_task task;         /* on all the rows */
    struct candidates candidates; /* none once the task's lambdas are settled */
    struct validation *validation;
    struct ridge_solution solution;
};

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
    struct krr_task sample;
    bool ok =
        krr_task_create(krr->task.fit, &krr->settings, krr->task.rows, krr->steps.ahead, &sample) &&
        (!krr->settings.selection.tunes || krr_tune(&sample, &krr->candidates));
    if (krr->settings.path)
        krr->candidates.automatic = krr->settings.lambdas.automatic;
    else if (ok && krr->candidates.automatic && sample.rows != krr->task.rows)
        ok = choose_on_sample(krr, &sample);
    krr_task_release(&sample);
    return ok;
}

/* Release the task even after a failure. */
static bool begin(struct fit *fit, const struct dataset *rows, struct krr_fit *krr) {
    *krr = (struct krr_fit){.settings = settings_for(fit, rows->layout.total)};
    krr->steps = choose_steps(&krr->settings, rows->layout.total);
    krr->candidates = krr->settings.lambdas;
    if (!krr_task_create(fit, &krr->settings, rows, INT64_MAX, &krr->task) ||
        (krr->steps.ahead && !choose_ahead(krr)))
        return false;
    if (krr->settings.piloted) {
        settle(krr, &fit->pilot.lambda, 0);
    } else if (!krr->settings.given && !krr->steps.ahead) {
        warning(fit->ctx, "one row cannot choose lambda, so it is 1; give --lambda");
        settle(krr, &(double){1}, 0);
    }
    if (krr->candidates.count == 1 && !krr->candidates.automatic)
        settle(krr, krr->candidates.values, 0);
    return true;
}

static bool validate(struct krr_fit *krr) {
    struct krr_task *task = &krr->task;
    struct fit *fit = task->fit;
    struct validation_request request = krr_request(task, krr->candidates);
    request.predict_missing = krr->settings.selection.writes;
    krr->validation = NEW(&fit->pool, 1, struct validation);
    return agree(fit->ctx) &&
           krr_validate(task, &fit->pool, &request, krr->validation, &krr->solution) &&
           krr_report_held_out(task, krr->candidates, krr->validation);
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
    if (count > 0 && !ridge_solve(task->gram, &task->settings, &problem, &again))
        return false;
    for (int64_t k = 0; k < count; k++) {
        memcpy(solution->coefficients + which[k] * rows, again.coefficients + k * rows, bytes);
        solution->offsets[which[k]] = again.offsets[k];
        solution->residuals[which[k]] = again.residuals[k];
        solution->norms[which[k]] = again.norms[k];
    }
    solution->effort =
        count > 0 ? again.effort : (struct linear_effort){.solver = &cholesky_solver};
    linear_report(pool->ctx, &solution->effort);
    if (count == 0 && krr->validation->decomposed)
        report_text(pool->ctx, "solver", "eigen");
    return true;
}

static bool solve(struct krr_fit *krr) {
    struct krr_task *task = &krr->task;
    context *ctx = task->fit->ctx;
    if (krr->validation && !task->centers &&
        reuses_validation(&krr->settings, krr->validation->decomposed))
        return solve_stragglers(krr);
    if (!(task->centers
              ? nystrom_solve(&task->basis, &task->settings, &task->problem, &krr->solution)
              : ridge_solve(task->gram, &task->settings, &task->problem, &krr->solution)))
        return false;
    linear_report(ctx, &krr->solution.effort);
    if (task->centers)
        report_integer(ctx, "centers", task->centers);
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

static bool keep(struct krr_fit *krr) {
    struct krr_task *task = &krr->task;
    struct fit *fit = task->fit;
    const struct ridge_solution *solution = &krr->solution;
    const struct dataset *centers = centers_of(task);
    int64_t width = task->problem.target_count;
    gram_release(&task->gram); /* makes room for the copy */
    if (!model_set_expansion(fit->model, centers, NULL, width, solution->coefficients, 0, NULL))
        return false;
    memcpy(fit->model->offsets, solution->offsets, (size_t)width * sizeof *solution->offsets);
    fit_record(fit, "lambda", "lambda", task->lambdas, fit->model->schema.target_count);
    record_choices(task);
    if (task->problem.intercept)
        record_intercept(fit, solution->offsets, width);
    fit_record(fit, "rkhs_norm", "RKHS norm", solution->norms, width);
    model_record(fit->model, "residual", solution->residuals, width);
    return true;
}

/* A round of nesting chooses on the rows that it may see, and holds out rows at that choice. */
static bool run_round(struct fit *fit) {
    struct krr_fit krr;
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

static bool fit_krr(struct fit *fit) {
    if (fit->nesting->seen)
        return run_round(fit);
    struct krr_fit krr;
    struct krr_task *task = &krr.task;
    bool ok = begin(fit, fit->rows, &krr) && krr_task_bind(task) &&
              ridge_solution_create(&fit->pool, centers_of(task)->layout.count,
                                    task->problem.target_count, &krr.solution) &&
              (!krr.steps.validates || validate(&krr)) && solve(&krr) && keep(&krr);
    krr_task_release(task);
    return ok;
}

/* Held-out errors on n rows at so many lambdas, or along a whole path for 0. */
static struct estimate estimate_validation(const struct forecast *f, const struct krr_settings *krr,
                                           int64_t n, int64_t lambdas, bool *decomposes) {
    int64_t folds = krr->selection.fold_column ? GUESSED_FOLDS : krr->selection.folds;
    if (!krr->centers || krr->centers >= n)
        return validation_estimate(f->place, f->room, n, folds, lambdas, decomposes);
    struct estimate fits = nystrom_estimate(f->place, f->workload->packed_bytes, n, krr->centers);
    fits.work =
        work_times((double)((lambdas ? lambdas : GUESSED_LAMBDAS) * max64(folds, 1)), fits.work);
    fits.assumes = "30 iterations for each lambda and fold";
    return fits;
}

static struct estimate estimate_evaluation(const struct forecast *f, const struct krr_settings *krr,
                                           int64_t n, int64_t lambdas, bool *decomposes) {
    int64_t folds = krr->selection.fold_column ? GUESSED_FOLDS : krr->selection.folds;
    struct estimate errors = estimate_validation(f, krr, n, lambdas, decomposes);
    struct estimate slopes =
        krr_slopes_estimate(krr, f->workload->kernel, f->place, n, folds, f->workload->columns);
    if (slopes.bytes == 0 || slopes.bytes > f->room)
        return errors;
    errors.bytes = fmax(errors.bytes, slopes.bytes);
    errors.work = work_plus(slopes.work, lambdas != 1, errors.work);
    return errors;
}

static void forecast(struct forecast *f) {
    const struct workload *w = f->workload;
    struct krr_settings krr = settings_from(f->opts);
    bool several_targets = w->columns > 1 && !option_flagged(f->opts, OPTION_CLASSIFIES);
    krr.piloted = f->piloted && takes_pilot_lambda(&krr, w->kernel, w->rows, several_targets);
    struct krr_steps steps = choose_steps(&krr, w->rows);
    bool tunes = krr.selection.tunes;
    bool exact = !krr.centers || krr.centers >= w->rows;
    bool by_path =
        tunes ? krr_tunes_by_path(&krr, w->kernel, several_targets) : !krr.given && !krr.piloted;
    bool decomposes = false;
    double targets = (double)grid_share(f->place, w->rows) * (double)w->columns * sizeof(double);
    if (option_flagged(f->opts, OPTION_CLASSIFIES))
        forecast_hold(f, targets);
    if (exact)
        forecast_gram(f);
    if (tunes)
        forecast_add(f, "tune",
                     tuning_estimate(&krr.selection,
                                     estimate_evaluation(f, &krr, steps.ahead,
                                                         by_path ? 0 : max64(krr.lambdas.count, 1),
                                                         &decomposes)));
    if (tunes ? !by_path && !krr.fixed && krr.lambdas.count <= 1
              : steps.ahead && steps.ahead < w->rows)
        forecast_add(
            f, "choose lambda",
            estimate_validation(f, &krr, min64(steps.ahead, KRR_SAMPLE_ROWS), 0, &decomposes));
    if (steps.validates)
        forecast_add(
            f, "validate",
            estimate_validation(f, &krr, w->rows,
                                krr.path ? krr.lambdas.count : !by_path || steps.ahead < w->rows,
                                &decomposes));

    f->solver = !exact       ? nystrom_solver(&krr.linear)->name
                : decomposes ? "eigen"
                             : cholesky_solver.name;
    /* The solver works on a copy of the targets; an exact one has as many coefficients, twice. */
    if (!exact)
        forecast_add(f, "solve", nystrom_estimate(f->place, w->packed_bytes, w->rows, krr.centers))
            ->bytes += targets * (1 + fmin(1, CG_BLOCK / (double)w->columns));
    else if (!steps.validates || !reuses_validation(&krr, decomposes))
        forecast_add(f, "solve", forecast_linear(f, krr.linear, w->columns))->bytes += 3 * targets;
    forecast_prediction(f, exact ? w->rows : krr.centers);
}

/* A lambda that is left out is chosen on the sample, as in the fit. */
static bool known_shift(struct fit *fit, double *shift) {
    struct krr_fit krr = {.settings = settings_for(fit, fit->rows->layout.total)};
    if (krr.settings.selection.tunes || krr.settings.centers || krr.settings.path ||
        (choose_steps(&krr.settings, fit->rows->layout.total).validates &&
         !krr.settings.linear.solver))
        return true;
    bool ok = begin(fit, fit->rows, &krr);
    if (ok && !krr.candidates.automatic && krr.task.lambdas)
        *shift = krr.task.lambdas[0];
    krr_task_release(&krr.task);
    return ok;
}

static bool check_data(struct fit *fit) {
    struct krr_settings krr = settings_from(fit->opts);
    return krr_check_solver(fit->ctx, &krr, fit->rows->layout.total);
}

DEFINE_METHOD(
    krr, fit_krr, forecast, .kind.describe = describe, .kind.predict = predict,
    .usage = {"kernel ridge regression and classification",
              "mpirun -np 2 mercer krr train.csv --model m.h5 --test test.csv --out p.csv",
              TAKES_SUPERVISED,
              .options = {own_options, tuning_options, fold_options, linear_options}},
    .targets = TARGET_NUMBERS, .resumable = true, .chooses = chooses,
    .pilot_problem = pilot_problem, .check = check_linear_options, .check_data = check_data,
    .has_free_constant = has_intercept, .known_shift = known_shift, .plot = krr_plot);
