/* Gaussian-process regression and kriging. */
#include "core/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "kernel/cross.h"
#include "methods/gp/factors.h"
#include "methods/gp/model.h"
#include "methods/gp/posterior.h"
#include "methods/gp/tune.h"
#include "methods/plot.h"
#include "methods/solving.h"
#include "operator/gram.h"
#include "select/tuning.h"
#include "solve/gp/likelihood.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <string.h>

/* Up to here, --mean-only factors all the same, and so has a likelihood. */
enum { FACTOR_ANYWAY_ROWS = 2500, SHOWN_SLOPES = 8 };

/* The one decision of whether the mean comes from a factor, on ranks with so much room. */
static bool wants_factor(const struct gp_settings *settings, struct placement place, double room,
                         int64_t n) {
    const struct linear_solver *solver = settings->linear.solver;
    return !settings->mean_only ||
           (solver ? solver->exact
                   : n <= FACTOR_ANYWAY_ROWS &&
                         dense_factor.estimate(grid_first(place), n).bytes <= room);
}

/* Refuses what would otherwise come to light after the tuning. */
static bool check_data(const struct fit *fit, const struct gp_settings *settings,
                       const struct observations *observations) {
    const char *joint = gp_joint_option(settings);
    if (joint && settings->new_rows && kernel_is_precomputed(&fit->model->kernel))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--%s needs the kernel among the test rows, which a precomputed K(test, train) "
                    "lacks; put all rows into DATA, and leave the new ones' targets empty under "
                    "--missing drop",
                    joint);
    if (settings->covariance && observations->group_count > 1)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--covariance writes one matrix, but targets that are missing on different "
                    "rows have one each; fit them apart");
    return settings->mean_only ||
           memory_require(fit->ctx,
                          dense_factor.estimate(fit->grid.place, fit->rows->layout.total).bytes,
                          "the factorisation behind the deviations",
                          "use more nodes, fewer rows (--train-rows), or --mean-only");
}

struct posterior_fit {
    struct fit *fit;
    const struct gp_settings *settings;
    struct gp *gp;
    const struct observations *observations;
    bool factored;
    struct linear_effort effort;
    double *likelihoods, *residuals, *norms; /* per target */
};

static void collect(struct posterior_fit *c, const struct target_group *group,
                    const struct process *process, const struct linear_solution *solution) {
    model *m = c->fit->model;
    int64_t rows = m->layout.count;
    int64_t q = c->gp->basis_count;
    for (int64_t k = 0; k < group->count; k++) {
        int64_t t = group->targets[k];
        const double *alpha = solution->x + k * rows;
        const double *b = solution->b + k * q;
        memcpy(m->coefficients + t * rows, alpha, (size_t)rows * sizeof *alpha);
        m->offsets[t] = group->averages[k] + (q > 0 ? b[0] : 0);
        for (int64_t j = 1; j < q; j++) {
            c->gp->slopes[j - 1 + t * (q - 1)] = b[j];
            m->offsets[t] -= b[j] * process->centres[j - 1];
        }
        c->residuals[t] = solution->residuals[k];
        c->norms[t] = sqrt(solution->energies[k]);
        if (c->factored)
            c->likelihoods[t] = process_log_likelihood(process, group->values + k * rows, alpha);
    }
    linear_effort_add(&c->effort, solution->effort);
}

/* Leaves the factor in the model, for the deviations. */
static bool condition_group(struct posterior_fit *c, int64_t index) {
    struct fit *fit = c->fit;
    model *m = fit->model;
    const struct target_group *group = &c->observations->groups[index];
    struct process *process = &c->gp->processes[index];

    struct pool pool = {.ctx = fit->ctx};
    int64_t rows = m->layout.count;
    struct linear_solution solution;
    bool mean_only = c->settings->mean_only;
    bool ok = linear_solution_create(&pool, rows, c->gp->basis_count, group->count, &solution) &&
              (mean_only || gp_make_room(m)) &&
              process_create(fit->gram, m->extras + index * rows, c->gp->basis_count,
                             fit->rows->trend, fit->rows->lines, process) &&
              (!c->factored || process_factor(process)) &&
              linear_solve(&process->system, &c->settings->linear, group->count, group->values,
                           &solution);
    if (ok)
        collect(c, group, process, &solution);
    if (mean_only)
        process_release(process);
    pool_release(&pool);
    return ok;
}

/* The centres are spread as the rows are, so the coefficients can be written in place later. */
static bool set_centres(struct fit *fit, const struct observations *observations, double noise) {
    const struct dataset *data = fit->rows;
    int64_t rows = data->layout.count;
    int64_t groups = observations->group_count;
    struct pool pool = {.ctx = fit->ctx};
    double *zeros = NEW(&pool, rows * data->target_count, double);
    double *extras = NEW(&pool, (groups + data->trend_count) * rows, double);
    for (int64_t g = 0; extras && g < groups; g++)
        observations_noise(observations, g, noise, extras + g * rows);
    if (extras && data->trend_count > 0)
        memcpy(extras + groups * rows, data->trend,
               (size_t)(rows * data->trend_count) * sizeof *extras);
    if (extras && !all_finite(groups * rows, extras))
        fail(fit->ctx, MERCER_ERROR_NUMERICAL,
             "a row's noise, divided by its weight, overflows; rescale the weights");
    bool ok = agree(fit->ctx) &&
              model_set_expansion(fit->model, &data->layout, &data->points, NULL,
                                  data->target_count, zeros, groups + data->trend_count, extras);
    pool_release(&pool);
    return ok;
}

static void record_trend(const struct posterior_fit *c) {
    model *m = c->fit->model;
    int64_t trends = m->schema.trend_count;
    report_list(m->ctx, "trend", c->gp->slopes, trends * m->width);
    json_object_set(m->settings, "trend", report_get(m->ctx, "trend"));
    for (int64_t k = 0; m->width == 1 && k < min64(trends, SHOWN_SLOPES); k++)
        note(m->ctx, "slope for %s: %.6g", m->schema.trend_names[k], c->gp->slopes[k]);
}

static void record(const struct posterior_fit *c) {
    static const char *const mean_names[] = {"zero", "average", "constant"};
    struct fit *fit = c->fit;
    model *m = fit->model;
    const char *mean = mean_names[c->observations->mean];
    json_object_set_new(m->settings, "mean", json_string(mean));
    if (c->settings->mean_only)
        json_object_set_new(m->settings, "mean_only", json_true());
    if (c->gp->group_count > 1) {
        json_t *groups = json_array();
        for (int64_t t = 0; t < m->width; t++)
            json_array_append_new(groups, json_integer(c->gp->group_of[t] + 1));
        json_object_set_new(m->settings, "groups", groups);
    }
    note(fit->ctx, "noise: %s%s", model_record(fit->model, "noise", &c->gp->noise, 1),
         fit->rows->noise ? ", plus each row's own" : "");
    if (c->observations->mean != MEAN_ZERO)
        note(fit->ctx, "mean (%s): %s", mean,
             model_record(fit->model, "intercept", m->offsets, m->width));
    if (m->schema.trend_count > 0)
        record_trend(c);
    if (c->factored)
        note(fit->ctx, "log marginal likelihood: %s",
             model_record(fit->model, "log_marginal_likelihood", c->likelihoods, m->width));
    model_record(fit->model, "rkhs_norm", c->norms, m->width);
    model_record(fit->model, "residual", c->residuals, m->width);
    linear_report(fit->ctx, &c->effort);
}

static bool condition(struct fit *fit, const struct gp_settings *settings,
                      const struct observations *observations, double noise) {
    model *m = fit->model;
    const struct dataset *rows = fit->rows;
    struct posterior_fit c = {
        .fit = fit,
        .observations = observations,
        .settings = settings,
        .factored = wants_factor(
            settings, fit->grid.place,
            memory_room_for(fit->ctx,
                            dense_factor.estimate(fit->grid.place, rows->layout.total).bytes),
            rows->layout.total),
        .likelihoods = NEW(&fit->pool, rows->target_count, double),
        .residuals = NEW(&fit->pool, rows->target_count, double),
        .norms = NEW(&fit->pool, rows->target_count, double)};
    c.gp = gp_create(m, observations);
    if (!c.gp)
        return false;
    c.gp->noise = noise;
    if (set_centres(fit, observations, noise))
        fit->gram = gram_create(&c.gp->grid, &m->kernel, &m->layout, &m->centers);
    bool ok = fit->gram != NULL;
    for (int64_t g = 0; ok && g < observations->group_count; g++)
        ok = condition_group(&c, g);
    if (ok && !(all_finite(m->width * m->layout.count, m->coefficients) &&
                all_finite(m->width, m->offsets)))
        fail(fit->ctx, MERCER_ERROR_NUMERICAL,
             "the coefficients overflow; rescale the targets, or raise --noise");
    ok = ok && agree(fit->ctx);
    if (ok && kernel_is_precomputed(&m->kernel) && option_given(fit->opts, "model") &&
        !settings->mean_only)
        ok = gp_remember_matrix(m, fit->opts, rows->name, fit->gram);
    if (ok)
        record(&c);
    gram_release(&fit->gram);
    return ok;
}

/* With --test, the covariance is written as its rows are predicted. */
static bool write_own_covariance(struct fit *fit, const struct gp_settings *settings) {
    const struct dataset *all = &fit->training.all;
    struct gp_joint joint = {.covariance = settings->covariance};
    if (!joint.covariance || settings->new_rows)
        return true;
    enum phase outer = phase_enter(fit->ctx, PHASE_PREDICT);
    double *variances = NEW(&fit->pool, all->layout.count, double);
    bool ok = agree(fit->ctx) && gp_joint(fit->model, 0, all, &joint, variances);
    phase_leave(fit->ctx, outer);
    return ok;
}

static bool fit_gp(struct fit *fit) {
    struct gp_settings settings = gp_settings_from(fit->opts);
    struct observations observations;
    double noise = 0;
    return observations_create(&fit->pool, fit->rows, settings.mean, &observations) &&
           check_data(fit, &settings, &observations) &&
           gp_choose_parameters(fit, &settings, &observations, &noise) &&
           condition(fit, &settings, &observations, noise) && write_own_covariance(fit, &settings);
}

static void forecast(struct forecast *f) {
    const struct workload *w = f->workload;
    struct gp_settings settings = gp_settings_from(f->opts);
    int64_t n = forecast_gram(f).order;
    int64_t sample = gp_likelihood_rows(&settings, n);
    if (sample > 0)
        forecast_add(f, "tune",
                     tuning_estimate(&settings.selection,
                                     likelihood_estimate(f->place, sample, w->columns)));
    if (wants_factor(&settings, f->place, f->room, n))
        settings.linear.solver = &cholesky_solver;
    double factor =
        forecast_add(f, "solve", forecast_linear(f, settings.linear, w->columns))->bytes;
    struct estimate *predicting = forecast_prediction(f, n);
    if (settings.mean_only || w->predicted == 0)
        return;
    struct estimate spread =
        gp_spread_estimate(f->place, 0.9 * f->room - factor, n, w->predicted,
                           gp_joint_option(&settings) != NULL, settings.samples);
    predicting->bytes += factor + spread.bytes;
    predicting->spare = spread.spare;
    predicting->work = work_plus(predicting->work, 1, spread.work);
}

static bool known_shift(struct fit *fit, double *shift) {
    struct gp_settings settings = gp_settings_from(fit->opts);
    if (settings.mean_only && settings.noise_given && !settings.row_noise &&
        !settings.selection.tunes)
        *shift = settings.noise;
    return true;
}

static bool plot(struct fit *fit, const char *path) {
    ((struct gp *)fit->model->cache)->drawing = true;
    return plot_posterior(fit, path);
}

DEFINE_METHOD(
    gp, fit_gp, forecast, .kind.describe = gp_describe, .kind.predict = gp_predict,
    .kind.release = gp_release,
    .usage = {"Gaussian-process regression and kriging",
              "mercer gp train.csv --kernel 'matern(l=ard)' --test test.csv --out p.csv --tune",
              TAKES_SUPERVISED,
              .options = {gp_options, gp_prediction_options, tuning_options, linear_options}},
    .prediction_options = gp_prediction_options, .model_noun = "a Gaussian process",
    .targets = TARGET_NUMBERS, .resumable = true, .penalty = "--noise", .stronger = "larger",
    .check = gp_check_options, .known_shift = known_shift, .plot = plot);
