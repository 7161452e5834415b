/* Held-out predictions at the fitted parameters: their scores, and what they say of the error bars.
 */
#include "core/collective.h"
#include "core/report.h"
#include "methods/gp/algebra/spread.h"
#include "methods/gp/kernels.h"
#include "methods/gp/posteriors/posterior.h"
#include "model/score.h"

#include <math.h>
#include <stdio.h>

/* The errors' root mean square, in their own deviations, may be this factor away from 1. A small
 * sample tends to miss the few large errors, and so may fall further below. Fewer rows than these
 * say too little. */
static const double HONEST_FACTOR = 2;
static const double SAMPLE_FACTOR = 3;
static const double FEWEST_ROWS = 20;

enum validation_figure {
    CV_RMSE,
    CV_NLL,
    CV_COVERAGE,
    CV_CORRELATION,
    CV_Z,
    CV_ROWS,
    CV_MISSED,
    CV_FIGURES
};

/* The first three arrays are one block of `width` columns, which is what nesting keeps. */
struct validating {
    struct gp_fit *f;
    int64_t width;
    double *outputs;            /* as for --cv-out */
    double *errors, *variances; /* per target, and per group */
    double *figures;            /* each for all targets in turn */
};

static double *deviations_of(const struct validating *v, int64_t target, bool noisy) {
    const model *m = v->f->fit->model;
    int64_t columns = gp_deviation_columns(m);
    int64_t column = m->width;
    if (noisy)
        column += columns;
    if (columns > 1)
        column += target;
    return v->outputs + column * m->layout.count;
}

static double *figures_of(const struct validating *v, enum validation_figure which) {
    return v->figures + which * v->f->fit->model->width;
}

/* Of the observed and the predicted, which are taken about the average to spare their digits. */
static double correlation(context *ctx, int64_t rows, const double *values, const double *errors) {
    enum { COUNT, X, Y, XX, YY, XY, SUM_COUNT };
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < rows; i++) {
        double x = values[i];
        double y = values[i] - errors[i];
        if (isnan(y))
            continue;
        sums[COUNT]++;
        sums[X] += x;
        sums[Y] += y;
        sums[XX] += x * x;
        sums[YY] += y * y;
        sums[XY] += x * y;
    }
    sum_across(ctx, sums, SUM_COUNT);
    double xy = sums[XY] - sums[X] * sums[Y] / sums[COUNT];
    double xx = sums[XX] - sums[X] * sums[X] / sums[COUNT];
    double yy = sums[YY] - sums[Y] * sums[Y] / sums[COUNT];
    return xy / sqrt(xx) / sqrt(yy);
}

/* Takes each row's noise from its error's variance, which leaves the function's. */
static bool find_function_variances(const struct validating *v, int64_t g, double *variances) {
    model *m = v->f->fit->model;
    const struct dataset *data = v->f->fit->rows;
    int64_t rows = m->layout.count;
    bool negative = false;
    for (int64_t i = 0; i < rows; i++) {
        variances[i] = v->variances[i + g * rows] - gp_row_noise(m, g)[i];
        negative = negative || variances[i] < 0;
    }
    if (!any_across(m->ctx, negative))
        return true;
    struct pool pool = {.ctx = m->ctx};
    double *priors = NEW(&pool, rows, double);
    const struct prepared_points *centres = gp_centres(&pool, m, gp_kernel(&pool, m, g));
    bool ok = agree(m->ctx) && gp_prior_variances(m, centres, data, priors);
    for (int64_t i = 0; ok && i < rows; i++) /* the difference has the noise's rounding too */
        priors[i] += gp_row_noise(m, g)[i];
    ok = ok && gp_clamp_variances(m, data, 1, priors, variances);
    pool_release(&pool);
    return ok;
}

/* An error's variance holds the row's noise over its weight, and std_noisy that of weight 1. */
static void fill_target(const struct validating *v, int64_t t, const double *variances) {
    const struct gp *gp = v->f->gp;
    const struct dataset *data = v->f->fit->rows;
    int64_t rows = data->layout.count;
    double *plain = deviations_of(v, t, false);
    double *noisy = deviations_of(v, t, true);
    for (int64_t i = 0; i < rows; i++) {
        double noise = gp->groups[gp->group_of[t]].noise + row_own_noise(data, i);
        v->outputs[i + t * rows] = data->targets[i + t * rows] - v->errors[i + t * rows];
        plain[i] = sqrt(variances[i]);
        noisy[i] = sqrt(variances[i] + noise);
    }
}

/* Without `folds`, only of such single rows as cost little. */
static bool find_outputs(const struct validating *v, const struct folds *folds) {
    struct gp_fit *f = v->f;
    int64_t rows = f->fit->rows->layout.count;
    struct pool pool = {.ctx = f->fit->ctx};
    double *variances = NEW(&pool, rows, double);
    for (int64_t i = 0; i < rows * v->width; i++)
        v->outputs[i] = NAN;
    bool ok = agree(pool.ctx) && f->gp->posterior->hold_out(f, folds, v->errors, v->variances);
    for (int64_t g = 0; ok && g < f->gp->group_count; g++) {
        const struct target_group *group = &f->observations.groups[g];
        ok = find_function_variances(v, g, variances);
        for (int64_t k = 0; ok && k < group->count; k++)
            fill_target(v, group->targets[k], variances);
    }
    pool_release(&pool);
    return ok;
}

static void score_target(const struct validating *v, int64_t g, int64_t k) {
    const model *m = v->f->fit->model;
    const struct target_group *group = &v->f->observations.groups[g];
    int64_t rows = m->layout.count;
    int64_t t = group->targets[k];
    const double *noisy = deviations_of(v, t, true);
    double sums[CV_FIGURES] = {0};
    for (int64_t i = 0; i < rows; i++) {
        double error = v->errors[i + t * rows];
        if (isnan(error) && group->weights[i] > 0)
            sums[CV_MISSED]++;
        if (isnan(error))
            continue;
        sums[CV_RMSE] += error * error;
        sums[CV_NLL] += 0.5 * (log(2 * M_PI) + pow(error / noisy[i], 2)) + log(noisy[i]);
        if (fabs(error) <= NORMAL_95 * noisy[i])
            sums[CV_COVERAGE]++;
        sums[CV_Z] += error * error / v->variances[i + g * rows];
        sums[CV_ROWS]++;
    }
    sum_across(m->ctx, sums, CV_FIGURES);
    figures_of(v, CV_RMSE)[t] = sqrt(sums[CV_RMSE] / sums[CV_ROWS]);
    figures_of(v, CV_NLL)[t] = sums[CV_NLL] / sums[CV_ROWS];
    figures_of(v, CV_COVERAGE)[t] = sums[CV_COVERAGE] / sums[CV_ROWS];
    figures_of(v, CV_Z)[t] = sqrt(sums[CV_Z] / sums[CV_ROWS]);
    figures_of(v, CV_ROWS)[t] = sums[CV_ROWS];
    figures_of(v, CV_MISSED)[t] = sums[CV_MISSED];
    figures_of(v, CV_CORRELATION)[t] =
        correlation(m->ctx, rows, group->values + k * rows, v->errors + t * rows);
}

/* A row has no held-out prediction where the others cannot estimate its mean. Without such a mean
 * to estimate, the cause can only be rounding. */
static bool check_missed_rows(const struct validating *v) {
    const model *m = v->f->fit->model;
    double missed = 0;
    for (int64_t t = 0; t < m->width; t++) {
        bool knows_mean = v->f->settings.mean == MEAN_ZERO ||
                          (v->f->settings.mean == MEAN_AVERAGE && figures_of(v, CV_ROWS)[t] > 0);
        if (figures_of(v, CV_MISSED)[t] > 0 && knows_mean)
            return fail(m->ctx, MERCER_ERROR_NUMERICAL,
                        "the held-out predictions are lost in rounding, as the matrix is too "
                        "ill-conditioned; give a larger --noise");
        if (figures_of(v, CV_ROWS)[t] == 0)
            return fail(
                m->ctx, MERCER_ERROR_INPUT,
                "no row of %s has a held-out prediction, as the other folds cannot estimate "
                "its mean, as when each fold holds a whole level of a factor; use other "
                "folds, or fewer --trend columns",
                m->schema.target_names[t]);
        missed = fmax(missed, figures_of(v, CV_MISSED)[t]);
    }
    if (missed > 0)
        warning(
            m->ctx,
            "no held-out prediction for %.0f row%s, which the scores leave out: the others "
            "cannot estimate the mean, as when a fold holds a whole level of a factor; use other "
            "folds, or fewer --trend columns",
            missed, missed > 1 ? "s" : "");
    return true;
}

/* For a line about one of several targets: the words that lead to its name, and that name. */
static const char *naming(const struct validating *v, const char *lead, int64_t target) {
    const model *m = v->f->fit->model;
    if (m->width == 1)
        return "";
    const char *text = pool_format(&v->f->fit->pool, "%s%s", lead, m->schema.target_names[target]);
    return text ? text : "";
}

static void report_scores(const struct validating *v, const struct folds *folds) {
    static const char *const keys[] = {"cv_rmse", "cv_nll", "cv_coverage", "cv_correlation",
                                       "cv_z"};
    struct fit *fit = v->f->fit;
    const model *m = fit->model;
    char title[32] = "leave-one-out";
    if (folds->count > 0 && !folds->one_each)
        snprintf(title, sizeof title, "%lld folds", (long long)folds->count);
    const char *remark = nesting_remark(fit->nesting, gp_estimates(&v->f->settings));
    for (enum validation_figure which = 0; which < CV_ROWS; which++)
        report_per_target(m->ctx, keys[which], figures_of(v, which), m->width);
    for (int64_t t = 0; t < min64(m->width, GP_SHOWN_TARGETS); t++)
        note(m->ctx,
             "%s%s%s: RMSE %.6g, NLL %.6g, 95%% coverage %.3g, correlation %.4g, z-scores' RMS "
             "%.3g%s",
             title, folds_remark(folds), naming(v, ", ", t), figures_of(v, CV_RMSE)[t],
             figures_of(v, CV_NLL)[t], figures_of(v, CV_COVERAGE)[t],
             figures_of(v, CV_CORRELATION)[t], figures_of(v, CV_Z)[t], remark);
}

static const char *error_bar_cure(const struct gp_fit *f) {
    const struct gp_settings *settings = &f->settings;
    if (f->fit->model->width > 1 && settings->shared && gp_estimates(settings))
        return "leave out --shared";
    if (settings->selection.tunes)
        return "try another kernel, or fix fewer values";
    if (gp_keeps_amplitudes(settings))
        return "the kernel's amplitude is as written, so add --fit-amplitude, or --optimize to "
               "estimate all the parameters";
    if (settings->noise_fixed)
        return "the noise is as written, so add --optimize to estimate it too";
    return "try --optimize";
}

static void judge_error_bars(const struct validating *v) {
    const model *m = v->f->fit->model;
    const struct gp_settings *settings = &v->f->settings;
    const double *z = figures_of(v, CV_Z);
    double least = 1 / (gp_cross_validates(settings) ? HONEST_FACTOR : SAMPLE_FACTOR);
    int64_t worst = -1;
    for (int64_t t = 0; t < m->width; t++) {
        bool is_judged = figures_of(v, CV_ROWS)[t] >= FEWEST_ROWS && z[t] > 0;
        if (!is_judged || (z[t] >= least && z[t] <= HONEST_FACTOR))
            continue;
        if (worst < 0 || fabs(log(z[t])) > fabs(log(z[worst])))
            worst = t;
    }
    if (worst < 0)
        return;
    warning(m->ctx,
            "the error bars%s are too %s: on %.0f held-out rows, the z-scores have a root mean "
            "square of %.3g, not 1; %s",
            naming(v, " of ", worst), z[worst] > 1 ? "narrow" : "wide",
            figures_of(v, CV_ROWS)[worst], z[worst], error_bar_cure(v->f));
}

static bool score_outputs(const struct validating *v, const struct folds *folds) {
    const struct observations *observations = &v->f->observations;
    for (int64_t g = 0; g < observations->group_count; g++)
        for (int64_t k = 0; k < observations->groups[g].count; k++)
            score_target(v, g, k);
    if (folds && !check_missed_rows(v))
        return false;
    if (folds)
        report_scores(v, folds);
    judge_error_bars(v);
    return true;
}

/* A round of nesting keeps its outputs for the whole fit, which then has no need to find them. */
static bool validate(const struct validating *v, const struct folds *folds) {
    struct fit *fit = v->f->fit;
    if (!nesting_is_done(fit->nesting) && !find_outputs(v, folds))
        return false;
    if (!nesting_exchange(fit->nesting, fit->rows, v->width, v->outputs))
        return false;
    return fit->nesting->seen || score_outputs(v, folds);
}

bool gp_validate(struct gp_fit *f, const struct folds *folds) {
    struct fit *fit = f->fit;
    const model *m = fit->model;
    bool asked = gp_cross_validates(&f->settings);
    if (!asked && !gp_doubts_error_bars(&f->settings))
        return true;
    int64_t rows = m->layout.count;
    int64_t outputs = m->width + 2 * gp_deviation_columns(m);
    struct pool pool = {.ctx = fit->ctx};
    struct validating v = {.f = f, .width = outputs + m->width + f->gp->group_count};
    v.outputs = NEW(asked ? &fit->pool : &pool, rows * v.width, double);
    v.figures = NEW(&pool, CV_FIGURES * m->width, double);
    bool ok = agree(fit->ctx);
    if (ok) {
        v.errors = v.outputs + outputs * rows;
        v.variances = v.errors + m->width * rows;
        ok = validate(&v, asked ? folds : NULL);
    }
    if (asked) {
        fit->cross_validated = v.outputs;
        fit->cv_outputs = outputs;
    }
    pool_release(&pool);
    return agree(fit->ctx) && ok;
}
