/* Kernel regression under Huber's loss, or under the caller's own. */
#include "methods/loss/smooth_loss.h"
#include "methods/plot.h"
#include "methods/solving.h"

#include <math.h>

static const struct option own_options[] = {
    {"delta", OPTION_POSITIVE, "V", "1", GROUP_METHOD, .help = "where the loss turns linear"}, {0}};

static bool describe(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->schema.class_count == 0 && m->width == m->schema.target_count) &&
           model_add_target_outputs(m);
}

static bool check(const options *opts) {
    return !opts->loss || !option_given(opts, "delta") ||
           fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                "delta belongs to Huber's loss, which your own replaces; leave it out");
}

static double huber_loss(void *user, double target, double value, double *slope,
                         double *curvature) {
    double delta = *(const double *)user;
    double error = value - target;
    double clipped = fmax(-delta, fmin(error, delta));
    *slope = 2 * clipped;
    *curvature = clipped == error ? 2 : 0;
    return clipped * (2 * error - clipped);
}

static bool fit_huber(struct fit *fit) {
    const options *opts = fit->opts;
    json_object_set_new(fit->model->settings, "loss", json_string(opts->loss ? "own" : "huber"));
    if (opts->loss)
        return fit_smooth_loss(
            fit, (struct newton_problem){.loss = opts->loss, .loss_user = opts->loss_user});
    double delta = option_number(opts, "delta");
    note(fit->ctx, "delta: %s", model_record(fit->model, "delta", &delta, 1));
    return fit_smooth_loss(
        fit,
        (struct newton_problem){.loss = huber_loss, .loss_user = &delta, .of_difference = true});
}

static void forecast(struct forecast *f) {
    forecast_smooth_loss(f, 0);
}

DEFINE_METHOD(huber, fit_huber, forecast, .kind.describe = describe,
              .usage = {"kernel regression that resists outliers",
                        "mercer huber train.csv --delta 0.5 --lambda 0.1 --model m.h5",
                        TAKES_SUPERVISED | TAKES_LOSS,
                        .options = {lambda_options, own_options, linear_options}},
              .targets = TARGET_NUMBERS, .resumable = true, .check = check,
              .known_shift = shift_is_lambda, .plot = plot_predictions);
