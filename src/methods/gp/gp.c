/* Gaussian-process regression, kriging and mixed models. */
#include "core/progress.h"
#include "linalg/finite.h"
#include "methods/gp/algebra/sets.h"
#include "methods/gp/algebra/spread.h"
#include "methods/gp/gram.h"
#include "methods/gp/likelihoods/likelihood.h"
#include "methods/gp/model.h"
#include "methods/gp/plot.h"
#include "methods/gp/posteriors/posterior.h"
#include "methods/solving.h"

#include <string.h>

/* As a share of the kernel's variance. The deviations keep about half their digits there. */
static const double LEAST_PILOT_LAMBDA = 1e-8;

/* From here on, the cost of a solve for each target is worth a word. */
enum { SLOW_ROWS = 5000 };

/* Refuses what would otherwise come to light after the tuning. */
static bool check_observations(const struct gp_fit *f) {
    const struct fit *fit = f->fit;
    const struct gp_settings *settings = &f->settings;
    const char *joint = gp_joint_option(settings);
    if (joint && settings->new_rows && kernel_is_precomputed(&fit->model->kernel))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--%s needs the kernel among the test rows, which a precomputed K(test, train) "
                    "lacks; put all rows into DATA, and leave the new ones' targets empty under "
                    "--missing drop",
                    joint);
    if (settings->covariance && f->observations.pattern_count > 1)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--covariance writes one matrix, but targets that are missing on different "
                    "rows have one each; fit them apart");
    if (settings->covariance && f->observations.group_count > 1)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--covariance writes one matrix, but targets with their own parameters have "
                    "one each; fit them apart, or with --shared");
    return gp_check_mean(f);
}

/* The centres are spread as the rows are, so the rest can be written in place later. */
static bool set_centres(struct gp_fit *f) {
    struct fit *fit = f->fit;
    const struct dataset *data = fit->rows;
    int64_t rows = data->layout.count;
    int64_t groups = f->observations.group_count;
    struct pool pool = {.ctx = fit->ctx};
    double *zeros = NEW(&pool, rows * data->target_count, double);
    double *extras = NEW(&pool, (groups + data->trend_count) * rows, double);
    if (extras && data->trend_count > 0)
        memcpy(extras + groups * rows, data->trend,
               (size_t)(rows * data->trend_count) * sizeof *extras);
    bool ok = agree(fit->ctx) && model_set_expansion(fit->model, data, NULL, data->target_count,
                                                     zeros, groups + data->trend_count, extras);
    pool_release(&pool);
    return ok;
}

static void note_cost_of_targets(const struct gp_fit *f) {
    const struct dataset *rows = f->fit->rows;
    if (f->gp->separate && !f->settings.separate && f->observations.pattern_count == 1 &&
        rows->layout.total > SLOW_ROWS)
        note(f->fit->ctx,
             "each of the %lld targets gets its own parameters, which takes longer than the one "
             "solve of --shared",
             (long long)rows->target_count);
}

/* Groups the targets, and chooses the posterior. */
static bool observe(struct gp_fit *f) {
    struct fit *fit = f->fit;
    int64_t targets = fit->rows->target_count;
    bool separate = gp_separates(&f->settings, targets);
    if (!observations_create(&fit->pool, fit->rows, f->settings.mean, &f->observations))
        return false;
    if (separate && !observations_separate(&fit->pool, &f->observations))
        return false;
    f->gp = gp_create(fit->model, &f->observations);
    if (!f->gp)
        return false;
    f->gp->separate = separate;
    f->gp->named = separate || (f->settings.separate && targets > 1);
    struct gp_problem problem = gp_problem_of_fit(f);
    f->gp->posterior = gp_posterior_for(&problem);
    return check_observations(f);
}

static bool begin(struct gp_fit *f) {
    struct fit *fit = f->fit;
    int64_t targets = fit->rows->target_count;
    if (!observe(f))
        return false;
    if (fit->nesting->seen && f->settings.mean == MEAN_AVERAGE)
        observations_average_without(fit->ctx, fit->nesting->unseen, &f->observations);
    f->likelihoods = NEW(&fit->pool, targets, double);
    f->residuals = NEW(&fit->pool, targets, double);
    f->norms = NEW(&fit->pool, targets, double);
    f->mean_errors = NEW(&fit->pool, targets * f->gp->basis_count, double);
    note_cost_of_targets(f);
    return set_centres(f);
}

static bool condition(struct gp_fit *f) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    for (int64_t g = 0; g < f->gp->group_count; g++)
        observations_noise(&f->observations, g, f->gp->groups[g].noise, gp_row_noise(m, g));
    if (!all_finite(f->gp->group_count * rows, m->extras))
        fail(m->ctx, MERCER_ERROR_NUMERICAL,
             "a row's noise, divided by its weight, overflows; rescale the weights");
    if (!agree(m->ctx) || !f->gp->posterior->condition(f))
        return false;
    if (!all_finite(m->width * rows, model_saved_values(m)) || !all_finite(m->width, m->offsets))
        fail(m->ctx, MERCER_ERROR_NUMERICAL,
             "the coefficients overflow; rescale the targets, or raise --noise");
    return agree(m->ctx);
}

/* Where the targets' kernels are multiples of the model's, the coefficients take up the factors. */
static void express_in_base_kernel(const struct gp *gp, model *m) {
    if (!gp->separate || gp->own_kernels || m->form == MODEL_NEIGHBORS)
        return;
    for (int64_t t = 0; t < m->width; t++)
        for (int64_t i = 0; i < m->layout.count; i++)
            m->coefficients[i + t * m->layout.count] *= gp->groups[t].scale;
}

static bool finish_model(const struct gp_fit *f) {
    struct fit *fit = f->fit;
    model *m = fit->model;
    express_in_base_kernel(f->gp, m);
    if (!kernel_is_precomputed(&m->kernel) || !option_given(fit->opts, "model") ||
        f->settings.mean_only)
        return true;
    return gp_remember_matrix(m, fit->opts, fit->rows->name);
}

/* With --test, the covariance is written as its rows are predicted. */
static bool write_own_covariance(const struct gp_fit *f) {
    struct fit *fit = f->fit;
    const struct dataset *all = &fit->training.all;
    struct gp_joint joint = {.covariance = f->settings.covariance};
    if (!joint.covariance || f->settings.new_rows)
        return true;
    enum phase outer = phase_enter(fit->ctx, PHASE_PREDICT);
    double *variances = NEW(&fit->pool, all->layout.count, double);
    bool ok = agree(fit->ctx) && f->gp->posterior->joint(fit->model, 0, all, &joint, variances);
    phase_leave(fit->ctx, outer);
    return ok;
}

/* A round of nested cross-validation wants the held-out outputs alone. */
static bool fit_gp(struct fit *fit) {
    struct gp_fit f = {.fit = fit, .settings = gp_fit_settings(fit->opts, &fit->model->kernel)};
    struct folds folds = {0};
    if (gp_cross_validates(&f.settings) &&
        !folds_create(&fit->pool, &f.settings.selection, fit->rows, 0, 0, &folds))
        return false;
    bool ok = begin(&f) && gp_choose_parameters(&f) && condition(&f);
    gp_release_sets(&f, 0);
    if (!ok)
        return false;
    if (fit->nesting->seen)
        return gp_validate(&f, &folds);
    return gp_record(&f) && gp_validate(&f, &folds) && finish_model(&f) && write_own_covariance(&f);
}

static bool check_data(struct fit *fit) {
    struct gp_fit f = {.fit = fit, .settings = gp_fit_settings(fit->opts, &fit->model->kernel)};
    return observe(&f) && gp_check_posterior(&f) && gp_check_searches(&f);
}

static bool chooses(const options *opts, const struct kernel *kernel) {
    struct gp_settings settings = gp_fit_settings(opts, kernel);
    return gp_estimates(&settings);
}

/* The posterior mean is ridge regression's, with the noise over the amplitude for lambda. */
static struct pilot_problem pilot_problem(const options *opts, const struct kernel *kernel) {
    struct gp_settings settings = gp_fit_settings(opts, kernel);
    struct pilot_problem problem = {.intercept = settings.mean != MEAN_ZERO,
                                    .least_lambda = LEAST_PILOT_LAMBDA,
                                    .has_penalty = settings.noise_given || settings.row_noise};
    if (settings.noise_fixed && !settings.row_noise) {
        bool amplitude_matters = gp_estimates(&settings) && settings.noise > 0;
        problem.written = amplitude_matters ? LAMBDA_NOISE : LAMBDA_GIVEN;
        problem.lambda = settings.noise;
    }
    return problem;
}

static void forecast(struct forecast *f) {
    struct gp_settings settings = gp_fit_settings(f->opts, f->workload->kernel);
    f->guarded = true;

    struct gp_problem problem = gp_problem_of_plan(f, &settings);
    const struct gp_posterior *posterior = gp_posterior_for(&problem);
    forecast_hold(f, gp_held_bytes(&problem));
    if (!posterior->is_local)
        forecast_gram(f);
    if (posterior->forecast_preparation)
        posterior->forecast_preparation(f, &problem);
    problem.room = f->room;
    problem.has_spectra = posterior->keeps_spectra;
    gp_forecast_searches(f, &problem);
    posterior->forecast(f, &problem);
}

static bool known_shift(struct fit *fit, double *shift) {
    struct gp_settings settings = gp_fit_settings(fit->opts, &fit->model->kernel);
    bool solves = settings.mean_only;
    if (gp_approximates(&settings, fit->rows->layout.total))
        solves = settings.exact_mean;
    if (solves && !settings.row_noise && !gp_estimates(&settings))
        *shift = settings.noise;
    return true;
}

/* Neighbours make the fit depend on the origin. */
static bool has_free_constant(const options *opts) {
    struct gp_settings settings = gp_settings_from(opts);
    return settings.mean == MEAN_ESTIMATED && !settings.neighbors;
}

DEFINE_METHOD(gp, fit_gp, forecast, .kind.describe = gp_describe, .kind.predict = gp_predict,
              .kind.predict_jointly = gp_predict_jointly, .kind.covariance = gp_covariance,
              .kind.release = gp_destroy, .kind.forget = gp_forget,
              .usage = {"Gaussian-process regression and kriging",
                        "mercer gp train.csv --test test.csv --out p.csv", TAKES_SUPERVISED,
                        .options = {gp_options, gp_prediction_options, tuning_options, fold_options,
                                    linear_options}},
              .prediction_options = gp_prediction_options, .model_noun = "a Gaussian process",
              .targets = TARGET_NUMBERS, .resumable = true, .penalty = "--noise",
              .stronger = "larger", .check = gp_check_options, .check_data = check_data,
              .chooses = chooses, .pilot_problem = pilot_problem,
              .has_free_constant = has_free_constant, .judges_itself = true,
              .known_shift = known_shift, .plot = gp_plot);
