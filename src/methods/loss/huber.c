/* Kernel regression under Huber's loss, or under the caller's own. Huber's loss of an error e is
 * e^2 up to |e| = delta, and delta (2 |e| - delta) beyond. */
#include "core/collective.h"
#include "core/text/text.h"
#include "methods/loss/smooth_loss.h"
#include "methods/pictures/plot.h"
#include "methods/solving.h"
#include "methods/summary/chosen.h"

#include <math.h>

static const struct option own_options[] = {
    {"delta", OPTION_POSITIVE_LAMBDAS, "V|V,V,...", "", GROUP_METHOD,
     .help = "where the loss turns linear, for all targets or for each; left out, it is set from "
             "the data"},
    {0}};

/* At this many deviations of normal errors, the loss is 95% as efficient as a square. */
static const double delta_factor = 1.345;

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

/* A search moves the first target's delta, and the others keep their proportions to it. */
struct huber {
    struct smooth_fit smooth; /* its loss parameters are the deltas */
    double first_delta;
    double *starts; /* held-out rows are judged at these deltas, as smaller ones would always win */
};

static void follow_first_delta(struct huber *h) {
    if (!h->starts)
        return;
    for (int64_t t = 0; t < h->smooth.fit->rows->target_count; t++)
        h->smooth.loss_parameters[t] = h->starts[t] * (h->first_delta / h->starts[0]);
}

static bool bind(void *state, const struct dataset *rows) {
    follow_first_delta(state);
    return smooth_loss_bind(state, rows);
}

/* Collective. Copies one target, with NaN where the fold holds rows out. Refuses to leave none. */
static bool mask_target(const struct fit *fit, const struct learner_fold *fold, int64_t target,
                        double *masked) {
    const struct dataset *rows = fold->rows;
    bool any = false;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        masked[i] = fold->held_out[i] ? NAN : rows->targets[i + target * rows->layout.count];
        any = any || !isnan(masked[i]);
    }
    if (any_across(fit->ctx, any))
        return true;
    return fail(fit->ctx, MERCER_ERROR_INPUT,
                "the target %s has values in fewer than two folds of %lld rows, which is "
                "too few to fit some and hold out others; give it more rows, or fit it apart",
                fit->model->schema.target_names[target], (long long)rows->layout.total);
}

static bool predict_fold(void *state, const struct learner_fold *fold, double *outputs) {
    const struct huber *h = state;
    struct pool pool = {.ctx = h->smooth.fit->ctx};
    int64_t count = fold->rows->layout.count;
    double *targets = NEW(&pool, count, double);
    double *values = NEW(&pool, count, double);
    bool ok = agree(pool.ctx);
    for (int64_t t = 0; ok && t < fold->rows->target_count; t++) {
        ok = mask_target(h->smooth.fit, fold, t, targets) &&
             smooth_loss_fit_fold(&h->smooth, fold, targets, 0, t, values);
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
    void *user = opts->loss ? opts->loss_user : &h->starts[target];
    return h->smooth.problem.loss(user, rows->targets[at], outputs[at], &slope, &curvature);
}

/* Nothing is known of the caller's own loss: neither what a lambda means beside it, nor whether a
 * large error is an outlier. */
static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    (void)kernel;
    struct pilot_problem problem = learner_pilot_problem(opts, "lambda");
    problem.least_lambda = 1e-6;
    if (opts->loss)
        return problem;
    problem.robust = true;
    if (option_value(opts, "delta")->count == 0)
        problem.needs_estimate = true;
    if (written_value_stays(opts, "lambda")) {
        problem.written = LAMBDA_GIVEN;
        problem.lambda = option_number(opts, "lambda");
    }
    return problem;
}

static bool check_data(struct fit *fit) {
    const struct option_value *written = option_value(fit->opts, "delta");
    int64_t targets = fit->rows->target_count;
    if (written->count > 1 && written->count != targets)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--delta has %lld values for %lld target%s; give one value, or one for each "
                    "target",
                    (long long)written->count, (long long)targets, targets == 1 ? "" : "s");
    return true;
}

/* Collective. Each target's delta, as written or else from its own error. */
static bool start_deltas(struct huber *h) {
    struct fit *fit = h->smooth.fit;
    int64_t targets = fit->rows->target_count;
    h->starts = NEW(&fit->pool, targets, double);
    h->smooth.loss_parameters = NEW(&fit->pool, targets, double);
    if (!agree(fit->ctx) || !check_data(fit))
        return false;
    const struct option_value *written = option_value(fit->opts, "delta");
    for (int64_t t = 0; t < targets; t++) {
        if (written->count == 0)
            h->starts[t] = round_to_six_digits(delta_factor * fit->pilot.errors[t]);
        else if (written->count == 1)
            h->starts[t] = written->numbers[0];
        else
            h->starts[t] = written->numbers[t];
    }
    return true;
}

static double geometric_mean(int64_t count, const double *values) {
    double logarithms = 0;
    for (int64_t k = 0; k < count; k++)
        logarithms += log(values[k]);
    return exp(logarithms / (double)count);
}

/* A delta below the errors flattens the loss in proportion, and lambda shrinks with it. */
static double suggest_lambda(const struct fit *fit, double delta) {
    if (fit->pilot.lambda == 0 || !option_given(fit->opts, "delta"))
        return fit->pilot.lambda;
    return fit->pilot.lambda * fmin(1, delta / (delta_factor * fit->pilot.error));
}

static bool add_lambda_and_delta(struct huber *h, struct learner *learner) {
    struct fit *fit = h->smooth.fit;
    if (!start_deltas(h))
        return false;
    double usual_delta = geometric_mean(fit->rows->target_count, h->starts);
    learner->loss_unit = usual_delta * usual_delta;
    learner_add_lambda(learner, fit->opts, &h->smooth.problem.lambda,
                       suggest_lambda(fit, usual_delta));
    struct tunable *delta =
        &learner_add(learner, fit->opts, "delta", &h->first_delta, h->starts[0])->tunable;
    delta->lower = h->first_delta / 100;
    delta->upper = h->first_delta * 100;
    delta->at_lower = "the loss is the absolute error, which 'mercer quantile' fits directly";
    delta->at_upper = "no row counts as an outlier, so 'mercer krr' would do";
    return true;
}

/* The loss may have any scale, so the pilot's lambda is only where a wider search starts. */
static void add_lambda_of_own_loss(struct huber *h, struct learner *learner) {
    struct fit *fit = h->smooth.fit;
    struct tunable *lambda =
        &learner_add_lambda(learner, fit->opts, &h->smooth.problem.lambda, fit->pilot.lambda)
             ->tunable;
    if (option_value(fit->opts, "lambda")->count == 0) {
        lambda->lower /= SEARCH_RANGE;
        lambda->upper *= SEARCH_RANGE;
    }
}

static void record_deltas(struct huber *h) {
    struct fit *fit = h->smooth.fit;
    int64_t written = option_value(fit->opts, "delta")->count;
    int64_t count = written == 1 ? 1 : fit->rows->target_count;
    follow_first_delta(h);
    fit_record(fit, "delta", "delta", h->smooth.loss_parameters, count);
    if (written == 0 || option_given(fit->opts, "optimize"))
        chosen_numbers(fit, "delta", h->smooth.loss_parameters, count);
}

static bool fit_huber(struct fit *fit) {
    const options *opts = fit->opts;
    int64_t targets = fit->rows->target_count;
    struct huber h = {.smooth = {.fit = fit}};
    struct learner learner = {.predict = predict_fold,
                              .state = &h,
                              .bind = bind,
                              .width = targets,
                              .loss = {.of_row = held_out_loss,
                                       .name = "loss",
                                       .key = "cv_loss",
                                       .may_be_negative = opts->loss != NULL},
                              .warm_columns = targets};
    if (opts->loss) {
        h.smooth.problem =
            (struct newton_problem){.loss = opts->loss, .loss_user = opts->loss_user};
        add_lambda_of_own_loss(&h, &learner);
    } else {
        h.smooth.problem = (struct newton_problem){.loss = huber_loss, .of_difference = true};
        if (!add_lambda_and_delta(&h, &learner))
            return false;
    }
    if (!fit_select(fit, &learner))
        return false;
    json_object_set_new(fit->model->settings, "loss", json_string(opts->loss ? "own" : "huber"));
    if (!opts->loss)
        record_deltas(&h);
    return smooth_loss_fit(&h.smooth);
}

static void forecast(struct forecast *f) {
    forecast_smooth_loss(f, 0);
}

DEFINE_METHOD(huber, fit_huber, forecast, .kind.describe = describe_regression,
              .usage = {"kernel regression that resists outliers",
                        "mercer huber train.csv --model m.h5", TAKES_SUPERVISED | TAKES_LOSS,
                        .options = {learner_lambda_options, own_options, tuning_options,
                                    fold_options, linear_options}},
              .targets = TARGET_NUMBERS, .pilot_problem = pilot_problem, .resumable = true,
              .has_free_constant = always_has_free_constant, .check = check,
              .check_data = check_data, .known_shift = shift_is_lambda, .plot = plot_predictions);
