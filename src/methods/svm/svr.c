/* Support vector regression: min |f|^2 / 2 + cost sum w max(|y - f(x) - b| - epsilon, 0). */
#include "core/text/text.h"
#include "methods/pictures/plot.h"
#include "methods/summary/chosen.h"
#include "methods/svm/svm.h"
#include "select/scales.h"

#include <math.h>

static const struct option own_options[] = {
    {"epsilon", OPTION_TUNABLE, "V", "", GROUP_METHOD,
     .help = "errors up to this size are free; left out, it is set from the data, and --optimize "
             "moves it"},
    {"tolerance", OPTION_POSITIVE, "V", "", GROUP_RUNNING,
     .help = "the largest violation of optimality, as LIBSVM's -e; left out, it follows the "
             "target's scale"},
    {0}};

/* The tube's half-width is this share of the pilot's residuals on its own rows. Those vanish where
 * it interpolates, so the least width is a share of its held-out errors. */
static const double tube_share = 0.5;
static const double least_tube_share = 0.02;

/* The most tolerance under --optimize, as a share of the target's spread. */
static const double tuning_tolerance = 1e-5;

/* The same without a search. A change of units moves predictions by about the tolerance. */
static const double piloted_tolerance = 3e-4;

static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct pilot_problem problem = learner_pilot_problem(opts, "cost");
    problem.least_lambda = 1e-6;
    if (!option_given(opts, "epsilon"))
        problem.needs_estimate = true;
    if (written_value_stays(opts, "cost")) {
        problem.written = LAMBDA_TIMES_ERROR;
        problem.lambda = 1 / option_number(opts, "cost");
    }
    return problem;
}

static double suggest_epsilon(const struct pilot_estimate *pilot) {
    return pilot->error * fmax(tube_share * pilot->slack, least_tube_share);
}

/* The tube matters less than the cost and the kernel, so it is tuned after them. */
static void add_epsilon(struct learner *learner, const struct fit *fit, struct svm_task *task,
                        double spread) {
    struct learner_parameter *added =
        learner_add(learner, fit->opts, "epsilon", &task->epsilon, suggest_epsilon(&fit->pilot));
    added->fixed = option_given(fit->opts, "epsilon");
    added->late = true;
    added->tunable.lower = task->epsilon / 1000;
    added->tunable.upper = fmax(task->epsilon, 2 * spread);
    added->tunable.at_lower = "the target has next to no noise, so --epsilon 0 would do";
    added->tunable.at_upper =
        "the tube holds almost every row; try another kernel, or other features";
}

/* A violation is in the target's units, and so is the cost. The fit varies about as much as the
 * target does, unless a small cost holds it back. */
static double usual_tolerance(double cost, double spread) {
    return SVM_TOLERANCE * fmax(fmin(spread, cost), spread / 1000);
}

/* A cap for fits whose parameters come from the pilot. Where the target has little noise, the usual
 * tolerance would be most of the error, and would steer a search differently in each unit. */
static double most_tolerance(const struct fit *fit, double spread) {
    if (!pilot_problem(fit->opts, &fit->model->kernel).needs_estimate)
        return INFINITY;
    double most = SVM_TOLERANCE_OF_ERROR * fit->pilot.error;
    double share = option_given(fit->opts, "optimize") ? tuning_tolerance : piloted_tolerance;
    return round_to_six_digits(fmin(most, share * spread));
}

static void choose_tolerance(const struct fit *fit, struct svm_task *task, double spread) {
    double most = most_tolerance(fit, spread);
    task->settings.tolerance = fmin(usual_tolerance(task->cost, spread), most);
    task->searching_tolerance = fmin(SVM_TOLERANCE * spread, most);
    model_record(fit->model, "tolerance", &task->settings.tolerance, 1);
}

static bool fit_svr(struct fit *fit) {
    const options *opts = fit->opts;
    const struct dataset *rows = nesting_rows(fit->nesting, fit->rows);
    double spread = scales_spread(fit->ctx, rows->layout.count, rows->targets);
    struct svm_task task = svm_task_from(fit);
    struct learner learner = svm_learner(&task);
    learner.loss_unit = spread;
    svm_add_cost(&learner, opts, &task, svm_regression_cost(fit));
    add_epsilon(&learner, fit, &task, spread);
    if (!option_given(opts, "tolerance"))
        choose_tolerance(fit, &task, spread);
    if (!svm_fit(fit, &task, &learner))
        return false;
    fit_record(fit, "epsilon", "epsilon", &task.epsilon, 1);
    if (!option_given(opts, "epsilon"))
        chosen_numbers(fit, "epsilon", &task.epsilon, 1);
    bool usual = task.settings.tolerance == usual_tolerance(task.cost, spread);
    if (!option_given(opts, "tolerance") && !usual)
        chosen_numbers(fit, "tolerance", &task.settings.tolerance, 1);
    return true;
}

DEFINE_METHOD(svr, fit_svr, svm_forecast, .kind.describe = svm_describe_regression,
              .usage = {"support vector regression",
                        "mercer svr train.csv --test test.csv --out p.csv", TAKES_SUPERVISED,
                        .options = {svm_options, own_options, tuning_options, fold_options}},
              .targets = TARGET_NUMBER, .pilot_problem = pilot_problem, .resumable = true,
              .has_free_constant = always_has_free_constant, .penalty = "--cost",
              .stronger = "smaller", .plot = plot_predictions);
