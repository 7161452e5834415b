#include "select/refit/ladder.h"

#include "core/progress.h"
#include "core/text/text.h"
#include "select/pilot/pilot.h"

#include <math.h>

enum { USUAL_RUNGS = 8, PATIENCE = 2 };

/* In the surrogate: a gain too small to pursue, and a rise that ends a walk at once. */
static const double least_gain = 1e-4, clear_rise = 0.02;

struct ladder {
    const struct refit_trial *trial;
    context *ctx;
    const struct tunable *lambda;
    int64_t tried;
    double skipped; /* the largest lambda whose fit failed, or 0 */

    double best;
    struct trial_errors errors; /* there */
    double last_surrogate, worst_surrogate;
};

/* The surrogate is a logarithm, unless the loss may be negative. That one has no known scale, so it
 * goes by the range that has been seen. */
static double surrogate_unit(const struct ladder *ladder) {
    double range = ladder->worst_surrogate - ladder->errors.surrogate;
    if (ladder->trial->learner->loss.may_be_negative && isfinite(range))
        return range;
    return 1;
}

/* A numerical failure after the first value only rules this one out. */
static bool try_value(struct ladder *ladder, double value) {
    struct trial_errors errors;
    double share = (double)ladder->tried / (double)max64(ladder->tried + 1, USUAL_RUNGS);
    *ladder->lambda->value = value;
    ladder->last_surrogate = INFINITY;
    if (!progress_step(ladder->ctx, "tuning lambda", share))
        return false;
    bool first = ladder->tried == 0;
    ladder->tried++;
    if (!trial_measure(ladder->trial, true, &errors)) {
        if (first || ladder->ctx->status != MERCER_ERROR_NUMERICAL)
            return false;
        clear_error(ladder->ctx);
        ladder->skipped = fmax(ladder->skipped, value);
        return true;
    }
    ladder->last_surrogate = errors.surrogate;
    if (first || (isfinite(errors.surrogate) && errors.surrogate > ladder->worst_surrogate))
        ladder->worst_surrogate = errors.surrogate;
    if (first ||
        errors.surrogate < ladder->errors.surrogate - least_gain * surrogate_unit(ladder) ||
        isnan(ladder->errors.surrogate)) {
        ladder->best = value;
        ladder->errors = errors;
    }
    return true;
}

/* 0 if there is none. */
static double largest_below(const struct option_value *list, double limit) {
    double largest = 0;
    for (int64_t k = 0; k < list->count; k++)
        if (list->numbers[k] < limit)
            largest = fmax(largest, list->numbers[k]);
    return largest;
}

/* From the largest down, which suits the warm starts and gives ties to the larger. */
static bool try_list(struct ladder *ladder, const struct option_value *list) {
    double value = largest_below(list, INFINITY);
    while (value > 0 && ladder->skipped == 0) {
        if (!try_value(ladder, value))
            return false;
        value = largest_below(list, value);
    }
    return true;
}

/* Multiplies or divides the best value by ten, again and again, while that pays. */
static bool walk(struct ladder *ladder, double factor) {
    double value = ladder->best;
    int misses = 0;
    while (misses < PATIENCE) {
        value = round_to_six_digits(factor * value);
        if (value < ladder->lambda->lower / 3 || value > 3 * ladder->lambda->upper)
            break;
        if (!try_value(ladder, value))
            return false;
        misses = ladder->best == value ? 0 : misses + 1;
        if (!(ladder->last_surrogate <=
              ladder->errors.surrogate + clear_rise * surrogate_unit(ladder)))
            break;
    }
    return true;
}

static bool try_decades(struct ladder *ladder) {
    double first = *ladder->lambda->value;
    if (!ladder->trial->learner->lambda_has_unit)
        first = round_to_six_digits(pow(10, round(log10(first))));
    if (!try_value(ladder, first) || !walk(ladder, 0.1))
        return false;
    if (ladder->best != first)
        return true;
    return walk(ladder, 10);
}

static bool try_between_decades(struct ladder *ladder) {
    double best = ladder->best;
    if (!try_value(ladder, round_to_six_digits(0.3 * best)))
        return false;
    if (ladder->best != best)
        return true;
    return try_value(ladder, round_to_six_digits(3 * best));
}

static bool try_values(struct ladder *ladder, bool refine) {
    const struct option_value *lambdas = ladder->trial->learner->lambdas;
    if (lambdas->count > 1)
        return try_list(ladder, lambdas);
    if (refine)
        return try_decades(ladder) && try_between_decades(ladder);
    return try_decades(ladder);
}

static bool climb(const struct refit_trial *t, bool refine, struct ladder *ladder) {
    const struct learner *learner = t->learner;
    *ladder =
        (struct ladder){.trial = t, .ctx = t->pool->ctx, .lambda = &learner->parameters[0].tunable};
    enum phase outer = phase_enter(ladder->ctx, PHASE_TUNE);
    bool ok = try_values(ladder, refine);
    phase_leave(ladder->ctx, outer);
    *ladder->lambda->value = ladder->best;
    if (ok && !isfinite(ladder->errors.surrogate))
        return fail(ladder->ctx, MERCER_ERROR_NUMERICAL,
                    "no lambda gives a finite held-out loss; rescale the targets");
    return ok;
}

bool ladder_find_start(const struct refit_trial *t) {
    struct ladder ladder;
    return climb(t, false, &ladder);
}

static void warn_of_bounds(const struct ladder *ladder, double margin) {
    const char *side = NULL;
    const char *meaning = NULL;
    if (ladder->best <= margin * ladder->lambda->lower) {
        side = "lower";
        meaning = ladder->lambda->at_lower;
    } else if (margin * ladder->best >= ladder->lambda->upper) {
        side = "upper";
        meaning = ladder->lambda->at_upper;
    }
    if (side)
        warning(ladder->ctx, "lambda ended on its %s bound, %.3g: %s", side, ladder->best, meaning);
}

bool ladder_choose(const struct refit_trial *t, struct trial_errors *errors) {
    struct ladder ladder;
    if (!climb(t, true, &ladder))
        return false;
    *errors = ladder.errors;
    note(ladder.ctx, "choosing lambda: %lld values in %lld folds", (long long)ladder.tried,
         (long long)t->folds.count);
    bool listed = t->learner->lambdas->count > 1;
    if (listed && ladder.skipped > 0)
        warning(ladder.ctx, "skipped lambda %g and below, where a fit fails", ladder.skipped);
    if (ladder.tried > 1)
        warn_of_bounds(&ladder, listed ? 1 : 3);
    return true;
}
