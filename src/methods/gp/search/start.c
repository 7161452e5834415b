#include "methods/gp/search/start.h"

#include "core/collective.h"
#include "kernel/embedding.h"
#include "kernel/summands.h"
#include "operator/gram.h"
#include "select/lengths.h"

#include <math.h>

static const double NOISE_START_FOR_ZERO = 1e-6;
static const double LEAST_SIGNAL_START = 0.01;
static const double NOISE_MOST = 1e2;
static const double AMPLITUDE_RANGE = 1e12;

/* Written amplitudes that miss the targets' variance by this factor are not in their units. */
static const double FAR_OFF = 100;

double *gp_copy_values(struct gp_tuning *t) {
    double *values = NEW(&t->tuning.pool, t->tuning.count, double);
    if (!values)
        return NULL;
    for (int64_t p = 0; p < t->tuning.count; p++)
        values[p] = *t->tuning.parameters[p].value;
    return values;
}

void gp_move_to(struct gp_tuning *t, const double *values) {
    for (int64_t p = 0; p < t->tuning.count; p++)
        *t->tuning.parameters[p].value = values[p];
}

bool gp_has_lengths(const struct gp_tuning *t) {
    for (int64_t k = 0; k < t->kernel->term_count; k++)
        if (t->kernel->terms[k].length_count > 0)
            return true;
    return false;
}

/* A constant has no scale, and no information to score by. */
bool gp_tries_scales(const struct gp_tuning *t) {
    return t->optimizes && kernel_has_open_length(t->kernel) && t->tuning.count <= MOST_INFORMED &&
           t->observations.most_variance > 0;
}

static bool has_noise_option(const struct gp_tuning *t) {
    return t->f->settings.noise_given || t->f->settings.row_noise;
}

static bool mean_diagonal(struct gp_tuning *t, struct node *part, double *mean) {
    const struct dataset *rows = t->observations.rows;
    double *diagonal = NEW(&t->tuning.pool, rows->layout.count, double);
    kernel_refresh(t->kernel);
    struct kernel view = kernel_view(t->kernel, part);
    struct linear_operator *gram =
        gram_create(&t->f->fit->grid, &view, &rows->layout, &rows->points);
    bool ok = gram && operator_diagonal(gram, diagonal);
    *mean = 0;
    for (int64_t i = 0; ok && i < rows->layout.count; i++)
        *mean += fabs(diagonal[i]) / (double)rows->layout.total;
    *mean = total_across(t->f->fit->ctx, *mean);
    gram_release(&gram);
    return ok;
}

bool gp_mean_prior_variance(struct gp_tuning *t, double *mean) {
    return mean_diagonal(t, t->kernel->root, mean);
}

double gp_mean_row_noise(const struct gp_tuning *t) {
    const struct dataset *rows = t->observations.rows;
    if (!rows->noise)
        return 0;
    double sum = 0;
    for (int64_t i = 0; i < rows->layout.count; i++)
        sum += rows->noise[i];
    return total_across(t->f->fit->ctx, sum) / (double)rows->layout.total;
}

static bool scale_prior_to(struct gp_tuning *t, double variance) {
    double prior = 0;
    if (!gp_mean_prior_variance(t, &prior))
        return false;
    if (isnormal(variance / prior))
        gp_scale_amplitudes(&t->f->settings, t->kernel, variance / prior);
    return true;
}

bool gp_match_variance(struct gp_tuning *t) {
    return scale_prior_to(t, t->observations.variance);
}

/* An open length may go as far beyond the distances in the data as a written one may from its
 * start. The terms' parameters stay where the kernel's text can say them. */
void gp_set_bounds(struct gp_tuning *t) {
    for (int64_t k = 0; k < t->kernel_count; k++) {
        struct tunable *p = &t->tuning.parameters[k];
        const struct term *term = p->term;
        if (!term) {
            p->lower = *p->value / AMPLITUDE_RANGE;
            p->upper = *p->value * AMPLITUDE_RANGE;
            continue;
        }
        double shortest = *p->value;
        double longest = *p->value;
        if (p->length >= 0 && term->open_length) {
            shortest *= fmin(term->nearest_length / term->lengths[0].value, 1);
            longest *= fmax(term->median_length / term->lengths[0].value, 1);
        }
        p->lower = fmax(shortest / SEARCH_RANGE, 1e-99);
        p->upper = fmin(longest * SEARCH_RANGE, 1e99);
    }
}

/* The widest range of a term's features, and the narrowest that is not empty. */
static bool find_extent(struct gp_tuning *t, const struct term *term, double *extent,
                        double *least) {
    context *ctx = t->f->fit->ctx;
    const struct points *points = &t->observations.rows->points;
    struct term plain = *term;
    plain.embedding = EMBED_PLAIN;
    int64_t count = term->feature_count;
    double *point = NEW(&t->tuning.pool, count, double);
    double *edges = NEW(&t->tuning.pool, 2 * count, double); /* the highest of x, then of -x */
    if (!agree(ctx))
        return false;
    for (int64_t k = 0; k < 2 * count; k++)
        edges[k] = -INFINITY;
    for (int64_t i = 0; i < points->count; i++) {
        if (!term_embed(ctx, &plain, points, i, point))
            break;
        for (int64_t k = 0; k < count; k++) {
            edges[k] = fmax(edges[k], point[k]);
            edges[k + count] = fmax(edges[k + count], -point[k]);
        }
    }
    max_across(ctx, edges, 2 * count);
    *extent = 0;
    *least = INFINITY;
    for (int64_t k = 0; k < count; k++) {
        double range = edges[k] + edges[k + count];
        *extent = fmax(*extent, range);
        if (range > 0)
            *least = fmin(*least, range);
    }
    return agree(ctx);
}

bool gp_feature_spread(struct gp_tuning *t, double *ratio) {
    const struct kernel *kernel = t->kernel;
    const struct point_kind *kind = t->observations.rows->points.kind;
    *ratio = 1;
    for (const struct term *term = kernel->terms; term < kernel->terms + kernel->term_count;
         term++) {
        double widest = 0;
        double narrowest = 0;
        if (term->family->metric != METRIC_DOT || term->embedding != EMBED_PLAIN ||
            !kind->coordinates)
            continue;
        if (!find_extent(t, term, &widest, &narrowest))
            return false;
        *ratio = fmax(*ratio, widest / narrowest);
    }
    return true;
}

/* Over many cycles the likelihood is far sharper in a period than in anything else, which would
 * stall the search. So a period's pace turns the phase across the data by about a radian. */
static bool set_paces(struct gp_tuning *t) {
    for (int64_t p = 0; p < t->tuning.count; p++) {
        struct tunable *parameter = &t->tuning.parameters[p];
        double extent = 0;
        double narrowest = 0;
        if (parameter->slot == SLOT_PERIOD && !find_extent(t, parameter->term, &extent, &narrowest))
            return false;
        double phase = 2 * M_PI * extent / *parameter->value;
        parameter->pace = 1 / fmin(fmax(phase, 1), 1e12);
    }
    return true;
}

static bool find_priors(struct gp_tuning *t, int64_t count, const struct summand *summands) {
    if (t->searches->priors)
        return true;
    double *priors = NEW(&t->f->fit->pool, count, double);
    t->searches->priors = priors;
    bool ok = agree(t->f->fit->ctx);
    for (int64_t k = 0; ok && k < count; k++) {
        priors[k] = 1;
        ok = !summands[k].bare || mean_diagonal(t, summands[k].bare, &priors[k]);
    }
    return ok;
}

/* The value at which the summands that a number scales have their equal shares of `variance`. */
static double fair_value(const struct gp_tuning *t, int64_t count, const struct summand *summands,
                         const double *number, double variance) {
    double present = 0;
    double due = 0;
    for (int64_t k = 0; k < count; k++)
        if (summand_is_scaled_by(&summands[k], number)) {
            present += summand_amplitude(&summands[k]) * t->searches->priors[k];
            due += variance / (double)count;
        }
    double fair = *number * due / present;
    return isnormal(fair) ? fair : *number;
}

static bool has_unwritten_amplitude(const struct gp_tuning *t, const struct summand *summand) {
    for (int64_t p = 0; p < t->kernel_count; p++) {
        const double *value = t->tuning.parameters[p].value;
        if (summand_is_scaled_by(summand, value) && gp_amplitude_is_unwritten(t->kernel, value))
            return true;
    }
    return false;
}

/* The factor that gives the summands with written amplitudes, together, their share of the targets'
 * variance; 1 if there is none. */
static double factor_for_written(const struct gp_tuning *t, int64_t count,
                                 const struct summand *summands) {
    double present = 0;
    double due = 0;
    for (int64_t k = 0; k < count; k++)
        if (!has_unwritten_amplitude(t, &summands[k])) {
            present += summand_amplitude(&summands[k]) * t->searches->priors[k];
            due += t->observations.variance / (double)count;
        }
    return isnormal(due / present) ? due / present : 1;
}

/* Without a noise option, nothing says that written amplitudes are in the targets' units, so only
 * their ratios count. With one they are the start, unless they or the noise are far off. The search
 * then starts on the targets' scale, and tries what was written afterwards. */
static void rescale_written(struct gp_tuning *t, double factor) {
    if (has_noise_option(t)) {

        double noise = t->noise / gp_noise_unit(t);
        bool is_noise_off = gp_moves_noise(t) && (noise < NOISE_LEAST || noise > NOISE_MOST);
        bool is_kernel_off = factor > FAR_OFF || factor < 1 / FAR_OFF;
        if (gp_scores(&t->f->settings, t->kernel) || !(is_noise_off || is_kernel_off))
            return;
        t->written = gp_copy_values(t);
        if (gp_moves_noise(t))
            t->noise = NOISE_START * gp_noise_unit(t);
    }
    gp_scale_amplitudes(&t->f->settings, t->kernel, factor);
}

/* Amplitudes start from equal shares of the targets' variance, unless they are written and a search
 * needs their ratios. The lower bounds are negligible beside those shares, wherever the start is.
 */
static bool start_variances(struct gp_tuning *t) {
    int64_t count = 0;
    const struct summand *summands = kernel_summands(&t->tuning.pool, t->kernel, &count);
    if (!agree(t->f->fit->ctx) || !find_priors(t, count, summands))
        return false;
    bool shares_with_noise = t->scoring && !has_noise_option(t) && !gp_tries_scales(t);
    bool keeps_written = t->optimizes && !shares_with_noise;
    double variance = t->observations.variance;
    if (shares_with_noise) {
        variance /= 2;
        t->noise = gp_noise_unit(t) / 2;
    }
    if (keeps_written)
        rescale_written(t, factor_for_written(t, count, summands));
    for (int64_t p = 0; p < t->kernel_count; p++) {
        struct tunable *parameter = &t->tuning.parameters[p];
        if (parameter->term)
            continue;
        double fair = fair_value(t, count, summands, parameter->value, variance);
        bool is_unwritten = gp_amplitude_is_unwritten(t->kernel, parameter->value);
        if (!keeps_written || is_unwritten)
            *parameter->value = fair;
        if (t->written && is_unwritten)
            t->written[p] = fair;
        parameter->lower = fmin(*parameter->value, fair) / AMPLITUDE_RANGE;
        parameter->upper = fmax(*parameter->value, fair) * AMPLITUDE_RANGE;
    }
    return agree(t->f->fit->ctx);
}

/* A held-out error has the variance noise / (1 - leverage), and the pilot's lambda is the noise
 * over the amplitude of the kernel that it saw. */
bool gp_start_from_pilot(struct gp_tuning *t) {
    const struct pilot_estimate *pilot = &t->f->fit->pilot;
    if (pilot->lambda == 0 || has_noise_option(t))
        return true;
    double error = t->f->gp->separate ? pilot->errors[t->target] : pilot->error;
    double noise = pilot->slack * error * error * t->observations.mean_weight;
    t->noise = fmin(fmax(noise, 10 * NOISE_LEAST * gp_noise_unit(t)), gp_noise_unit(t));
    double signal = t->pilot_prior * t->noise / pilot->lambda;
    return scale_prior_to(t, fmax(signal, LEAST_SIGNAL_START * t->observations.variance));
}

static void list_noise(struct gp_tuning *t) {
    struct tunable *noise = tuning_add(&t->tuning, "the noise", &t->noise);
    noise->lower = NOISE_LEAST * gp_noise_unit(t);
    noise->upper = NOISE_MOST * gp_noise_unit(t);
    noise->bounds = t->f->settings.noise_bounds;
    noise->at_lower = "the rows show no shared noise, which --noise 'fixed(V)' can say";
    if (t->noise != 0)
        return;
    double share = t->f->settings.noise_given ? NOISE_START_FOR_ZERO : NOISE_START;
    t->noise = gp_noise_unit(t) * share;
}

/* Dense rows tell only the ratio of an amplitude to a power of its length. That ridge is straight
 * in their logarithms, so scoring moves such an amplitude by factors. */
static void multiply_amplitudes_of_lengths(struct gp_tuning *t) {
    for (int64_t p = 0; p + 1 < t->kernel_count; p++)
        if (t->tuning.parameters[p + 1].term)
            t->tuning.parameters[p].additive = false;
}

bool gp_list_parameters(struct gp_tuning *t) {
    context *ctx = t->f->fit->ctx;
    gp_list_kernel(&t->f->settings, t->kernel, &t->tuning);
    if (!agree(ctx))
        return false;
    if (t->f->fit->pilot.lambda > 0 && !gp_mean_prior_variance(t, &t->pilot_prior))
        return false;
    if (t->optimizes)
        lengths_part_twins(t->kernel);
    t->kernel_count = t->tuning.count;
    if (!t->f->settings.noise_fixed)
        list_noise(t);
    for (int64_t p = 0; p < t->tuning.count; p++)
        t->tuning.parameters[p].additive = !t->tuning.parameters[p].term;
    t->kernel_values = NEW(&t->tuning.pool, t->kernel_count, double *);
    if (!agree(ctx))
        return false;
    for (int64_t p = 0; p < t->kernel_count; p++)
        t->kernel_values[p] = t->tuning.parameters[p].value;
    gp_set_bounds(t);
    if (!start_variances(t))
        return false;
    t->scoring = t->scoring || gp_tries_scales(t);
    if (t->scoring)
        multiply_amplitudes_of_lengths(t);
    return set_paces(t);
}
