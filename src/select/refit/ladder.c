#include "select/refit/ladder.h"

#include "core/progress.h"
#include "core/text/text.h"
#include "select/pilot/pilot.h"

#include <math.h>

enum { USUAL_RUNGS = 8, PATIENCE = 2 };

/* In the guide: a gain too small to pursue, and a rise that ends a walk at once. */
static const double least_gain = 1e-4, clear_rise = 0.02;

struct ladder {
    const struct refit_trial *trial;
    context *ctx;
    const struct tunable *lambda;
    int64_t tried;
    double skipped; /* the largest lambda whose fit failed, or 0 */

    double best;
    struct trial_errors errors; /* there */
    double last_guide, worst_guide;
};

/* The guide is a logarithm, unless the loss may be negative. That one has no known scale, so it
 * goes by the range that has been seen. */
static double guide_unit(const struct ladder *l) {
    double range = l->worst_guide - l->errors.guide;
    return l->trial->learner->loss.may_be_negative && isfinite(range) ? range : 1;
}

/* A numerical failure after the first value only rules this one out. */
static bool try_value(struct ladder *l, double value) {
    struct trial_errors errors;
    double share = (double)l->tried / (double)max64(l->tried + 1, USUAL_RUNGS);
    *l->lambda->value = value;
    l->last_guide = INFINITY;
    if (!progress_step(l->ctx, "tuning lambda", share))
        return false;
    bool first = l->tried++ == 0;
    if (!trial_measure(l->trial, true, &errors)) {
        if (first || l->ctx->status != MERCER_ERROR_NUMERICAL)
            return false;
        clear_error(l->ctx);
        l->skipped = fmax(l->skipped, value);
        return true;
    }
    l->last_guide = errors.guide;
    if (first || (isfinite(errors.guide) && errors.guide > l->worst_guide))
        l->worst_guide = errors.guide;
    if (first || errors.guide < l->errors.guide - least_gain * guide_unit(l) ||
        isnan(l->errors.guide)) {
        l->best = value;
        l->errors = errors;
    }
    return true;
}

/* From the largest down, which suits the warm starts and gives ties to the larger. */
static bool try_list(struct ladder *l, const struct option_value *list) {
    for (double above = INFINITY; l->skipped == 0;) {
        double next = 0;
        for (int64_t k = 0; k < list->count; k++)
            next = list->numbers[k] < above ? fmax(next, list->numbers[k]) : next;
        if (next == 0)
            break;
        if (!try_value(l, above = next))
            return false;
    }
    return true;
}

/* Multiplies or divides the best value by ten, again and again, while that pays. */
static bool walk(struct ladder *l, double factor) {
    double value = l->best;
    int misses = 0;
    while (misses < PATIENCE) {
        value = round_to_six_digits(factor * value);
        if (value < l->lambda->lower / 3 || value > 3 * l->lambda->upper)
            break;
        if (!try_value(l, value))
            return false;
        misses = l->best == value ? 0 : misses + 1;
        if (!(l->last_guide <= l->errors.guide + clear_rise * guide_unit(l)))
            break;
    }
    return true;
}

static bool try_decades(struct ladder *l) {
    double first = *l->lambda->value;
    if (!l->trial->learner->lambda_has_unit)
        first = round_to_six_digits(pow(10, round(log10(first))));
    if (!try_value(l, first) || !walk(l, 0.1))
        return false;
    return l->best != first || walk(l, 10);
}

static bool try_between_decades(struct ladder *l) {
    double best = l->best;
    if (!try_value(l, round_to_six_digits(0.3 * best)))
        return false;
    return l->best != best || try_value(l, round_to_six_digits(3 * best));
}

static bool climb(const struct refit_trial *t, bool refine, struct ladder *l) {
    const struct learner *learner = t->learner;
    *l =
        (struct ladder){.trial = t, .ctx = t->pool->ctx, .lambda = &learner->parameters[0].tunable};
    enum phase outer = phase_enter(l->ctx, PHASE_TUNE);
    bool ok = learner->lambdas->count > 1 ? try_list(l, learner->lambdas)
                                          : try_decades(l) && (!refine || try_between_decades(l));
    phase_leave(l->ctx, outer);
    *l->lambda->value = l->best;
    return ok && (isfinite(l->errors.guide) ||
                  fail(l->ctx, MERCER_ERROR_NUMERICAL,
                       "no lambda gives a finite held-out loss; rescale the targets"));
}

bool ladder_find_start(const struct refit_trial *t) {
    struct ladder l;
    return climb(t, false, &l);
}

bool ladder_choose(const struct refit_trial *t, struct trial_errors *errors) {
    struct ladder l;
    if (!climb(t, true, &l))
        return false;
    *errors = l.errors;
    note(l.ctx, "choosing lambda: %lld values in %lld folds", (long long)l.tried,
         (long long)t->folds.count);
    bool listed = t->learner->lambdas->count > 1;
    double margin = listed ? 1 : 3;
    bool lowest = l.best <= margin * l.lambda->lower;
    if (listed && l.skipped > 0)
        warning(l.ctx, "skipped lambda %g and below, where a fit fails", l.skipped);
    if (l.tried > 1 && (lowest || margin * l.best >= l.lambda->upper))
        warning(l.ctx, "lambda ended on its %s bound, %.3g: %s", lowest ? "lower" : "upper", l.best,
                lowest ? l.lambda->at_lower : l.lambda->at_upper);
    return true;
}
