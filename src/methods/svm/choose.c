/* The fit of svc and svr: tuning and cross-validation, and then training on all rows. */
#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "core/text.h"
#include "methods/svm/svm.h"
#include "select/folds.h"
#include "select/search.h"

#include <math.h>

enum { DEFAULT_FOLDS = 5, STEPS_PER_PARAMETER = 20 };

/* A count of errors is flat almost everywhere, so the search also sees this much of a bounded loss
 * of the margins. */
static const double margin_weight = 0.25;

/* Tuning ends at these: a relative gain in the error, and a step in a parameter's logarithm. */
static const double least_gain = 1e-4;
static const double least_step = 0.05;

/* Means over the held-out rows, by weight. */
struct errors {
    double squared, absolute, wrong, ramp;
};

static bool vote_held_out(struct pool *pool, const struct svm_task *task,
                          const struct svm_machine *machine, const bool *held_out,
                          double *outputs) {
    const struct dataset *rows = task->rows;
    int64_t all = rows->layout.count;
    int64_t *chosen = NEW(pool, all, int64_t);
    double *truth = NEW(pool, all, double);
    double *winners = NEW(pool, all, double);
    double *margins = NEW(pool, all, double);
    if (!agree(task->ctx))
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < all; i++)
        if (held_out[i]) {
            chosen[count] = i;
            truth[count++] = rows->targets[i];
        }
    struct svm_voters voters;
    struct points points;
    struct layout layout;
    if (points_pick(pool, &rows->points, count, chosen, &points))
        svm_voters_create(pool, task->kernel, &rows->points, rows->targets, task->class_count,
                          machine->coefficients, machine->offsets, &voters);
    if (!layout_from_count(pool, count, &layout) ||
        !svm_vote(&voters, &layout, &points, winners, truth, margins))
        return false;
    for (int64_t k = 0; k < count; k++) {
        outputs[chosen[k]] = winners[k];
        outputs[chosen[k] + all] = margins[k];
    }
    return true;
}

static bool predict_fold(const struct svm_task *task, const struct folds *folds, int64_t fold,
                         double *outputs) {
    struct pool pool = {.ctx = task->ctx};
    int64_t count = task->rows->layout.count;
    bool *held_out = NEW(&pool, count, bool);
    for (int64_t i = 0; held_out && i < count; i++)
        held_out[i] = folds->of_row[i] == fold;
    struct svm_machine machine;
    bool ok = agree(task->ctx) && svm_train(&pool, task, held_out, &machine) &&
              (machine.count == 1 || vote_held_out(&pool, task, &machine, held_out, outputs));
    for (int64_t i = 0; ok && machine.count == 1 && i < count; i++)
        if (held_out[i])
            outputs[i] = machine.fitted[i];
    pool_release(&pool);
    return ok;
}

/* `outputs` has two columns: the prediction, then the decision or, past two classes, the margin. */
static bool cross_validate(const struct svm_task *task, const struct folds *folds, double *outputs,
                           struct errors *errors) {
    const struct dataset *rows = task->rows;
    int64_t count = rows->layout.count;
    for (int64_t fold = 0; fold < folds->count; fold++)
        if (!progress_step(task->ctx, "cross-validating", (double)fold / (double)folds->count) ||
            !predict_fold(task, folds, fold, outputs))
            return false;
    if (task->class_count == 2)
        svm_decide(count, outputs);
    double sums[5] = {0};
    for (int64_t i = 0; i < count; i++) {
        double weight = rows->weights ? rows->weights[i] : 1;
        double error = outputs[i] - rows->targets[i];
        double margin =
            outputs[i + count] * (task->class_count == 2 ? 2 * rows->targets[i] - 1 : 1);
        double terms[] = {error * error, fabs(error), error != 0,
                          fmin(fmax((1 - margin) / 2, 0), 1), 1};
        for (int64_t k = 0; k < COUNT_OF(terms); k++)
            sums[k] += weight * terms[k];
    }
    sum_across(task->ctx, sums, COUNT_OF(sums));
    *errors =
        (struct errors){sums[0] / sums[4], sums[1] / sums[4], sums[2] / sums[4], sums[3] / sums[4]};
    return true;
}

struct svm_tuning {
    struct svm_task task;
    struct kernel *kernel;
    struct folds folds;
    double *outputs;
    int64_t count;
    double **parameters;
    double *best; /* the parameters with the least error, then the least guide */
    double error, guide;
};

static bool evaluate(void *state, double *value, double *gradient) {
    (void)gradient;
    struct svm_tuning *tuning = state;
    struct errors errors;
    kernel_refresh(tuning->kernel);
    if (!cross_validate(&tuning->task, &tuning->folds, tuning->outputs, &errors))
        return false;
    bool classes = tuning->task.class_count > 0;
    /* In single precision, so that the order of the sums decides nothing. */
    double error = classes ? (float)errors.wrong : (float)log(errors.squared + 1e-300) / 2;
    *value = error + (classes ? margin_weight * (float)errors.ramp : 0);
    if (error < tuning->error || (error == tuning->error && *value < tuning->guide)) {
        tuning->error = error;
        tuning->guide = *value;
        for (int64_t k = 0; k < tuning->count; k++)
            tuning->best[k] = *tuning->parameters[k];
    }
    return true;
}

static bool run_search(struct fit *fit, struct svm_tuning *tuning) {
    const options *opts = fit->opts;
    if (!option_value(opts, "cost")->fixed)
        tuning->parameters[tuning->count++] = &tuning->task.cost;
    tuning->count += kernel_tunables(tuning->kernel, tuning->parameters + tuning->count);
    if (tuning->count == 0)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--tune has nothing to move, as the cost is fixed() and the kernel has no free "
                    "parameter; free one, or leave --tune out");
    struct search search = {
        .kind = SEARCH_ROUGH,
        .objective = evaluate,
        .state = tuning,
        .count = tuning->count,
        .parameters = tuning->parameters,
        .max_evaluations = option_given(opts, "tune-steps")
                               ? option_integer(opts, "tune-steps")
                               : STEPS_PER_PARAMETER * (tuning->count + 1),
        .tolerance = least_gain,
        .resolution = least_step,
        .replayable = true,
        .kept = {{&tuning->error, 1}, {&tuning->guide, 1}, {tuning->best, tuning->count}}};
    struct search_result result;
    if (!search_minimise(fit->ctx, &search, &result))
        return false;
    for (int64_t k = 0; k < tuning->count; k++)
        *tuning->parameters[k] = tuning->best[k];
    kernel_refresh(tuning->kernel);
    report_integer(fit->ctx, "evaluations", result.evaluations);
    note(fit->ctx, "tuning: %lld evaluations on %lld rows in %lld folds%s",
         (long long)result.evaluations, (long long)tuning->task.rows->layout.total,
         (long long)tuning->folds.count, result.exhausted ? "; --tune-steps allows more" : "");
    return true;
}

static bool tune(struct fit *fit, struct svm_task *task) {
    struct pool pool = {.ctx = fit->ctx};
    struct dataset sample = {0};
    struct svm_tuning tuning = {.task = *task, .kernel = &fit->model->kernel, .error = INFINITY};
    int64_t most = option_integer(fit->opts, "tune-rows");
    bool sampled = most > 0 && most < task->rows->layout.total;
    bool ok = !sampled || dataset_sample(task->rows, most, "tune-rows", &sample);
    const struct dataset *rows = tuning.task.rows = sampled ? &sample : task->rows;
    int64_t room = 1 + kernel_tunables(tuning.kernel, NULL);
    tuning.parameters = NEW(&pool, room, double *);
    tuning.best = NEW(&pool, room, double);
    tuning.outputs = NEW(&pool, 2 * rows->layout.count, double);
    ok = ok && agree(fit->ctx) &&
         folds_create(&pool, fit->opts, rows, task->class_count,
                      max64(2, min64(DEFAULT_FOLDS, rows->layout.total)), &tuning.folds) &&
         run_search(fit, &tuning);
    task->cost = tuning.task.cost;
    dataset_release(&sample);
    pool_release(&pool);
    return ok;
}

/* Tuning on a subset is for saving time, so it brings no cross-validation of all rows unasked. */
static bool validate(struct fit *fit, const struct svm_task *task) {
    const options *opts = fit->opts;
    const struct dataset *rows = task->rows;
    bool wanted = option_given(opts, "cv-out") ||
                  (option_given(opts, "tune") && !option_given(opts, "tune-rows"));
    struct folds folds;
    struct errors errors;
    if (!folds_create(&fit->pool, opts, rows, task->class_count,
                      wanted ? max64(2, min64(DEFAULT_FOLDS, rows->layout.total)) : 0, &folds))
        return false;
    if (folds.count == 0)
        return true;
    double *outputs = NEW(&fit->pool, 2 * rows->layout.count, double);
    if (!agree(fit->ctx) || !cross_validate(task, &folds, outputs, &errors))
        return false;
    fit->cross_validated = outputs;
    report_integer(fit->ctx, "folds", folds.count);
    double accuracy = 1 - errors.wrong;
    double rmse = sqrt(errors.squared);
    if (task->class_count > 0) {
        fit_record(fit, "cv_accuracy", &accuracy, 1);
        note(fit->ctx, "cross-validation in %lld folds: accuracy %.2f%%", (long long)folds.count,
             100 * accuracy);
    } else {
        const char *text = fit_record(fit, "cv_rmse", &rmse, 1);
        note(fit->ctx, "cross-validation in %lld folds: RMSE %s, MAE %s", (long long)folds.count,
             text, fit_record(fit, "cv_mae", &errors.absolute, 1));
    }
    return true;
}

static bool report_objectives(struct fit *fit, const struct svm_machine *machine) {
    double *objectives = NEW(&fit->pool, machine->count, double);
    double *gaps = NEW(&fit->pool, machine->count, double);
    if (!agree(fit->ctx))
        return false;
    double objective = 0;
    double gap = 0;
    for (int64_t p = 0; p < machine->count; p++) {
        objective += objectives[p] = machine->figures[p].objective;
        gap += gaps[p] = machine->figures[p].gap;
    }
    report_per_target(fit->ctx, "objective", objectives, machine->count);
    report_per_target(fit->ctx, "gap", gaps, machine->count);
    note(fit->ctx, "dual objective%s: %.9g, with a gap of %.2g",
         machine->count > 1 ? ", summed over the pairs of classes" : "", objective, gap);
    if (fit->model->layout.total == 0)
        warning(fit->ctx,
                "no row is a support vector, so the model is a constant; give a smaller %s",
                fit->model->schema.class_count ? "--tolerance" : "--epsilon and --tolerance");
    return true;
}

bool svm_fit(struct fit *fit, struct svm_task *task) {
    struct svm_machine machine;
    if ((option_given(fit->opts, "tune") && !tune(fit, task)) || !validate(fit, task) ||
        !svm_train(&fit->pool, task, NULL, &machine))
        return false;
    fit_record(fit, "cost", &task->cost, 1);
    note(fit->ctx, "cost: %s", show_number(task->cost).text);
    return svm_keep(fit, task, &machine) && report_objectives(fit, &machine);
}
