/* Quantile regression: min sum w max(tau r, (tau - 1) r) + lambda |f|^2, with r = y - f(x) - b.
 * Divided by 2 lambda, it is a support vector regression with no tube and a lopsided box. */
#include "core/report.h"
#include "core/text/text.h"
#include "methods/pictures/plot.h"
#include "methods/summary/chosen.h"
#include "methods/svm/svm.h"
#include "select/scales.h"

#include <math.h>

static const struct option own_options[] = {
    {"tau", OPTION_FRACTION, "V", "0.5", GROUP_METHOD, .help = "the quantile"},
    {"tolerance", OPTION_POSITIVE, "V", "1e-6", GROUP_RUNNING,
     .help = "the largest violation of optimality, relative to the target's spread; up to 1e-4 "
             "where --lambda is set from the data"},
    {0}};

struct quantile {
    struct svm_task task; /* first, as it is the learner's state too */
    double lambda;
};

static bool follow_lambda(void *state, const struct dataset *rows) {
    (void)rows;
    struct quantile *q = state;
    q->task.cost = 1 / (2 * q->lambda);
    return true;
}

static double pinball_loss(void *state, const struct dataset *rows, const double *outputs,
                           int64_t row, int64_t target) {
    (void)target;
    const struct svm_task *task = state;
    double residual = rows->targets[row] - outputs[row];
    return fmax(task->above * residual, task->below * residual);
}

/* At the median the box is 1 / (4 lambda) either way, which stands for the cost of svr. */
static const double median_factor = 0.25;

/* A fit that passes through its rows lies above half of the new ones, whatever tau is. So a far
 * quantile takes a larger lambda, by the odds that the pilot's fit follows a row. This factor and
 * the power of the tail come from trials of the held-out pinball loss. */
static const double tail_factor = 4;

/* This share of the target's spread will do for a search, or for a lambda that is a guess. */
static const double rough_tolerance = 1e-4;

static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct pilot_problem problem = learner_pilot_problem(opts, "lambda");
    problem.robust = true;
    problem.follows_spread = fabs(option_number(opts, "tau") - 0.5) > 0.1;
    problem.least_lambda = 1e-6;
    if (written_value_stays(opts, "lambda")) {
        problem.written = LAMBDA_TIMES_ERROR;
        problem.lambda = option_number(opts, "lambda") / median_factor;
    }
    return problem;
}

static double suggest_lambda(const struct fit *fit) {
    const struct pilot_estimate *pilot = &fit->pilot;
    if (pilot->lambda == 0)
        return 0;
    double tail = pow(2 * option_number(fit->opts, "tau") - 1, 4);
    double odds = (1 - pilot->slack) / pilot->slack;
    double factor = median_factor + tail_factor * tail * odds;
    return factor / svm_regression_cost(fit);
}

/* Returns the final fit's tolerance, as a share of the spread. */
static double choose_tolerance(const struct fit *fit, struct svm_task *task, double spread) {
    double tolerance = task->settings.tolerance;
    if (!option_given(fit->opts, "tolerance")) {
        double rough = rough_tolerance;
        if (pilot_problem(fit->opts, &fit->model->kernel).needs_estimate) {
            rough = fmin(rough,
                         round_to_six_digits(SVM_TOLERANCE_OF_ERROR * fit->pilot.error / spread));
            tolerance = fmax(tolerance, rough);
        }
        task->searching_tolerance = rough * spread;
    }
    task->settings.tolerance = tolerance * spread;
    return tolerance;
}

static bool choose(struct fit *fit, struct quantile *q, double spread) {
    struct learner learner = svm_learner(&q->task);
    learner.bind = follow_lambda;
    learner.loss =
        (struct learner_loss){.of_row = pinball_loss, .name = "pinball loss", .key = "cv_pinball"};
    learner.loss_unit = spread;
    learner.lambda_has_unit = true;
    learner_add_lambda(&learner, fit->opts, &q->lambda, suggest_lambda(fit));
    if (!fit_select(fit, &learner))
        return false;
    chosen_numbers(fit, "lambda", &q->lambda, 1);
    return follow_lambda(q, fit->rows);
}

static bool fit_quantile(struct fit *fit) {
    double tau = option_number(fit->opts, "tau");
    const struct dataset *rows = nesting_rows(fit->nesting, fit->rows);
    double spread = scales_spread(fit->ctx, rows->layout.count, rows->targets);
    struct quantile q = {.task = svm_task_from(fit)};
    struct svm_machine machine;
    q.task.below = tau - 1;
    q.task.above = tau;
    double tolerance = choose_tolerance(fit, &q.task, spread);
    if (!choose(fit, &q, spread) || !svm_train(&fit->pool, &q.task, NULL, &machine))
        return false;
    if (tolerance != option_number(fit->opts, "tolerance"))
        chosen_numbers(fit, "tolerance", &tolerance, 1);
    fit_record(fit, "tau", "tau", &tau, 1);
    fit_record(fit, "lambda", "lambda", &q.lambda, 1);
    if (!svm_keep(fit, &q.task, &machine))
        return false;
    double gap = 2 * q.lambda * machine.figures->gap;
    double objective = gap - 2 * q.lambda * machine.figures->objective;
    report_number(fit->ctx, "objective", objective);
    report_number(fit->ctx, "gap", gap);
    note(fit->ctx, "objective: %.9g, with a gap of %.2g", objective, gap);
    return true;
}

DEFINE_METHOD(quantile, fit_quantile, svm_forecast, .kind.describe = svm_describe_regression,
              .usage = {"kernel quantile regression",
                        "mercer quantile train.csv --tau 0.9 --test test.csv --out upper.csv",
                        TAKES_SUPERVISED,
                        .options = {learner_lambda_options, own_options, tuning_options,
                                    fold_options}},
              .targets = TARGET_NUMBER, .pilot_problem = pilot_problem, .resumable = true,
              .has_free_constant = always_has_free_constant, .plot = plot_predictions);
