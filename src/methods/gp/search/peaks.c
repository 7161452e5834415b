#include "methods/gp/search/peaks.h"

#include "select/lengths.h"
#include "solve/gp/missing.h"

#include <math.h>

/* A dense likelihood is first explored on an eighth of its rows, but on no fewer than this, and
 * only if that leaves out at least half of them. A gain below SAMPLE_GAIN is not pursued there. */
enum { FEWEST_SAMPLE_ROWS = 400, SAMPLE_DIVISOR = 8 };
static const double SAMPLE_GAIN = 0.1;

/* From a sample's peak, all the rows start with no amplitude below this share of its first start,
 * and no length above this many median distances. Beyond those the likelihood is flat. */
static const double LEAST_AMPLITUDE = 0.01;
static const double MOST_MEDIANS = 30;

/* A sample hides fine structure only where the shortest scale is this far below the longest. */
static const double FINE_STRUCTURE = 8;

/* Lengths within this factor lead to the same peak. */
static const double SAME_SCALE = 2;

/* Where a term has several lengths, those of the best point shrink by this factor: all together,
 * and then alone for so many of the features that matter most. */
static const double SHRINKING = 0.1;
enum { SINGLE_FEATURES = 3 };

/* A shorter length starts with this share of the best noise, as it is to explain some of that. */
static const double NOISE_KEPT = 0.1;
static const double LEAST_NOISE_START = 1e-6;

/* Where a term's first length lies among the parameters. */
static int64_t first_length(const struct gp_tuning *t, const struct term *term) {
    int64_t p = 0;
    while (t->tuning.parameters[p].value != &term->lengths[0].value)
        p++;
    return p;
}

static int64_t count_rows(const struct climb *c) {
    return c->observations->rows->layout.total;
}

static bool is_same_scale(double a, double b) {
    return a < SAME_SCALE * b && b < SAME_SCALE * a;
}

static void restart_amplitudes(struct gp_tuning *t, const double *start) {
    for (int64_t p = 0; p < t->kernel_count; p++)
        if (!t->tuning.parameters[p].term)
            *t->tuning.parameters[p].value = start[p];
}

/* From its best value, for a move to a shorter or a longer length. */
static void restart_noise(struct gp_tuning *t, bool shorter) {
    if (!gp_moves_noise(t))
        return;
    if (shorter)
        t->noise = fmax(NOISE_KEPT * t->noise, LEAST_NOISE_START * gp_noise_unit(t));
    else
        t->noise = fmax(t->noise, NOISE_START * gp_noise_unit(t));
}

/* Several lengths of one term get the proportions of the first start. */
static void restart_term(struct gp_tuning *t, const double *start, struct term *term,
                         double length) {
    for (int64_t p = 0; p < t->kernel_count; p++)
        if (t->tuning.parameters[p].term == term)
            *t->tuning.parameters[p].value = start[p];
    term_set_length(term, length);
}

/* From the best point, with one term moved to another scale. Several lengths have no one scale at
 * the best point, so theirs is compared with the first start. */
static bool try_length(struct climb *c, const double *start, struct term *term, double length) {
    double found = term->lengths[0].value;
    double tried = term->ard ? start[first_length(c->t, term)] : found;
    if (!climb_has_steps_left(c) || is_same_scale(length, tried))
        return true;
    restart_amplitudes(c->t, start);
    restart_noise(c->t, term->ard || length < found);
    restart_term(c->t, start, term, length);
    return climb_to_beat_best(c);
}

/* How many of the term's features matter more than this one. The first start has their lengths in
 * proportion to their spreads. */
static int64_t count_more_relevant(const struct gp_tuning *t, const double *start,
                                   const struct term *term, int64_t feature) {
    const double *spreads = start + first_length(t, term);
    double own = term->lengths[feature].value / spreads[feature];
    int64_t count = 0;
    for (int64_t k = 0; k < term->length_count; k++)
        if (term->lengths[k].value / spreads[k] < (1 - 1e-3) * own)
            count++;
    return count;
}

/* The scales shorten every feature, but a quick wave along some hides among the others. The
 * amplitudes stay, as the features that keep a long length may need them large. */
static bool try_shorter_features(struct climb *c, const double *start, struct term *term) {
    if (term->length_count < 2 || !climb_has_steps_left(c))
        return true;
    restart_noise(c->t, true);
    term_set_length(term, SHRINKING * term->lengths[0].value);
    bool ok = climb_to_beat_best(c);
    for (int64_t k = 0; ok && k < term->length_count; k++) {
        if (!climb_has_steps_left(c) ||
            count_more_relevant(c->t, start, term, k) >= SINGLE_FEATURES)
            continue;
        restart_noise(c->t, true);
        term->lengths[k].value *= SHRINKING;
        ok = climb_to_beat_best(c);
    }
    return ok;
}

/* Which term takes the short scale and which the long is not changed by moving one of them. So the
 * open terms are also spread over the scales, in the order written or its reverse. */
static bool try_spread(struct climb *c, const double *start, bool reversed) {
    struct kernel *kernel = c->t->kernel;
    int64_t count = 0;
    for (int64_t k = 0; k < kernel->term_count; k++)
        if (kernel->terms[k].open_length)
            count++;
    if (count < 2 || !climb_has_steps_left(c))
        return true;
    restart_amplitudes(c->t, start);
    restart_noise(c->t, true);
    int64_t placed = 0;
    for (int64_t k = 0; k < kernel->term_count; k++) {
        struct term *term = &kernel->terms[k];
        if (!term->open_length)
            continue;
        double height = ((double)placed + 0.5) / (double)count;
        placed++;
        double length = lengths_between(term, count_rows(c), reversed ? 1 - height : height);
        restart_term(c->t, start, term, length);
    }
    return climb_to_beat_best(c);
}

static bool try_all_scales(struct climb *c, const double *start) {
    struct kernel *kernel = c->t->kernel;
    bool ok = try_spread(c, start, false) && try_spread(c, start, true);
    for (int64_t k = 0; ok && k < kernel->term_count; k++) {
        struct term *term = &kernel->terms[k];
        if (!term->open_length)
            continue;
        double scales[MOST_SCALES];
        int count = lengths_list_scales(term, count_rows(c), scales);
        for (int s = 0; ok && s < count; s++)
            ok = try_length(c, start, term, scales[s]);
        ok = ok && try_shorter_features(c, start, term);
    }
    return ok;
}

/* More rows favour shorter lengths, and may show a peak that a sample lacks. The first start, which
 * the pilot search chose on more rows than the sample's, may lie by one too. */
static bool try_fine_scales(struct climb *c, const double *start) {
    struct kernel *kernel = c->t->kernel;
    bool ok = true;
    for (int64_t k = 0; ok && k < kernel->term_count; k++) {
        struct term *term = &kernel->terms[k];
        if (!term->open_length)
            continue;
        double shortest = lengths_between(term, count_rows(c), 0);
        if (term->median_length < FINE_STRUCTURE * shortest)
            continue;
        double first = start[first_length(c->t, term)];
        if (first < term->lengths[0].value && !is_same_scale(first, shortest))
            ok = try_length(c, start, term, first);
        ok = ok && try_length(c, start, term, shortest);
    }
    return ok;
}

/* A term or a feature that a sample had no use for gets another chance. */
static void leave_flat_ground(struct gp_tuning *t, const double *start) {
    for (int64_t p = 0; p < t->kernel_count; p++) {
        const struct tunable *parameter = &t->tuning.parameters[p];
        const struct term *term = parameter->term;
        if (!term) {
            *parameter->value = fmax(*parameter->value, LEAST_AMPLITUDE * start[p]);
        } else if (parameter->length >= 0 && term->open_length) {
            double median = start[p] * (term->median_length / start[first_length(t, term)]);
            *parameter->value = fmin(*parameter->value, MOST_MEDIANS * median);
        }
    }
}

static bool has_every_target(const struct dataset *rows) {
    for (int64_t target = 0; target < rows->target_count; target++)
        if (!missing_has_any_cell(rows, target))
            return false;
    return true;
}

/* Sets `found` if it leaves the parameters by a peak. It has half of --tune-steps. */
static bool explore_sample(const struct climb *whole, const double *start, struct dataset *sample,
                           bool *found) {
    struct gp_tuning *t = whole->t;
    struct observations observations;
    struct climb c;
    if (!has_every_target(sample))
        return true;
    if (!gp_observe_sample(&t->tuning.pool, sample, t->observations.mean, &observations) ||
        !climb_create(t, &observations, &c))
        return false;
    c.number += 2 * t->f->fit->model->width; /* past the searches of all the targets */
    c.most_evaluations /= 2;
    c.round.tolerance = SAMPLE_GAIN;
    if (!climb_first(&c) || !try_all_scales(&c, start))
        return false;
    *found = !climb_has_collapsed(&c);
    return true;
}

/* A sample that cannot be searched is no loss. The likelihood of --neighbors needs none, as its
 * first round is rough already. */
static bool start_from_sample(const struct climb *c, const double *start, bool *found) {
    struct gp_tuning *t = c->t;
    context *ctx = t->f->fit->ctx;
    const struct dataset *rows = c->observations->rows;
    int64_t size = max64(FEWEST_SAMPLE_ROWS, rows->layout.total / SAMPLE_DIVISOR);
    if (t->likelihood->approximate || rows->layout.total < 2 * size || c->most_evaluations == 1)
        return true;
    const double *before = gp_copy_values(t);
    struct dataset sample = {0};
    bool ok = agree(ctx) && dataset_sample(rows, size, "peaks", &sample) &&
              explore_sample(c, start, &sample, found);
    dataset_release(&sample);
    if (!ok && ctx->status != MERCER_ERROR_NUMERICAL)
        return false;
    clear_error(ctx);
    if (*found)
        leave_flat_ground(t, start);
    else
        gp_move_to(t, before);
    return true;
}

bool climb_highest_peak(struct climb *c, const double *start) {
    bool explored = false;
    if (!start_from_sample(c, start, &explored) || !climb_first(c))
        return false;
    return explored ? try_fine_scales(c, start) : try_all_scales(c, start);
}
