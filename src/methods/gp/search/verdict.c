/* Whether the end of a search stands, and what is said of it. */
#include "core/collective.h"
#include "core/report.h"
#include "methods/gp/search/tune.h"

#include <math.h>

/* With a noise below this share of the kernel's trace, rounding can hide the way up. */
static const double NEARLY_SINGULAR = 1e-10;

bool gp_ends_at_zero(const struct gp_tuning *t, int64_t parameter) {
    const struct tunable *p = &t->tuning.parameters[parameter];
    return t->scoring && t->information && parameter < t->kernel_count && p->additive &&
           p->on_bound < 0 && !tunable_is_on_written_bound(p);
}

static double least_row_noise(const struct gp_tuning *t) {
    const struct dataset *rows = t->observations.rows;
    if (!rows->noise)
        return 0;
    double least = INFINITY;
    for (int64_t i = 0; i < rows->layout.count; i++)
        least = fmin(least, rows->noise[i]);
    return -largest_across(t->f->fit->ctx, -least);
}

/* On rows without noise, the likelihood of a smooth kernel may rise for as long as the matrix can
 * be solved. That bounds the search as any other bound does, and the fit there is a good one. */
static bool judge_stall(struct gp_tuning *t) {
    context *ctx = t->f->fit->ctx;
    double prior = 0;
    if (!gp_mean_prior_variance(t, &prior))
        return false;
    double trace = prior * (double)t->observations.rows->layout.total;
    double noise = (t->noise + least_row_noise(t)) / t->observations.mean_weight;
    if (noise > NEARLY_SINGULAR * trace)
        return fail(ctx, MERCER_ERROR_NUMERICAL,
                    "the search stalled while the likelihood still rose, so its values are no "
                    "estimates; write --noise V and the kernel's parameters, with amplitudes as in "
                    "1*rbf%s",
                    t->optimizes ? ", and leave out --optimize" : "");
    const char *cause = "as on smooth data without noise";
    if (t->f->settings.noise_fixed)
        cause = "so the noise that is given may be too small for these rows";
    remark_warning(
        t->remarks,
        "the likelihood rises until the matrix is singular in double precision, %s; the fit is "
        "the last one that could be solved, and its variances are no estimates",
        cause);
    return true;
}

static bool judge_cut(const struct gp_tuning *t) {
    context *ctx = t->f->fit->ctx;
    long long evaluations = t->tuning.evaluations;
    const char *cure = "give";
    if (!t->optimizes)
        cure = "write --noise V and amplitudes as in 1*rbf, or give --optimize with";
    if (!t->f->settings.selection.tune_steps)
        return fail(ctx, MERCER_ERROR_NUMERICAL,
                    "the search had not converged after %lld evaluations; %s --tune-steps N, which "
                    "accepts the best values of N evaluations",
                    evaluations, cure);
    remark_warning(
        t->remarks,
        "the search stopped after %lld evaluations, before it had converged; raise --tune-steps",
        evaluations);
    return true;
}

static bool judge_ending(struct gp_tuning *t, const struct search_result *result) {
    t->unconverged = result->exhausted || result->stalled;
    if (!t->unconverged)
        return true;
    report_set(t->f->fit->ctx, "converged", json_false());
    if (result->exhausted)
        return judge_cut(t);
    return judge_stall(t);
}

static const char *what_moved(const struct gp_tuning *t) {
    if (t->optimizes)
        return "tuned";
    if (t->f->settings.noise_fixed && t->kernel_count > 1)
        return "estimated the amplitudes";
    if (t->f->settings.noise_fixed)
        return "estimated an amplitude";
    if (t->kernel_count == 0)
        return "estimated the noise";
    if (t->kernel_count == 1)
        return "estimated the noise and an amplitude";
    return "estimated the noise and the amplitudes";
}

/* A scored variance on its lower bound will be zero, which is an answer. So is a noise there, in a
 * search that was not asked for. */
static bool warn_of_bounds(struct gp_tuning *t) {
    struct tuning shown = t->tuning;
    shown.parameters = NEW(&t->tuning.pool, shown.count, struct tunable);
    if (!agree(t->tuning.pool.ctx))
        return false;
    for (int64_t p = 0; p < shown.count; p++) {
        shown.parameters[p] = t->tuning.parameters[p];
        bool lacks_noise = p == t->kernel_count && shown.parameters[p].on_bound < 0 &&
                           !tunable_is_on_written_bound(&shown.parameters[p]);
        if (gp_ends_at_zero(t, p) || (lacks_noise && !t->optimizes))
            shown.parameters[p].on_bound = 0;
    }
    tuning_remark_on_bounds(&shown, shown.count, t->remarks);
    return true;
}

static const char *collapse_advice(const struct gp_tuning *t) {
    for (int64_t k = 0; k < t->kernel->term_count; k++) {
        const struct term *term = &t->kernel->terms[k];
        if (term->length_count > 0 && term->family->length == 0 && !term->open_length)
            return "leave the kernel's lengths out to have them chosen";
    }
    return "the features may say little of the target";
}

bool gp_judge_search(struct gp_tuning *t, const struct search_result *result, bool collapsed) {
    remark_note(t->remarks, "%s on %lld rows, in %lld evaluations of the likelihood", what_moved(t),
                (long long)t->observations.rows->layout.total, (long long)t->tuning.evaluations);
    if (!judge_ending(t, result) || !warn_of_bounds(t))
        return false;
    t->collapsed = collapsed && (gp_has_lengths(t) || !t->scoring);
    if (t->collapsed)
        remark_warning(
            t->remarks,
            "the fit has collapsed to the mean, which predicts a row left out about as well; %s",
            collapse_advice(t));
    if (t->observations.most_variance > 100 * t->observations.least_variance)
        remark_warning(t->remarks,
                       "the targets share one amplitude and noise, but their variances range from "
                       "%.3g to %.3g; rescale them, or leave out --shared",
                       t->observations.least_variance, t->observations.most_variance);
    return true;
}
