/* Quantile regression: min sum w max(tau r, (tau - 1) r) + lambda |f|^2, with r = y - f(x) - b.
 * Divided by 2 lambda, it is a support vector regression with no tube and a lopsided box. */
#include "core/collective.h"
#include "core/report.h"
#include "methods/plot.h"
#include "methods/solving.h"
#include "methods/svm/svm.h"

#include <float.h>
#include <math.h>

static const struct option own_options[] = {
    {"tau", OPTION_FRACTION, "V", "0.5", GROUP_METHOD, .help = "the quantile"},
    {"tolerance", OPTION_POSITIVE, "V", "1e-6", GROUP_RUNNING,
     .help = "the largest violation of optimality, relative to the target's spread"},
    {0}};

/* The target with `place` others below it, by bisection. */
static double target_at(context *ctx, const struct dataset *rows, int64_t place) {
    double low = -DBL_MAX;
    double high = DBL_MAX;
    for (;;) {
        double middle = fmin(fmax(low / 2 + high / 2, low), nextafter(high, low));
        double ends[] = {-INFINITY, -INFINITY}; /* the nearest below, and minus that above */
        int64_t below = 0;
        for (int64_t i = 0; i < rows->layout.count; i++) {
            double y = rows->targets[i];
            below += y <= middle;
            ends[y > middle] = fmax(ends[y > middle], y > middle ? -y : y);
        }
        max_across(ctx, ends, 2);
        if (count_across(ctx, below) > place)
            high = ends[0];
        else
            low = -ends[1];
        if (low >= high)
            return high;
    }
}

/* The range between the quartiles, which outliers leave alone; a wider one where that is zero. */
static double target_spread(context *ctx, const struct dataset *rows) {
    int64_t last = rows->layout.total - 1;
    for (int64_t outside = last / 4;; outside /= 4) {
        double top = target_at(ctx, rows, last - outside);
        double spread = top - target_at(ctx, rows, outside);
        if (spread > 0 || outside == 0)
            return spread > 0 ? spread : 1;
    }
}

static bool fit_quantile(struct fit *fit) {
    double lambda = option_number(fit->opts, "lambda");
    double tau = option_number(fit->opts, "tau");
    struct svm_task task = svm_task_from(fit);
    struct svm_machine machine;
    task.cost = 1 / (2 * lambda);
    task.below = tau - 1;
    task.above = tau;
    task.settings.tolerance *= target_spread(fit->ctx, fit->rows);

    if (!svm_train(&fit->pool, &task, NULL, &machine))
        return false;
    note(fit->ctx, "tau: %s", model_record(fit->model, "tau", &tau, 1));
    note(fit->ctx, "lambda: %s", model_record(fit->model, "lambda", &lambda, 1));
    if (!svm_keep(fit, &task, &machine))
        return false;
    double gap = 2 * lambda * machine.figures->gap;
    double objective = gap - 2 * lambda * machine.figures->objective;
    report_number(fit->ctx, "objective", objective);
    report_number(fit->ctx, "gap", gap);
    note(fit->ctx, "objective: %.9g, with a gap of %.2g", objective, gap);
    return true;
}

DEFINE_METHOD(
    quantile, fit_quantile, svm_forecast, .kind.describe = svm_describe_regression,
    .usage = {"kernel quantile regression",
              "mercer quantile train.csv --tau 0.9 --lambda 0.1 --test test.csv --out upper.csv",
              TAKES_SUPERVISED, .options = {lambda_options, own_options}},
    .targets = TARGET_NUMBER, .plot = plot_predictions);
