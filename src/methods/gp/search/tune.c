#include "methods/gp/search/tune.h"

#include "core/collective.h"
#include "methods/gp/search/peaks.h"

#include <math.h>

/* Where a factorisation takes time and only predictions are wanted, a search stops at a gain that
 * leaves a seventh of a standard error. */
enum { MANY_ROWS = 500 };
static const double PREDICTING_GAIN = 0.01;

/* A gain for each row that a search of open lengths does not pursue. */
static const double GAIN_PER_ROW = 1e-8;

/* The ratio of two features' ranges from which each may have a peak of its own. */
static const double UNLIKE_SCALES = 100;

/* A fit that has collapsed starts again, from the lengths times each of these in turn. */
static const double stretches[] = {0.1, 100, 0.01, 1e4};

/* The start of a strong signal, in units of the targets' variance. */
static const double STRONG_AMPLITUDE = 1e4;
static const double WEAK_NOISE = 0.01;

/* A length that ends below this share of its start may relate no two points. */
static const double VANISHED = 0.02;

/* The power of a length that the parameter is; 0 for one that is no length. */
static double length_power(const struct tunable *parameter) {
    if (parameter->slot == SLOT_GAMMA)
        return parameter->term->family->gamma_power;
    return parameter->length >= 0 ? 1 : 0;
}

static void stretch_lengths(struct gp_tuning *t, const double *start, double stretch) {
    for (int64_t p = 0; p < t->tuning.count; p++) {
        double power = length_power(&t->tuning.parameters[p]);
        double value = start[p];
        if (power != 0)
            value = fmin(fmax(value * pow(stretch, power), 1e-99), 1e99);
        *t->tuning.parameters[p].value = value;
    }
    if (gp_moves_noise(t))
        t->noise = NOISE_START * gp_noise_unit(t);
}

static bool stretch_until_informative(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    for (int64_t k = 0; k < COUNT_OF(stretches); k++) {
        if (!climb_has_collapsed(c) || !climb_has_steps_left(c))
            break;
        stretch_lengths(t, start, stretches[k]);
        if (!gp_match_variance(t))
            return false;
        gp_set_bounds(t);
        if (!climb_again(c, gp_search_kind(t), 0))
            return false;
    }
    return true;
}

static bool moves_lengths(const struct gp_tuning *t) {
    for (int64_t p = 0; p < t->kernel_count; p++)
        if (length_power(&t->tuning.parameters[p]) != 0)
            return true;
    return false;
}

/* Open lengths are tried on every scale, unless they are too many to score. Written ones lead to
 * the nearest peak, unless that explains nothing. */
static bool find_peak(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    if (!gp_start_from_pilot(t))
        return false;
    if (gp_tries_scales(t))
        return climb_highest_peak(c, start);
    return climb_first(c) && (!moves_lengths(t) || stretch_until_informative(c, start));
}

/* Values that were written far from the targets' scale may yet lie by a higher peak. */
static bool try_written_start(struct climb *c) {
    struct gp_tuning *t = c->t;
    if (!t->written || !climb_has_steps_left(c))
        return true;
    gp_move_to(t, t->written);
    return climb_again(c, gp_search_kind(t), CLEAR_GAIN);
}

/* A smooth kernel follows a wave that is shorter than its length only with a huge amplitude, so the
 * variances alone may have a second peak there. It is looked for if the first explains nothing, or
 * if an eigendecomposition or a small table makes that cheap. */
static bool try_strong_signal(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    const struct gp_settings *settings = &t->f->settings;
    if (t->kernel_count == 0 || !gp_scores(settings, t->kernel) || !gp_has_lengths(t))
        return true;
    bool has_spectrum = gp_shares_spectrum(settings, t->kernel, t->f->fit->model->width) &&
                        !t->likelihood->approximate;
    bool is_cheap = has_spectrum || t->f->fit->rows->layout.total < MANY_ROWS;
    if (!climb_has_steps_left(c) || !(is_cheap || climb_has_collapsed(c)))
        return true;
    gp_move_to(t, start);
    gp_scale_amplitudes(settings, t->kernel, STRONG_AMPLITUDE);
    if (gp_moves_noise(t))
        t->noise = WEAK_NOISE * gp_noise_unit(t);
    return climb_again(c, SEARCH_SCORING, CLEAR_GAIN);
}

/* L-BFGS may leap to where the matrix is lost in rounding, and not find its way back. Scoring takes
 * bounded steps, and goes on from its best point. */
static bool continue_by_scoring(struct climb *c) {
    struct gp_tuning *t = c->t;
    bool lost = c->result.stalled || c->result.failures > 0;
    for (int64_t p = 0; p < t->kernel_count; p++)
        lost = lost || (t->tuning.parameters[p].additive && t->tuning.parameters[p].on_bound > 0);
    if (t->scoring || !lost || !t->information || !climb_has_steps_left(c))
        return true;
    if (!climb_again(c, SEARCH_SCORING, CLEAR_GAIN))
        return false;
    if (!c->latest.stalled && !c->latest.exhausted) /* it vouches for the maximum */
        c->result.stalled = false;
    return true;
}

/* Repeated rows draw the noise to zero so hard that L-BFGS may leap past the best length, to where
 * each point relates to its copies alone. The likelihood is flat there, and the copies hide the
 * collapse from leave-one-out. So such lengths start again, with the noise that was found. */
static bool restore_vanished_lengths(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    bool noise_vanished = gp_moves_noise(t) && t->tuning.parameters[t->kernel_count].on_bound < 0;
    if (!noise_vanished || !t->information || !climb_has_steps_left(c))
        return true;
    bool any = false;
    for (int64_t p = 0; p < t->kernel_count; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        double power = length_power(parameter);
        if (power == 0 || pow(*parameter->value / start[p], 1 / power) > VANISHED)
            continue;
        *parameter->value = start[p] * pow(stretches[0], power);
        any = true;
    }
    return !any || climb_again(c, SEARCH_SCORING, CLEAR_GAIN);
}

/* In a dot product of features on unlike scales, the likelihood has a peak for each scale, and the
 * start lies by that of the widest. This one lies by that of the narrowest. */
static bool try_narrow_features(struct climb *c, const double *start) {
    struct gp_tuning *t = c->t;
    double ratio = 1;
    if (!t->information || !climb_has_steps_left(c))
        return true;
    if (!gp_feature_spread(t, &ratio))
        return false;
    if (ratio < UNLIKE_SCALES)
        return true;
    gp_move_to(t, start);
    for (int64_t p = 0; p < t->kernel_count; p++)
        if (t->tuning.parameters[p].additive)
            *t->tuning.parameters[p].value *= fmin(ratio * ratio, 1e10);
    return climb_again(c, SEARCH_SCORING, CLEAR_GAIN);
}

/* Is it the default fit, whose amplitude and noise nobody has asked to know? Targets with their own
 * parameters are not, as pasting their kernel back must lead to the same values from another start.
 */
static bool only_predicts(const struct gp_tuning *t) {
    return !t->optimizes && !t->f->settings.fit_amplitude && !t->f->gp->separate &&
           t->kernel_count == 1 && kernel_has_open_length(t->kernel);
}

static bool begin_round(struct climb *c) {
    struct gp_tuning *t = c->t;
    int64_t rows = c->observations->rows->layout.total;
    c->round.last = true;
    if (gp_tries_scales(t))
        c->round.tolerance = GAIN_PER_ROW * (double)rows;
    if (only_predicts(t) && rows >= MANY_ROWS)
        c->round.tolerance = PREDICTING_GAIN;
    kernel_refresh(t->kernel);
    if (!t->likelihood->approximate)
        return true;
    return t->likelihood->approximate(t->evaluator, t->kernel, &t->observations, &c->round);
}

/* Each round has a likelihood of its own, so no value from before counts in it. */
static bool finish_rounds(struct climb *c) {
    while (!c->round.last && climb_has_steps_left(c)) {
        c->round.number++;
        c->best.value = -INFINITY;
        if (!begin_round(c) || !climb_first(c))
            return false;
    }
    c->result.exhausted = c->result.exhausted || !c->round.last;
    return true;
}

bool gp_search(struct gp_tuning *t) {
    struct pool *pool = &t->tuning.pool;
    int64_t count = t->tuning.count;
    if (t->scoring || count <= MOST_INFORMED)
        t->information = NEW(pool, count * count, double);
    const double *start = gp_copy_values(t);
    struct climb c;
    return climb_create(t, &t->observations, &c) && begin_round(&c) && find_peak(&c, start) &&
           try_written_start(&c) && try_strong_signal(&c, start) && continue_by_scoring(&c) &&
           restore_vanished_lengths(&c, start) && try_narrow_features(&c, start) &&
           finish_rounds(&c) && climb_measure(&c) &&
           gp_judge_search(t, &c.result, climb_has_collapsed(&c));
}
