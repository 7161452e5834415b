#include "select/refit/trial.h"

#include "core/collective.h"

#include <math.h>

/* A count of errors is flat almost everywhere, so the search also sees this much of a bounded loss
 * of the margins. */
static const double margin_weight = 0.25;

/* In the logarithm of a loss: far less than a search pursues, and more than a solver leaves. */
static const double error_step = 0x1p-17;

static int64_t warm_size(const struct refit_trial *t) {
    return t->learner->warm_columns * (t->rows->layout.count + 1);
}

bool trial_create(struct pool *pool, const struct selection *selection,
                  const struct learner *learner, const struct dataset *rows, const model *m,
                  struct refit_trial *t) {
    int64_t class_count = m->schema.class_count;
    *t = (struct refit_trial){.pool = pool,
                              .learner = learner,
                              .rows = rows,
                              .kernel = &m->kernel,
                              .class_count = class_count,
                              .outputs = NEW(pool, learner->width * rows->layout.count, double)};
    if (!agree(pool->ctx) ||
        !folds_create(pool, selection, rows, class_count, TRIAL_FOLDS, &t->folds))
        return false;
    if (learner->warm_columns > 0 && t->folds.count <= TRIAL_WARM_FOLDS)
        t->warm = NEW(pool, t->folds.count * warm_size(t), double);
    return agree(pool->ctx);
}

void trial_forget(struct refit_trial *t) {
    pool_free(t->pool, t->warm);
    t->warm = NULL;
}

struct measurement {
    const struct refit_trial *trial;
    bool searching;
    const struct nesting *nesting; /* whose round's folds alone are wanted; or NULL */
    struct fold_rounds rounds;
};

static bool predict_next(void *state, const struct dataset *rows, const bool *held_out,
                         double *outputs) {
    const struct measurement *job = state;
    const struct refit_trial *t = job->trial;
    if (job->nesting && !nesting_round_has(job->nesting, job->rounds.fold))
        return true;
    struct learner_fold fold = {.rows = rows, .held_out = held_out, .searching = job->searching};
    if (t->warm)
        fold.warm = t->warm + job->rounds.fold * warm_size(t);
    return t->learner->predict(t->learner->state, &fold, outputs);
}

static bool predict_folds(const struct refit_trial *t, bool searching,
                          const struct nesting *nesting) {
    const struct learner *learner = t->learner;
    struct stage_key key =
        saved_key("folds", searching ? "of a candidate" : "of the choice", t->rows->layout.total);
    for (int64_t k = 0; k < learner->count; k++)
        saved_key_add(&key, *learner->parameters[k].tunable.value);
    saved_key_add_kernel(&key, t->kernel);
    struct measurement job = {.trial = t,
                              .searching = searching,
                              .nesting = nesting,
                              .rounds = {.what = "cross-validating",
                                         .rows = t->rows,
                                         .folds = &t->folds,
                                         .count = t->folds.count,
                                         .predict = predict_next,
                                         .state = &job,
                                         .outputs = t->outputs,
                                         .width = learner->width,
                                         .key = &key}};
    if (learner->bind && !learner->bind(learner->state, t->rows))
        return false;
    return cross_validate(&job.rounds);
}

/* What is averaged over the held-out rows. The ramp is a loss of the margin, between 0 and 1. */
enum term_of_row { SQUARED, ABSOLUTE, WRONG, RAMP, LOSS, WEIGHT, TERM_COUNT };

static void find_terms(const struct refit_trial *t, int64_t row, int64_t target, double *terms) {
    const struct learner *learner = t->learner;
    int64_t count = t->rows->layout.count;
    double y = t->rows->targets[row + target * count];
    double error = t->outputs[row + target * count] - y;
    double margin = t->outputs[row + (learner->width - 1) * count];
    if (t->class_count == 2)
        margin *= 2 * y - 1;
    terms[SQUARED] = error * error;
    terms[ABSOLUTE] = fabs(error);
    terms[WRONG] = error != 0;
    terms[RAMP] = fmin(fmax((1 - margin) / 2, 0), 1);
    terms[LOSS] = 0;
    if (learner->loss.of_row)
        terms[LOSS] = learner->loss.of_row(learner->state, t->rows, t->outputs, row, target);
    terms[WEIGHT] = 1;
}

/* By weight. They are NaN if no row has the target. */
static void average(const struct refit_trial *t, int64_t target, double *means) {
    const struct dataset *rows = t->rows;
    double sums[TERM_COUNT] = {0};
    for (int64_t i = 0; i < rows->layout.count; i++) {
        if (isnan(rows->targets[i + target * rows->layout.count]))
            continue;
        double terms[TERM_COUNT];
        find_terms(t, i, target, terms);
        double weight = rows->weights ? rows->weights[i] : 1;
        for (int k = 0; k < TERM_COUNT; k++)
            sums[k] += weight * terms[k];
    }
    sum_across(t->pool->ctx, sums, TERM_COUNT);
    broadcast(t->pool->ctx, sums, sizeof sums, 0);
    for (int k = 0; k < TERM_COUNT; k++)
        means[k] = sums[k] / sums[WEIGHT];
}

static double deciding_error(const struct refit_trial *t, const double *means) {
    const struct learner_loss *loss = &t->learner->loss;
    if (loss->of_row && loss->may_be_negative)
        return asinh(means[LOSS]);
    if (loss->of_row)
        return log(means[LOSS] + 1e-300);
    if (t->class_count > 0)
        return means[WRONG];
    return log(means[SQUARED] + 1e-300) / 2;
}

/* Rounded, so that the order of the sums decides nothing. A search from the pilot's start must also
 * take one path in any unit of the target, and BOBYQA's path turns on the last bit of its values.
 */
static double round_error(const struct learner *learner, double error) {
    if (!learner->parameters[0].suggested || learner->loss_unit == 0)
        return (float)error;
    return error_step * round((error - log(learner->loss_unit)) / error_step);
}

bool trial_measure(const struct refit_trial *t, bool searching, struct trial_errors *errors) {
    return predict_folds(t, searching, NULL) && trial_score(t, errors);
}

bool trial_predict_round(const struct refit_trial *t, const struct nesting *nesting) {
    return predict_folds(t, false, nesting);
}

bool trial_score(const struct refit_trial *t, struct trial_errors *errors) {
    const struct learner *learner = t->learner;
    int64_t targets = t->rows->target_count;
    *errors = (struct trial_errors){0};
    pool_allocate_each(t->pool, targets,
                       (double **[]){&errors->rmse, &errors->mae, &errors->loss, NULL});
    if (!agree(t->pool->ctx))
        return false;
    double ramp = 0;
    for (int64_t target = 0; target < targets; target++) {
        double means[TERM_COUNT];
        average(t, target, means);
        errors->rmse[target] = sqrt(means[SQUARED]);
        errors->mae[target] = means[ABSOLUTE];
        errors->loss[target] = means[LOSS];
        errors->wrong = means[WRONG];
        ramp = means[RAMP];
        if (!isnan(means[WRONG])) /* a sample may miss every value of a rare target */
            errors->error += deciding_error(t, means) / (double)targets;
    }
    errors->error = round_error(learner, errors->error);
    errors->surrogate = errors->error;
    if (t->class_count > 0 && !learner->loss.of_row)
        errors->surrogate += margin_weight * (float)ramp;
    return true;
}
