#include "select/learner.h"

#include "core/report.h"
#include "select/refit/ladder.h"
#include "select/refit/optimize.h"

#include <math.h>

enum { GUESSED_RUNGS = 7 };

/* A default within this factor of the data's scale is as good a start. */
static const double near_enough = 30;

const struct option learner_lambda_options[] = {
    {"lambda", OPTION_POSITIVE_LAMBDAS, "V|V,V,...|auto", "1", GROUP_METHOD,
     .help = "the weight of the squared RKHS norm; a list or 'auto' chooses by held-out loss"},
    {0}};

static bool asks_for_choice(const struct option_value *lambdas) {
    return lambdas && lambdas->given && lambdas->count != 1;
}

bool learner_searches(const options *opts) {
    return selection_from(opts).tunes || asks_for_choice(option_value(opts, "lambda"));
}

double learner_start(const options *opts, const char *option, double scale) {
    double value = option_number(opts, option);
    bool far = value > near_enough * scale || scale > near_enough * value;
    return far && selection_from(opts).tunes && !option_given(opts, option) ? scale : value;
}

struct learner_parameter *learner_add(struct learner *learner, const options *opts,
                                      const char *option, double *value, double scale) {
    const struct option_value *given = option_value(opts, option);
    *value = learner_start(opts, option, scale);
    struct learner_parameter *added = &learner->parameters[learner->count++];
    *added = (struct learner_parameter){.tunable = {.value = value,
                                                    .name = given->option->name,
                                                    .lower = fmin(*value, scale) / SEARCH_RANGE,
                                                    .upper = fmax(*value, scale) * SEARCH_RANGE,
                                                    .length = -1,
                                                    .slot = SLOT_COUNT},
                                        .fixed = given->fixed || *value == 0};
    return added;
}

void learner_add_lambda(struct learner *learner, const options *opts, double *lambda,
                        double scale) {
    struct learner_parameter *added = learner_add(learner, opts, "lambda", lambda, scale);
    const struct option_value *list = learner->lambdas = option_value(opts, "lambda");
    struct tunable *p = &added->tunable;
    learner->lambda_scale = scale;
    added->fixed = list->fixed;
    p->lower = scale * pow(10, -LADDER_DECADES_BELOW);
    p->upper = scale * pow(10, LADDER_DECADES_ABOVE);
    p->at_lower = "the rows are fitted almost exactly, as if they had no noise";
    p->at_upper = "the fit is almost a constant; try another kernel, or other features";
    if (list->count < 2)
        return;
    p->lower = p->upper = list->numbers[0];
    for (int64_t k = 1; k < list->count; k++) {
        p->lower = fmin(p->lower, list->numbers[k]);
        p->upper = fmax(p->upper, list->numbers[k]);
    }
    p->at_lower = p->at_upper = "that is the end of its list, and one beyond it may do better";
}

int64_t learner_tuning_fits(const struct selection *selection) {
    return selection->folds ? selection->folds : TRIAL_FOLDS;
}

/* Tuning on a subset is for saving time, so it brings no cross-validation of all rows unasked. */
int64_t learner_validation_fits(const struct selection *selection) {
    bool wanted =
        selection->has_folds || selection->writes || (selection->tunes && !selection->tune_rows);
    return wanted ? learner_tuning_fits(selection) : 0;
}

int64_t learner_lambda_fits(const options *opts) {
    const struct option_value *list = option_value(opts, "lambda");
    struct selection selection = selection_from(opts);
    if (!asks_for_choice(list))
        return 0;
    return (list->count ? list->count : GUESSED_RUNGS) * learner_tuning_fits(&selection);
}

double learner_bytes(const options *opts, int64_t rows, int64_t width, int64_t warm_columns) {
    struct selection selection = selection_from(opts);
    int64_t folds = learner_tuning_fits(&selection);
    if (!learner_searches(opts) && learner_validation_fits(&selection) == 0)
        return 0;
    return (double)rows * sizeof(double) *
           (double)(width + (folds <= TRIAL_WARM_FOLDS ? folds * warm_columns : 0));
}

static void report_errors(model *m, const struct refit_trial *t, const struct trial_errors *errors,
                          const char *remark) {
    const struct learner_loss *loss = &t->learner->loss;
    int64_t targets = t->rows->target_count;
    const char *own = loss->of_row ? pool_format(t->pool, ", %s %s", loss->name,
                                                 model_record(m, loss->key, errors->loss, targets))
                                   : NULL;
    long long folds = t->folds.count;
    report_integer(m->ctx, "folds", folds);
    if (t->class_count > 0) {
        double accuracy = 1 - errors->wrong;
        model_record(m, "cv_accuracy", &accuracy, 1);
        note(m->ctx, "cross-validation in %lld folds%s: accuracy %.2f%%%s%s", folds,
             folds_remark(&t->folds), 100 * accuracy, own ? own : "", remark);
    } else {
        const char *rmse = model_record(m, "cv_rmse", errors->rmse, targets);
        note(m->ctx, "cross-validation in %lld folds%s: RMSE %s, MAE %s%s%s", folds,
             folds_remark(&t->folds), rmse, model_record(m, "cv_mae", errors->mae, targets),
             own ? own : "", remark);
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
                      struct nesting *nesting, const struct dataset *rows,
                      const struct learner *learner) {
    struct refit_trial all;
    if ((asks_for_choice(learner->lambdas) &&
         !choose_lambda(m, selection, nesting->seen, learner)) ||
        !trial_create(pool, selection, learner, rows, m, &all))
        return false;
    trial_forget(&all);
    return trial_predict_round(&all, nesting) &&
           nesting_exchange(nesting, rows, learner->width, all.outputs);
}

bool learner_select(struct pool *pool, model *m, const struct selection *selection,
                    struct nesting *nesting, const struct dataset *rows,
                    const struct learner *learner, const double **outputs) {
    bool chooses = asks_for_choice(learner->lambdas);
    bool validates = learner_validation_fits(selection) > 0;
    if (selection->tunes && !optimize_learner(m, selection, nesting_rows(nesting, rows), learner))
        return false;
    if (nesting->seen)
        return run_round(pool, m, selection, nesting, rows, learner);
    if (!chooses && !validates)
        return true;
    struct refit_trial all;
    struct trial_errors errors;
    if (!trial_create(pool, selection, learner, rows, m, &all) ||
        (chooses && !ladder_choose(&all, &errors)))
        return false;
    if (nesting_is_done(nesting)) {
        if (!nesting_exchange(nesting, rows, learner->width, all.outputs) ||
            !trial_score(&all, &errors))
            return false;
    } else if (validates && !trial_measure(&all, false, &errors)) {
        return false;
    }
    report_errors(m, &all, &errors, nesting_remark(nesting, chooses || selection->tunes));
    *outputs = validates ? all.outputs : NULL;
    trial_forget(&all);
    return agree(m->ctx);
}
