#include "select/learner.h"

#include "core/report.h"
#include "core/text/text.h"
#include "select/refit/ladder.h"
#include "select/refit/optimize.h"

#include <math.h>

enum { GUESSED_RUNGS = 7 };

const struct option learner_lambda_options[] = {
    {"lambda", OPTION_POSITIVE_LAMBDAS, "V|V,V,...|auto", "", GROUP_METHOD,
     .help = "the weight of the squared RKHS norm; left out, it is set from the data; a list or "
             "'auto' chooses by refitting folds"},
    {0}};

/* The pilot's lambda does not translate to the caller's own loss, so there it is 'auto' unless it
 * is written. */
static bool chooses_lambda(const options *opts) {
    const struct option_value *lambdas = option_value(opts, "lambda");
    if (lambdas->given)
        return lambdas->count != 1;
    return opts->loss != NULL;
}

bool learner_searches(const options *opts) {
    return selection_from(opts).tunes || chooses_lambda(opts);
}

struct pilot_problem learner_pilot_problem(const options *opts, const char *penalty) {
    int64_t numbers = option_value(opts, penalty)->count;
    return (struct pilot_problem){
        .intercept = true, .has_penalty = numbers == 1, .needs_estimate = numbers == 0};
}

struct learner_parameter *learner_add(struct learner *learner, const options *opts,
                                      const char *option, double *value, double suggested) {
    const struct option_value *written = option_value(opts, option);
    if (written->count > 0)
        *value = written->numbers[0];
    else
        *value = round_to_six_digits(suggested);
    if (suggested == 0)
        suggested = *value;
    struct learner_parameter *added = &learner->parameters[learner->count++];
    *added = (struct learner_parameter){.tunable = {.value = value,
                                                    .name = written->option->name,
                                                    .lower = fmin(*value, suggested) / SEARCH_RANGE,
                                                    .upper = fmax(*value, suggested) * SEARCH_RANGE,
                                                    .length = -1,
                                                    .slot = SLOT_COUNT},
                                        .fixed = written->fixed || *value == 0,
                                        .suggested = written->count == 0};
    return added;
}

struct learner_parameter *learner_add_lambda(struct learner *learner, const options *opts,
                                             double *lambda, double suggested) {
    struct learner_parameter *added = learner_add(learner, opts, "lambda", lambda, suggested);
    const struct option_value *list = option_value(opts, "lambda");
    struct tunable *p = &added->tunable;
    if (chooses_lambda(opts))
        learner->lambdas = list;
    p->at_lower = "the rows are fitted almost exactly, as if they had no noise";
    p->at_upper = "the fit is almost a constant; try another kernel, or other features";
    if (list->count < 2)
        return added;
    p->lower = list->numbers[0];
    p->upper = list->numbers[0];
    for (int64_t k = 1; k < list->count; k++) {
        p->lower = fmin(p->lower, list->numbers[k]);
        p->upper = fmax(p->upper, list->numbers[k]);
    }
    p->at_lower = "that is the end of its list, and one beyond it may do better";
    p->at_upper = p->at_lower;
    return added;
}

int64_t learner_tuning_fits(const struct selection *selection) {
    return selection->folds ? selection->folds : TRIAL_FOLDS;
}

/* Tuning on a subset is for saving time, so it brings no cross-validation of all rows unasked. */
int64_t learner_validation_fits(const struct selection *selection) {
    bool wanted =
        selection->has_folds || selection->writes || (selection->tunes && !selection->tune_rows);
    if (!wanted)
        return 0;
    return learner_tuning_fits(selection);
}

int64_t learner_lambda_fits(const options *opts) {
    const struct option_value *list = option_value(opts, "lambda");
    struct selection selection = selection_from(opts);
    if (!chooses_lambda(opts))
        return 0;
    int64_t values = list->count ? list->count : GUESSED_RUNGS;
    return values * learner_tuning_fits(&selection);
}

double learner_bytes(const options *opts, int64_t rows, int64_t width, int64_t warm_columns) {
    struct selection selection = selection_from(opts);
    int64_t folds = learner_tuning_fits(&selection);
    if (!learner_searches(opts) && learner_validation_fits(&selection) == 0)
        return 0;
    int64_t columns = width;
    if (folds <= TRIAL_WARM_FOLDS)
        columns += folds * warm_columns;
    return (double)rows * sizeof(double) * (double)columns;
}

/* Records the method's own loss, if it has one, and returns its part of the summary. */
static const char *record_own_loss(model *m, const struct refit_trial *t,
                                   const struct trial_errors *errors) {
    const struct learner_loss *loss = &t->learner->loss;
    if (!loss->of_row)
        return "";
    const char *values = model_record(m, loss->key, errors->loss, t->rows->target_count);
    const char *text = pool_format(t->pool, ", %s %s", loss->name, values);
    return text ? text : "";
}

static void report_errors(model *m, const struct refit_trial *t, const struct trial_errors *errors,
                          const char *remark) {
    int64_t targets = t->rows->target_count;
    const char *own = record_own_loss(m, t, errors);
    long long folds = t->folds.count;
    report_integer(m->ctx, "folds", folds);
    if (t->class_count > 0) {
        double accuracy = 1 - errors->wrong;
        model_record(m, "cv_accuracy", &accuracy, 1);
        note(m->ctx, "cross-validation in %lld folds%s: accuracy %.2f%%%s%s", folds,
             folds_remark(&t->folds), 100 * accuracy, own, remark);
    } else {
        const char *rmse = model_record(m, "cv_rmse", errors->rmse, targets);
        note(m->ctx, "cross-validation in %lld folds%s: RMSE %s, MAE %s%s%s", folds,
             folds_remark(&t->folds), rmse, model_record(m, "cv_mae", errors->mae, targets), own,
             remark);
    }
}

static bool choose_lambda(const model *m, const struct selection *selection,
                          const struct dataset *rows, const struct learner *learner) {
    struct pool pool = {.ctx = m->ctx};
    struct refit_trial trial;
    struct trial_errors errors;
    bool ok =
        trial_create(&pool, selection, learner, rows, m, &trial) && ladder_choose(&trial, &errors);
    pool_release(&pool);
    return ok;
}

/* A round of nesting chooses on the rows that it may see, and predicts its own folds. */
static bool run_round(struct pool *pool, model *m, const struct selection *selection,
                      const struct nesting *nesting, const struct dataset *rows,
                      const struct learner *learner) {
    struct refit_trial all;
    if (learner->lambdas && !choose_lambda(m, selection, nesting->seen, learner))
        return false;
    if (!trial_create(pool, selection, learner, rows, m, &all))
        return false;
    trial_forget(&all);
    return trial_predict_round(&all, nesting) &&
           nesting_exchange(nesting, rows, learner->width, all.outputs);
}

bool learner_select(struct pool *pool, model *m, const struct selection *selection,
                    const struct nesting *nesting, const struct dataset *rows,
                    const struct learner *learner, const double **outputs) {
    bool chooses = learner->lambdas != NULL;
    bool validates = learner_validation_fits(selection) > 0;
    if (selection->tunes && !optimize_learner(m, selection, nesting_rows(nesting, rows), learner))
        return false;
    if (nesting->seen)
        return run_round(pool, m, selection, nesting, rows, learner);
    if (!chooses && !validates)
        return true;
    struct refit_trial all;
    struct trial_errors errors;
    if (!trial_create(pool, selection, learner, rows, m, &all))
        return false;
    if (chooses && !ladder_choose(&all, &errors))
        return false;
    if (nesting_is_done(nesting)) {
        if (!nesting_exchange(nesting, rows, learner->width, all.outputs) ||
            !trial_score(&all, &errors))
            return false;
    } else if (validates && !trial_measure(&all, false, &errors)) {
        return false;
    }
    bool chosen = chooses || selection->tunes || learner->piloted;
    report_errors(m, &all, &errors, nesting_remark(nesting, chosen));
    *outputs = validates ? all.outputs : NULL;
    trial_forget(&all);
    return agree(m->ctx);
}
