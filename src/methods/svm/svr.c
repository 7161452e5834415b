/* Support vector regression: min |f|^2 / 2 + cost sum w max(|y - f(x) - b| - epsilon, 0). */
#include "methods/plot.h"
#include "methods/svm/svm.h"
#include "select/selection.h"

#include <math.h>

static const struct option own_options[] = {
    {"epsilon", OPTION_TUNABLE, "V", "0.1", GROUP_METHOD,
     .help = "errors up to this size are free; --optimize moves it unless it is given"},
    {0}};

/* The tube matters less than the cost and the kernel, so it is tuned after them. */
static void add_epsilon(struct learner *learner, const options *opts, struct svm_task *task,
                        double spread) {
    struct learner_parameter *added =
        learner_add(learner, opts, "epsilon", &task->epsilon, spread / 10);
    added->fixed = option_given(opts, "epsilon");
    added->late = true;
    added->tunable.lower = fmin(task->epsilon, spread / 10) / 1000;
    added->tunable.upper = fmax(task->epsilon, 2 * spread);
    added->tunable.at_lower = "the target has next to no noise, so --epsilon 0 would do";
    added->tunable.at_upper =
        "the tube holds almost every row; try another kernel, or other features";
}

static bool fit_svr(struct fit *fit) {
    const options *opts = fit->opts;
    struct svm_task task = svm_task_from(fit);
    struct learner learner = svm_learner(&task);
    struct scales scales;
    if (!fit_scales(fit, &scales))
        return false;
    svm_add_cost(&learner, opts, &task, scales.target / scales.kernel);
    add_epsilon(&learner, opts, &task, scales.target);
    /* The tolerance is in the target's units, so it follows their scale too. */
    task.searching_tolerance = learner_start(opts, "tolerance", 1e-3 * scales.target);
    if (task.searching_tolerance < task.settings.tolerance) {
        task.settings.tolerance = task.searching_tolerance;
        note(fit->ctx, "tolerance: %s, as the target varies little",
             model_record(fit->model, "tolerance", &task.settings.tolerance, 1));
    }
    if (!svm_fit(fit, &task, &learner))
        return false;
    note(fit->ctx, "epsilon: %s", model_record(fit->model, "epsilon", &task.epsilon, 1));
    return true;
}

DEFINE_METHOD(svr, fit_svr, svm_forecast, .kind.describe = svm_describe_regression,
              .usage = {"support vector regression",
                        "mercer svr train.csv --cost 10 --epsilon 0.05 --test test.csv --out p.csv",
                        TAKES_SUPERVISED,
                        .options = {svm_options, svm_tolerance_options, own_options, tuning_options,
                                    fold_options}},
              .targets = TARGET_NUMBER, .resumable = true, .penalty = "--cost",
              .stronger = "smaller", .plot = plot_predictions);
