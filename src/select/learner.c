#include "select/learner.h"

#include "core/collective.h"
#include "core/report.h"
#include "select/tuning.h"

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

int64_t learner_tuning_fits(const struct selection *selection) {
    return selection->folds ? selection->folds : DEFAULT_FOLDS;
}

/* Tuning on a subset is for saving time, so it brings no cross-validation of all rows unasked. */
int64_t learner_validation_fits(const struct selection *selection) {
    bool wanted =
        selection->has_folds || selection->writes || (selection->tunes && !selection->tune_rows);
    return wanted ? learner_tuning_fits(selection) : 0;
}

/* A learner on some rows and their folds. */
struct trial_rows {
    const struct learner *learner;
    const struct dataset *rows;
    int64_t class_count;
    struct folds folds;
    double *outputs;
};

static bool prepare(struct pool *pool, const struct selection *selection, struct trial_rows *t) {
    t->outputs = NEW(pool, 2 * t->rows->layout.count, double);
    return agree(pool->ctx) &&
           folds_create(pool, selection, t->rows, t->class_count,
                        max64(2, min64(DEFAULT_FOLDS, t->rows->layout.total)), &t->folds);
}

static bool measure(const struct trial_rows *t, struct errors *errors) {
    const struct dataset *rows = t->rows;
    const double *outputs = t->outputs;
    int64_t count = rows->layout.count;
    if (!cross_validate("cross-validating", rows, &t->folds, t->folds.count, t->learner->predict,
                        t->learner->state, t->outputs))
        return false;
    double sums[5] = {0};
    for (int64_t i = 0; i < count; i++) {
        double weight = rows->weights ? rows->weights[i] : 1;
        double error = outputs[i] - rows->targets[i];
        double margin = outputs[i + count] * (t->class_count == 2 ? 2 * rows->targets[i] - 1 : 1);
        double terms[] = {error * error, fabs(error), error != 0,
                          fmin(fmax((1 - margin) / 2, 0), 1), 1};
        for (int64_t k = 0; k < COUNT_OF(terms); k++)
            sums[k] += weight * terms[k];
    }
    sum_across(rows->pool.ctx, sums, COUNT_OF(sums));
    *errors =
        (struct errors){sums[0] / sums[4], sums[1] / sums[4], sums[2] / sums[4], sums[3] / sums[4]};
    return true;
}

struct refitting {
    struct tuning tuning;
    struct trial_rows trial;
    double *best; /* the parameters with the least error, then the least guide */
    double error, guide;
};

static bool evaluate(void *state, double *value, double *gradient) {
    (void)gradient;
    struct refitting *r = state;
    struct errors errors;
    if (!measure(&r->trial, &errors))
        return false;
    bool classes = r->trial.class_count > 0;
    /* In single precision, so that the order of the sums decides nothing. */
    double error = classes ? (float)errors.wrong : (float)log(errors.squared + 1e-300) / 2;
    *value = error + (classes ? margin_weight * (float)errors.ramp : 0);
    if (error < r->error || (error == r->error && *value < r->guide)) {
        r->error = error;
        r->guide = *value;
        for (int64_t k = 0; k < r->tuning.count; k++)
            r->best[k] = *r->tuning.parameters[k].value;
    }
    return true;
}

static bool run_search(struct refitting *r) {
    struct tuning *tuning = &r->tuning;
    context *ctx = tuning->pool.ctx;
    const struct learner *learner = r->trial.learner;
    if (learner->parameter)
        tuning_add(tuning, learner->name, learner->parameter);
    tuning_add_kernel(tuning);
    r->best = NEW(&tuning->pool, tuning->count, double);
    if (!agree(ctx))
        return false;
    if (tuning->count == 0)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--tune has nothing to move, as %s is fixed() and the kernel has no free "
                    "parameter; free one, or leave --tune out",
                    learner->name);
    struct search search = {.kind = SEARCH_ROUGH,
                            .objective = evaluate,
                            .state = r,
                            .tolerance = least_gain,
                            .resolution = least_step,
                            .kept = {{&r->error, 1}, {&r->guide, 1}, {r->best, tuning->count}}};
    struct search_result result;
    if (!tuning_search(tuning, search, STEPS_PER_PARAMETER * (tuning->count + 1), &result))
        return false;
    for (int64_t k = 0; k < tuning->count; k++)
        *tuning->parameters[k].value = r->best[k];
    kernel_refresh(&tuning->m->kernel);
    note(ctx, "tuning: %lld evaluations on %lld rows in %lld folds%s",
         (long long)result.evaluations, (long long)r->trial.rows->layout.total,
         (long long)r->trial.folds.count, result.exhausted ? "; --tune-steps allows more" : "");
    return true;
}

static bool tune(model *m, const struct selection *selection, struct trial_rows all) {
    struct dataset sample = {0};
    struct refitting r = {.trial = all, .error = INFINITY};
    r.trial.rows = selection_sample(all.rows, selection_rows(selection, all.rows->layout.total),
                                    "tune-rows", &sample);
    bool ok = r.trial.rows && tuning_create(m, selection, &r.tuning) &&
              prepare(&r.tuning.pool, selection, &r.trial) && run_search(&r);
    dataset_release(&sample);
    pool_release(&r.tuning.pool);
    return ok;
}

static void report_errors(model *m, int64_t folds, const struct errors *errors) {
    double accuracy = 1 - errors->wrong;
    double rmse = sqrt(errors->squared);
    report_integer(m->ctx, "folds", folds);
    if (m->schema.class_count > 0) {
        model_record(m, "cv_accuracy", &accuracy, 1);
        note(m->ctx, "cross-validation in %lld folds: accuracy %.2f%%", (long long)folds,
             100 * accuracy);
    } else {
        const char *text = model_record(m, "cv_rmse", &rmse, 1);
        note(m->ctx, "cross-validation in %lld folds: RMSE %s, MAE %s", (long long)folds, text,
             model_record(m, "cv_mae", &errors->absolute, 1));
    }
}

bool learner_select(struct pool *pool, model *m, const struct selection *selection,
                    const struct dataset *rows, const struct learner *learner,
                    const double **outputs) {
    struct trial_rows all = {learner, rows, .class_count = m->schema.class_count};
    struct errors errors;
    if (selection->tunes && !tune(m, selection, all))
        return false;
    if (learner_validation_fits(selection) == 0)
        return true;
    if (!prepare(pool, selection, &all) || !measure(&all, &errors))
        return false;
    report_errors(m, all.folds.count, &errors);
    *outputs = all.outputs;
    return true;
}
