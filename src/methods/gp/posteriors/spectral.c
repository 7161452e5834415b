/* The exact posterior of separate targets whose kernels are multiples of one. An eigendecomposition
 * for each pattern of missing values serves all their fits and variances. Folds and joint draws
 * take a Cholesky factor for each target. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "methods/gp/algebra/factors.h"
#include "methods/gp/algebra/held_out.h"
#include "methods/gp/algebra/spectra.h"
#include "methods/gp/algebra/spread.h"
#include "methods/gp/amplitudes.h"
#include "methods/gp/gram.h"
#include "methods/gp/kernels.h"
#include "methods/gp/posteriors/posterior.h"
#include "operator/gram.h"

#include <math.h>

/* The rows whose variances are found at once. */
enum { STRIP_ROWS = 512 };

/* How many targets a pattern needs for its decomposition to pay. That takes 4 n^3 flops, which is
 * about one search on all the rows, or twelve factors. An iteration takes about 1000 n^2. */
static int64_t targets_to_pay(const struct gp_problem *problem) {
    if (gp_searched_rows(problem) == problem->rows)
        return 2;
    if (problem->settings->mean_only)
        return max64(12, problem->rows / 250);
    return 12;
}

static bool serves(const struct gp_problem *problem) {
    if (problem->settings->linear.solver ||
        !gp_shares_spectrum(problem->settings, problem->kernel, problem->targets) ||
        problem->targets < problem->patterns * targets_to_pay(problem))
        return false;
    struct estimate estimate =
        eigenbasis_estimate(grid_first(problem->place), problem->rows, problem->patterns);
    return estimate.bytes <= problem->room && !estimate.unindexable;
}

/* Leaves its coefficients rotated. */
static bool solve_target(struct gp_fit *f, int64_t t, double *b) {
    model *m = f->fit->model;
    const struct gp_group *group = &f->gp->groups[t];
    const struct eigenbasis *eigenbasis = gp_spectrum_of(m, t);
    struct pool pool = {.ctx = m->ctx};
    struct rotated_process rotated;
    bool ok = rotated_create(&pool, eigenbasis, group->scale, group->noise, &rotated) &&
              rotated_solve(&rotated, gp_rotated_target(m, t),
                            m->coefficients + t * m->layout.count, b, &f->likelihoods[t]);
    if (ok) {
        gp_set_mean(m, t, f->observations.groups[t].averages[0], &eigenbasis->process, b);
        process_mean_errors(&eigenbasis->process, rotated.inverse_r,
                            f->mean_errors + t * f->gp->basis_count);
    }
    pool_release(&pool);
    return ok;
}

/* Given K alpha, which it overwrites. */
static bool check_target(struct gp_fit *f, int64_t t, const double *b, double *image) {
    const model *m = f->fit->model;
    int64_t rows = m->layout.count;
    struct spectral_solution solution = {.scale = f->gp->groups[t].scale,
                                         .noise = f->gp->groups[t].noise,
                                         .values = f->observations.groups[t].values,
                                         .row_noise = gp_row_noise(m, t),
                                         .alpha = m->coefficients + t * rows,
                                         .b = b};
    double energy = solution.scale * accurate_total(m->ctx, rows, solution.alpha, image);
    f->norms[t] = sqrt(fmax(0, energy));
    struct finished_solve solve = spectral_check(gp_spectrum_of(m, t), &solution, image);
    solve.limit = f->settings.linear.rounding_limit;
    f->residuals[t] = solve.residual;
    return residual_accept(m->ctx, solve);
}

static bool multiply_coefficients(model *m, double *images) {
    struct linear_operator *gram = gp_base_gram(m);
    bool ok = gram && operator_apply(gram, CHECKING, m->width, m->coefficients, images);
    gram_release(&gram);
    return ok;
}

static bool condition(struct gp_fit *f) {
    model *m = f->fit->model;
    int64_t rows = m->layout.count;
    int64_t q = f->gp->basis_count;
    struct pool pool = {.ctx = m->ctx};
    enum phase outer = phase_enter(m->ctx, PHASE_SOLVE);
    double *b = NEW(&pool, q * m->width, double);
    double *images = NEW(&pool, rows * m->width, double);
    bool ok = agree(m->ctx);
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = solve_target(f, t, b + t * q);
    ok = ok && gp_rotate_targets(m, FROM_EIGENBASIS, m->coefficients) &&
         multiply_coefficients(m, images);
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = check_target(f, t, b + t * q, images + t * rows);
    f->has_likelihood = true;
    report_text(m->ctx, "solver", "dense");
    phase_leave(m->ctx, outer);
    pool_release(&pool);
    return ok;
}

static bool hold_out(struct gp_fit *f, const struct folds *folds, double *errors,
                     double *variances) {
    if (folds && folds->count > 0)
        return gp_hold_out_by_factors(f, folds, errors, variances);
    const model *m = f->fit->model;
    bool ok = true;
    for (int64_t p = 0; ok && p < f->gp->pattern_count; p++) {
        struct pool pool = {.ctx = m->ctx};
        struct spectral_targets targets;
        ok = gp_targets_of_pattern(&pool, m, p, &targets) &&
             spectral_leave_out(&targets, m->coefficients, errors, variances);
        pool_release(&pool);
    }
    return ok;
}

static bool has_room(model *m) {
    const struct gp *gp = m->cache;
    if (gp->spectra)
        return true;
    struct estimate estimate =
        eigenbasis_estimate(grid_placement(m->ctx), m->layout.total, gp->pattern_count);
    return memory_fits(m->ctx, estimate.bytes) && !any_across(m->ctx, estimate.unindexable);
}

static bool amend_strip(const model *m, struct prepared_points *centres,
                        const struct spectral_strip *strip, double *variances) {
    const struct gp *gp = m->cache;
    bool ok = true;
    for (int64_t p = 0; ok && p < gp->pattern_count; p++) {
        struct pool pool = {.ctx = m->ctx};
        struct spectral_targets targets;
        ok = gp_targets_of_pattern(&pool, m, p, &targets) &&
             gp_fill_strip(m, centres, m->layout.count, strip->batch, strip->first, strip->count,
                           strip->cross) &&
             spectral_variances(&targets, strip, variances);
        pool_release(&pool);
    }
    return ok;
}

static bool find_variances(model *m, const struct dataset *batch, double *variances) {
    const struct gp *gp = m->cache;
    struct pool pool = {.ctx = m->ctx};
    int64_t count = batch->layout.count;
    int64_t total = batch->layout.total;
    int64_t size = m->layout.count * min64(total, STRIP_ROWS);
    struct spectral_strip strip = {
        .batch = batch, .cross = NEW(&pool, size, double), .squares = NEW(&pool, size, double)};
    double *priors = NEW(&pool, count, double);
    struct prepared_points *centres = gp_centres(&pool, m, &m->kernel);
    bool ok =
        agree(m->ctx) && gp_spectra_restore(m) && gp_prior_variances(m, centres, batch, priors);
    for (int64_t t = 0; ok && t < m->width; t++)
        for (int64_t i = 0; i < count; i++)
            variances[i + t * count] = gp->groups[t].scale * priors[i];
    for (strip.first = 0; ok && strip.first < total; strip.first += STRIP_ROWS) {
        strip.count = min64(STRIP_ROWS, total - strip.first);
        ok = amend_strip(m, centres, &strip, variances);
    }
    for (int64_t t = 0; ok && t < m->width; t++)
        ok = gp_clamp_variances(m, batch, gp->groups[t].scale, priors, variances + t * count);
    pool_release(&pool);
    return ok;
}

/* Each target's pattern, from 1. */
static json_t *save(const struct gp_fit *f) {
    json_t *patterns = json_array();
    for (int64_t t = 0; t < f->gp->group_count; t++)
        json_array_append_new(patterns, json_integer(f->gp->groups[t].pattern + 1));
    return patterns;
}

/* Patterns are numbered in the order of their first targets. */
static bool load(model *m, const json_t *patterns) {
    struct gp *gp = m->cache;
    if (!model_require(m, gp->separate && !gp->own_kernels))
        return false;
    for (int64_t t = 0; t < gp->group_count; t++) {
        json_int_t number = json_integer_value(json_array_get(patterns, (size_t)t));
        if (!model_require(m, number >= 1 && number <= gp->pattern_count + 1 &&
                                  gp->groups[t].noise > 0))
            return false;
        gp->groups[t].pattern = number - 1;
        gp->pattern_count = max64(gp->pattern_count, number);
    }
    return true;
}

static void forecast_preparation(struct forecast *f, const struct gp_problem *problem) {
    int64_t n = problem->rows;
    struct estimate *step =
        forecast_add(f, "decompose", eigenbasis_estimate(f->place, n, problem->patterns));
    if (f->workload->patterns == 0 && option_given(f->opts, "missing"))
        step->assumes = "that all targets have the same rows";
    forecast_hold(f, (double)problem->patterns * matrix_full_bytes(f->place, n, n, n));
}

static void forecast(struct forecast *f, const struct gp_problem *problem) {
    const struct gp_settings *settings = problem->settings;
    f->solver = "dense";
    if (settings->selection.has_folds)
        gp_forecast_held_out(f, problem);
    struct estimate *predicting = gp_forecast_expansion(f, problem);
    if (settings->mean_only || f->workload->predicted == 0)
        return;
    struct estimate spread = gp_spread_estimate(f, problem, f->room);
    predicting->bytes += spread.bytes;
    if (!gp_joint_option(settings)) { /* a rotation takes twice the flops of a triangular solve */
        predicting->work = work_plus(predicting->work, 2 * (double)problem->patterns, spread.work);
        return;
    }
    struct estimate factor = dense_factor.estimate(f->place, problem->rows);
    double targets = (double)problem->targets;
    predicting->bytes += gp_kept_factor_bytes(f, problem, predicting->bytes);
    predicting->work = work_plus(predicting->work, targets, work_plus(spread.work, 1, factor.work));
}

const struct gp_posterior gp_spectral_posterior = {.serves = serves,
                                                   .forecast_preparation = forecast_preparation,
                                                   .forecast = forecast,
                                                   .keeps_spectra = true,
                                                   .prepare = gp_spectra_create,
                                                   .condition = condition,
                                                   .hold_out = hold_out,
                                                   .variances = find_variances,
                                                   .has_room = has_room,
                                                   .joint = gp_joint_by_factor,
                                                   .setting = "spectra",
                                                   .save = save,
                                                   .load = load,
                                                   .release = gp_spectra_release};
