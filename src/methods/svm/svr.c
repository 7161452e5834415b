/* Support vector regression: min |f|^2 / 2 + cost sum w max(|y - f(x) - b| - epsilon, 0). */
#include "methods/centering.h"
#include "methods/plot.h"
#include "methods/svm/svm.h"
#include "select/selection.h"

#include <math.h>

static const struct option own_options[] = {
    {"epsilon", OPTION_TUNABLE, "V", "0.1", GROUP_METHOD,
     .help = "errors up to this size are free; --optimize moves it unless it is given"},
    {"tolerance", OPTION_POSITIVE, "V", "", GROUP_RUNNING,
     .help = "the largest violation of optimality, as LIBSVM's -e; left out, it follows the "
             "target's scale"},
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

/* A violation is in the target's units, and so is the cost. The fit varies about as much as the
 * target does, unless a small cost holds it back. */
static void choose_tolerance(struct fit *fit, struct svm_task *task) {
    const struct dataset *rows = nesting_rows(fit->nesting, fit->rows);
    double spread = scales_spread(fit->ctx, rows->layout.count, rows->targets);
    double variation = fmax(fmin(spread, task->cost), spread / 1000);
    task->settings.tolerance = SVM_TOLERANCE * variation;
    task->searching_tolerance = SVM_TOLERANCE * spread;
    model_record(fit->model, "tolerance", &task->settings.tolerance, 1);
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
    if (!option_given(opts, "tolerance"))
        choose_tolerance(fit, &task);
    if (!svm_fit(fit, &task, &learner))
        return false;
    note(fit->ctx, "epsilon: %s", model_record(fit->model, "epsilon", &task.epsilon, 1));
    return true;
}

DEFINE_METHOD(svr, fit_svr, svm_forecast, .kind.describe = svm_describe_regression,
              .usage = {"support vector regression",
                        "mercer svr train.csv --cost 10 --epsilon 0.05 --test test.csv --out p.csv",
                        TAKES_SUPERVISED,
                        .options = {svm_options, own_options, tuning_options, fold_options}},
              .targets = TARGET_NUMBER, .resumable = true,
              .has_free_constant = always_has_free_constant, .penalty = "--cost",
              .stronger = "smaller", .plot = plot_predictions);
