/* Kernel regression under Huber's loss, or under the caller's own. */
#include "methods/loss/smooth_loss.h"
#include "methods/plot.h"

#include <math.h>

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
    note(fit->ctx, "delta: %s", fit_record(fit, "delta", &delta, 1));
    return fit_smooth_loss(
        fit,
        (struct newton_problem){.loss = huber_loss, .loss_user = &delta, .of_difference = true});
}

const struct method huber_method = {.kind = {.name = "huber", .describe = describe},
                                    .targets = TARGET_NUMBERS,
                                    .check = check,
                                    .fit = fit_huber,
                                    .plot = plot_predictions};
