/* Quantile regression: min sum w max(tau r, (tau - 1) r) + lambda |f|^2, with r = y - f(x) - b.
 * Divided by 2 lambda, it is a support vector regression with no tube and a lopsided box. */
#include "core/collective.h"
#include "core/report.h"
#include "methods/plot.h"
#include "methods/svm/svm.h"

#include <float.h>
#include <math.h>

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
    task.settings.cure = "a larger --lambda";
    if (!svm_train(&fit->pool, &task, NULL, &machine))
        return false;
    note(fit->ctx, "tau: %s", fit_record(fit, "tau", &tau, 1));
    note(fit->ctx, "lambda: %s", fit_record(fit, "lambda", &lambda, 1));
    if (!svm_keep(fit, &task, &machine))
        return false;
    double gap = 2 * lambda * machine.figures->gap;
    double objective = gap - 2 * lambda * machine.figures->objective;
    report_number(fit->ctx, "objective", objective);
    report_number(fit->ctx, "gap", gap);
    note(fit->ctx, "objective: %.9g, with a gap of %.2g", objective, gap);
    return true;
}

const struct method quantile_method = {
    .kind = {.name = "quantile", .describe = svm_describe_regression},
    .targets = TARGET_NUMBER,
    .fit = fit_quantile,
    .plot = plot_predictions};
