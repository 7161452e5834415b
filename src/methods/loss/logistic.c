/* Kernel logistic regression: one function, the log odds of the last class, for two classes, and
 * the softmax of a function for each past that. */
#include "methods/loss/smooth_loss.h"
#include "methods/plot.h"

#include <math.h>

static bool describe(model *m, const options *opts) {
    (void)opts;
    int64_t classes = m->schema.class_count;
    bool ok = model_require(m, classes >= 2 && m->width == (classes == 2 ? 1 : classes)) &&
              model_add_class_output(m);
    for (int64_t c = 0; ok && c < classes; c++)
        ok = model_add_output(m, "probability_%s", m->schema.class_labels[c]);
    return ok;
}

static bool predict(model *m, const struct dataset *batch, double *outputs) {
    int64_t count = batch->layout.count;
    int64_t classes = m->schema.class_count;
    if (!model_evaluate(m, batch, count ? outputs + (1 + classes - m->width) * count : outputs))
        return false;
    for (int64_t i = 0; i < count; i++) {
        double *values = outputs + count + i;
        if (classes == 2)
            values[0] = 0;
        int64_t best = 0;
        for (int64_t c = 1; c < classes; c++)
            best = values[c * count] > values[best * count] ? c : best;
        outputs[i] = (double)best;
        softmax(classes, count, values, best);
    }
    return true;
}

static double log_loss(void *user, double target, double value, double *slope, double *curvature) {
    (void)user;
    double p[] = {0, value};
    double loss = softmax(2, 1, p, target > 0);
    *slope = target > 0 ? -p[0] : p[1];
    *curvature = p[0] * p[1];
    return loss;
}

static bool fit_logistic(struct fit *fit) {
    int64_t classes = fit->model->schema.class_count;
    if (classes == 2)
        return fit_smooth_loss(fit, (struct newton_problem){.loss = log_loss});
    if (option_is(fit->opts, "solver", "cholesky") || option_is(fit->opts, "solver", "mixed"))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--solver %s serves two classes only: %lld classes couple into a system %lld "
                    "times the order of K; use --solver auto or cg",
                    option_text(fit->opts, "solver"), (long long)classes, (long long)classes);
    return fit_smooth_loss(fit, (struct newton_problem){.class_count = classes});
}

const struct method logistic_method = {
    .kind = {.name = "logistic", .describe = describe, .predict = predict},
    .targets = TARGET_CLASS,
    .fit = fit_logistic,
    .plot = plot_predictions};
