/* Kernel logistic regression: one function, the log odds of the last class, for two classes, and
 * the softmax of a function for each past that. */
#include "linalg/dense.h"
#include "methods/loss/smooth_loss.h"
#include "methods/plot.h"
#include "methods/solving.h"
#include "solve/newton/softmax.h"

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
        int64_t best = index_of_largest(classes, values, count);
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
    const struct linear_solver *solver = linear_settings_from(fit->opts).solver;
    if (solver && solver->factors)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--solver %s serves two classes only: %lld classes couple into a system %lld "
                    "times the order of K; use --solver auto or cg",
                    solver->name, (long long)classes, (long long)classes);
    return fit_smooth_loss(fit, (struct newton_problem){.class_count = classes});
}

static void forecast(struct forecast *f) {
    forecast_smooth_loss(f, f->workload->columns > 2 ? f->workload->columns : 0);
}

/* Newton's ridge of 2 lambda, over the log loss's largest curvature of 1/4. */
static bool known_shift(struct fit *fit, double *shift) {
    if (fit->model->schema.class_count == 2)
        *shift = 8 * option_number(fit->opts, "lambda");
    return true;
}

DEFINE_METHOD(logistic, fit_logistic, forecast, .kind.describe = describe, .kind.predict = predict,
              .usage = {"kernel logistic regression, with probabilities",
                        "mercer logistic train.csv --lambda 0.1 --test test.csv --out p.csv",
                        TAKES_SUPERVISED, .options = {lambda_options, linear_options}},
              .targets = TARGET_CLASS, .resumable = true, .known_shift = known_shift,
              .plot = plot_predictions);
