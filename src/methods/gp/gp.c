/* Gaussian-process regression and kriging. */
#include "core/collective.h"
#include "core/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "methods/gp/posterior.h"
#include "methods/gp/tune.h"
#include "methods/plot.h"
#include "solve/linear/direct.h"

#include <math.h>
#include <string.h>

/* Up to here, --mean-only factors all the same, and so has a likelihood. */
enum { FACTOR_ANYWAY_ROWS = 2500, SHOWN_SLOPES = 8 };

static bool is_iterative(const options *opts) {
    return option_is(opts, "solver", "mixed") || option_is(opts, "solver", "cg");
}

/* The option, if any, that asks for the joint posterior. */
static const char *joint_option(const options *opts) {
    if (option_given(opts, "samples"))
        return "samples";
    return option_given(opts, "covariance") ? "covariance" : NULL;
}

static bool check(const options *opts) {
    context *ctx = opts->pool.ctx;
    const char *joint = joint_option(opts);
    bool mean_only = option_given(opts, "mean-only");
    if (!fit_check_tuning(opts))
        return false;
    if (option_given(opts, "noise-column") && option_given(opts, "noise-std-column"))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--noise-column and --noise-std-column both give each row's noise; keep one");
    if (option_given(opts, "trend") && option_given(opts, "mean") &&
        !option_is(opts, "mean", "constant"))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--trend estimates a constant with its slopes; leave out --mean %s",
                    option_text(opts, "mean"));
    if (mean_only && (joint || option_given(opts, "test-diagonal")))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--%s is for the posterior's spread, which --mean-only skips; keep one",
                    joint ? joint : "test-diagonal");
    if (option_given(opts, "test-diagonal") && !option_given(opts, "test"))
        return fail(ctx, MERCER_ERROR_USAGE, "--test-diagonal goes with --test; give that too");
    return mean_only || !is_iterative(opts) ||
           fail(ctx, MERCER_ERROR_USAGE,
                "deviations and the likelihood need a Cholesky factor in double precision, which "
                "--solver %s does not make; add --mean-only, or leave out --solver",
                option_text(opts, "solver"));
}

static bool wants_factor(const struct fit *fit) {
    return !option_given(fit->opts, "mean-only") || option_is(fit->opts, "solver", "cholesky") ||
           (!is_iterative(fit->opts) && fit->rows->layout.total <= FACTOR_ANYWAY_ROWS &&
            memory_fits(fit->ctx, direct_bytes(&fit->grid, fit->rows->layout.total, DOUBLE)));
}

/* Refuses what would otherwise come to light after the tuning. */
static bool check_data(const struct fit *fit, const struct observations *observations) {
    const options *opts = fit->opts;
    const char *joint = joint_option(opts);
    if (joint && option_given(opts, "test") && kernel_is_precomputed(&fit->model->kernel))
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--%s needs the kernel among the test rows, which a precomputed K(test, train) "
                    "lacks; put all rows into DATA, and leave the new ones' targets empty under "
                    "--missing drop",
                    joint);
    if (option_given(opts, "covariance") && observations->group_count > 1)
        return fail(fit->ctx, MERCER_ERROR_USAGE,
                    "--covariance writes one matrix, but targets that are missing on different "
                    "rows have one each; fit them apart");
    return option_given(opts, "mean-only") ||
           memory_require(fit->ctx, direct_bytes(&fit->grid, fit->rows->layout.total, DOUBLE),
                          "the factorisation behind the deviations",
                          "use more nodes, fewer rows (--train-rows), or --mean-only");
}

struct conditioning {
    struct fit *fit;
    struct gp *gp;
    const struct observations *observations;
    bool factored;
    struct linear_solution effort;
    double *likelihoods, *residuals, *norms; /* per target */
};

static void collect(struct conditioning *c, const struct target_group *group,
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
    c->effort.solver = solution->solver;
    c->effort.iterations += solution->iterations;
    c->effort.flops += solution->flops;
}

/* Leaves the factor in the model, for the deviations. */
static bool condition_group(struct conditioning *c, int64_t index) {
    struct fit *fit = c->fit;
    model *m = fit->model;
    const struct target_group *group = &c->observations->groups[index];
    struct process *process = &c->gp->processes[index];
    struct linear_settings settings = linear_settings_from(fit->opts);
    struct pool pool = {.ctx = fit->ctx};
    int64_t rows = m->layout.count;
    struct linear_solution solution = {.x = NEW(&pool, rows * group->count, double),
                                       .b = NEW(&pool, c->gp->basis_count * group->count, double),
                                       .residuals = NEW(&pool, group->count, double),
                                       .energies = NEW(&pool, group->count, double)};
    bool mean_only = option_given(fit->opts, "mean-only");
    bool ok = agree(fit->ctx) && (mean_only || gp_make_room(m)) &&
              process_create(&fit->gram, m->extras + index * rows, c->gp->basis_count,
                             fit->rows->trend, fit->rows->lines, process) &&
              (!c->factored || process_factor(process)) &&
              linear_solve(&process->system, &settings, group->count, group->values, &solution);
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

static void record_trend(const struct conditioning *c) {
    model *m = c->fit->model;
    int64_t trends = m->schema.trend_count;
    report_list(m->ctx, "trend", c->gp->slopes, trends * m->width);
    json_object_set(m->settings, "trend", report_get(m->ctx, "trend"));
    for (int64_t k = 0; m->width == 1 && k < min64(trends, SHOWN_SLOPES); k++)
        note(m->ctx, "slope for %s: %.6g", m->schema.trend_names[k], c->gp->slopes[k]);
}

static void record(const struct conditioning *c) {
    static const char *const mean_names[] = {"zero", "average", "constant"};
    struct fit *fit = c->fit;
    model *m = fit->model;
    const char *mean = mean_names[c->observations->mean];
    json_object_set_new(m->settings, "mean", json_string(mean));
    if (option_given(fit->opts, "mean-only"))
        json_object_set_new(m->settings, "mean_only", json_true());
    if (c->gp->group_count > 1) {
        json_t *groups = json_array();
        for (int64_t t = 0; t < m->width; t++)
            json_array_append_new(groups, json_integer(c->gp->group_of[t] + 1));
        json_object_set_new(m->settings, "groups", groups);
    }
    note(fit->ctx, "noise: %s%s", fit_record(fit, "noise", &c->gp->noise, 1),
         fit->rows->noise ? ", plus each row's own" : "");
    if (c->observations->mean != MEAN_ZERO)
        note(fit->ctx, "mean (%s): %s", mean, fit_record(fit, "intercept", m->offsets, m->width));
    if (m->schema.trend_count > 0)
        record_trend(c);
    if (c->factored)
        note(fit->ctx, "log marginal likelihood: %s",
             fit_record(fit, "log_marginal_likelihood", c->likelihoods, m->width));
    fit_record(fit, "rkhs_norm", c->norms, m->width);
    fit_record(fit, "residual", c->residuals, m->width);
    linear_report(fit->ctx, &c->effort);
}

static bool condition(struct fit *fit, const struct observations *observations, double noise) {
    model *m = fit->model;
    const struct dataset *rows = fit->rows;
    struct conditioning c = {.fit = fit,
                             .observations = observations,
                             .factored = wants_factor(fit),
                             .likelihoods = NEW(&fit->pool, rows->target_count, double),
                             .residuals = NEW(&fit->pool, rows->target_count, double),
                             .norms = NEW(&fit->pool, rows->target_count, double)};
    c.gp = gp_create(m, &fit->grid, observations);
    if (!c.gp)
        return false;
    c.gp->noise = noise;
    bool ok = set_centres(fit, observations, noise) &&
              gram_create(&c.gp->grid, &m->kernel, &m->layout, &m->centers, &fit->gram);
    for (int64_t g = 0; ok && g < observations->group_count; g++)
        ok = condition_group(&c, g);
    if (ok && !(all_finite(m->width * m->layout.count, m->coefficients) &&
                all_finite(m->width, m->offsets)))
        fail(fit->ctx, MERCER_ERROR_NUMERICAL,
             "the coefficients overflow; rescale the targets, or raise --noise");
    ok = ok && agree(fit->ctx);
    if (ok && kernel_is_precomputed(&m->kernel) && option_given(fit->opts, "model") &&
        !option_given(fit->opts, "mean-only"))
        ok = gp_remember_matrix(m, fit->opts, rows->name, &fit->gram);
    if (ok)
        record(&c);
    gram_release(&fit->gram);
    return ok;
}

/* With --test, the covariance is written as its rows are predicted. */
static bool write_own_covariance(struct fit *fit) {
    const struct dataset *all = &fit->training.all;
    struct gp_joint joint = {.covariance = option_text(fit->opts, "covariance")};
    if (!joint.covariance || option_given(fit->opts, "test"))
        return true;
    enum phase outer = phase_enter(fit->ctx, PHASE_PREDICT);
    double *variances = NEW(&fit->pool, all->layout.count, double);
    bool ok = agree(fit->ctx) && gp_joint(fit->model, 0, all, &joint, variances);
    phase_leave(fit->ctx, outer);
    return ok;
}

static enum prior_mean prior_mean(const options *opts) {
    if (option_given(opts, "trend") || option_is(opts, "mean", "constant"))
        return MEAN_ESTIMATED;
    return option_is(opts, "mean", "zero") ? MEAN_ZERO : MEAN_AVERAGE;
}

static bool fit_gp(struct fit *fit) {
    struct observations observations;
    double noise = 0;
    return observations_create(&fit->pool, fit->rows, prior_mean(fit->opts), &observations) &&
           check_data(fit, &observations) && gp_choose_parameters(fit, &observations, &noise) &&
           condition(fit, &observations, noise) && write_own_covariance(fit);
}

static bool plot(struct fit *fit, const char *path) {
    ((struct gp *)fit->model->cache)->drawing = true;
    return plot_posterior(fit, path);
}

const struct method gp_method = {.kind = {"gp", gp_describe, gp_predict, gp_release},
                                 .targets = TARGET_NUMBERS,
                                 .check = check,
                                 .fit = fit_gp,
                                 .plot = plot};
