/* Kernel regression under Huber's loss, or under the caller's own. */
#include "core/collective.h"
#include "methods/centering.h"
#include "methods/loss/smooth_loss.h"
#include "methods/plot.h"
#include "methods/solving.h"

#include <math.h>

static const struct option own_options[] = {{"delta", OPTION_TUNABLE_POSITIVE, "V", "1",
                                             GROUP_METHOD, .help = "where the loss turns linear"},
                                            {0}};

static bool describe(model *m, const options *opts) {
    (void)opts;
    return model_require(m, m->schema.class_count == 0 && m->width == m->schema.target_count) &&
           model_add_target_outputs(m);
}

static bool check(const options *opts) {
    if (opts->loss && option_given(opts, "delta"))
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "delta belongs to Huber's loss, which your own replaces; leave it out");
    return check_preconditioner(opts);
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

struct huber {
    struct smooth_fit smooth;
    double delta;
    double yardstick; /* the delta that held-out rows are judged at: a smaller one always wins */
};

static bool predict_fold(void *state, const struct learner_fold *fold, double *outputs) {
    const struct huber *h = state;
    const struct dataset *rows = fold->rows;
    struct pool pool = {.ctx = h->smooth.fit->ctx};
    int64_t count = rows->layout.count;
    double *targets = NEW(&pool, count, double);
    double *values = NEW(&pool, count, double);
    bool ok = agree(pool.ctx);
    for (int64_t t = 0; ok && t < rows->target_count; t++) {
        bool any = false;
        for (int64_t i = 0; i < count; i++) {
            targets[i] = fold->held_out[i] ? NAN : rows->targets[i + t * count];
            any = any || !isnan(targets[i]);
        }
        ok =
            any_across(pool.ctx, any)
                ? smooth_loss_fit_fold(&h->smooth, fold, targets, 0, t, values)
                : fail(
                      pool.ctx, MERCER_ERROR_INPUT,
                      "the target %s has values in fewer than two folds of %lld rows, which is "
                      "too few to fit some and hold out others; give it more rows, or fit it apart",
                      h->smooth.fit->model->schema.target_names[t], (long long)rows->layout.total);
        for (int64_t i = 0; ok && i < count; i++)
            if (fold->held_out[i])
                outputs[i + t * count] = values[i];
    }
    pool_release(&pool);
    return ok;
}

static double held_out_loss(void *state, const struct dataset *rows, const double *outputs,
                            int64_t row, int64_t target) {
    struct huber *h = state;
    const options *opts = h->smooth.fit->opts;
    int64_t at = row + target * rows->layout.count;
    double slope = 0;
    double curvature = 0;
    return h->smooth.problem.loss(opts->loss ? opts->loss_user : &h->yardstick, rows->targets[at],
                                  outputs[at], &slope, &curvature);
}

/* Errors are about this share of the target's spread. Past delta, the loss's slope over an error is
 * delta / error times that of a square, and lambda shrinks with it. */
static void add_parameters(struct huber *h, struct learner *learner, struct scales scales) {
    const options *opts = h->smooth.fit->opts;
    double error = 0.3 * scales.target;
    double start = learner_start(opts, "delta", error);
    learner_add_lambda(learner, opts, &h->smooth.problem.lambda,
                       scales.kernel * (opts->loss ? 1 : fmin(1, start / error)));
    if (opts->loss)
        return;
    struct tunable *delta = &learner_add(learner, opts, "delta", &h->delta, error)->tunable;
    delta->lower = fmin(start, error) / 100;
    delta->upper = fmax(start, error) * 100;
    delta->at_lower = "the loss is the absolute error, which 'mercer quantile' fits directly";
    delta->at_upper = "no row counts as an outlier, so 'mercer krr --intercept' would do";
    h->yardstick = start;
}

static bool fit_huber(struct fit *fit) {
    const options *opts = fit->opts;
    int64_t targets = fit->rows->target_count;
    struct huber h = {
        {fit, {.loss = huber_loss, .loss_user = &h.delta, .of_difference = true}}, 0, 0};
    if (opts->loss)
        h.smooth.problem =
            (struct newton_problem){.loss = opts->loss, .loss_user = opts->loss_user};
    struct learner learner = {predict_fold,
                              &h,
                              smooth_loss_bind,
                              .width = targets,
                              .loss = {held_out_loss, "loss", "cv_loss", opts->loss != NULL},
                              .warm_columns = targets};
    struct scales scales;
    if (!fit_scales(fit, &scales))
        return false;
    add_parameters(&h, &learner, scales);
    if (!fit_select(fit, &learner))
        return false;
    json_object_set_new(fit->model->settings, "loss", json_string(opts->loss ? "own" : "huber"));
    if (!opts->loss)
        note(fit->ctx, "delta: %s", model_record(fit->model, "delta", &h.delta, 1));
    return smooth_loss_fit(&h.smooth);
}

static void forecast(struct forecast *f) {
    forecast_smooth_loss(f, 0);
}

DEFINE_METHOD(huber, fit_huber, forecast, .kind.describe = describe,
              .usage = {"kernel regression that resists outliers",
                        "mercer huber train.csv --delta 0.5 --lambda 0.1 --model m.h5",
                        TAKES_SUPERVISED | TAKES_LOSS,
                        .options = {learner_lambda_options, own_options, tuning_options,
                                    fold_options, linear_options}},
              .targets = TARGET_NUMBERS, .resumable = true,
              .has_free_constant = always_has_free_constant, .check = check,
              .known_shift = shift_is_lambda, .plot = plot_predictions);
