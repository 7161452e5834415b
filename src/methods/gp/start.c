#include "methods/gp/start.h"

#include "core/collective.h"
#include "kernel/summands.h"
#include "operator/gram.h"

#include <math.h>

static const double NOISE_START_FOR_ZERO = 1e-6;
static const double NOISE_MOST = 1e2;
static const double AMPLITUDE_RANGE = 1e12;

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
    double sum = 0;
    for (int64_t i = 0; rows->noise && i < rows->layout.count; i++)
        sum += rows->noise[i];
    return total_across(t->f->fit->ctx, sum) / (double)rows->layout.total;
}

bool gp_match_variance(struct gp_tuning *t) {
    double prior = 0;
    if (!gp_mean_prior_variance(t, &prior))
        return false;
    double factor = t->observations.variance / prior;
    if (isnormal(factor))
        gp_scale_amplitudes(&t->f->settings, t->kernel, factor);
    return true;
}

/* The terms' parameters stay where the kernel's text can say them. */
void gp_set_bounds(struct gp_tuning *t) {
    for (struct tunable *p = t->tuning.parameters; p < t->tuning.parameters + t->kernel_count;
         p++) {
        p->lower = p->term ? fmax(*p->value / SEARCH_RANGE, 1e-99) : *p->value / AMPLITUDE_RANGE;
        p->upper = p->term ? fmin(*p->value * SEARCH_RANGE, 1e99) : *p->value * AMPLITUDE_RANGE;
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
    double *edges = NEW(&t->tuning.pool, 2 * count, double); /* the highest of x, and of -x */
    if (!agree(ctx))
        return false;
    for (int64_t k = 0; k < 2 * count; k++)
        edges[k] = -INFINITY;
    for (int64_t i = 0; i < points->count && term_embed(ctx, &plain, points, i, point); i++)
        for (int64_t k = 0; k < 2 * count; k++)
            edges[k] = fmax(edges[k], k < count ? point[k] : -point[k - count]);
    max_across(ctx, edges, 2 * count);
    *extent = 0;
    *least = INFINITY;
    for (int64_t k = 0; k < count; k++) {
        double range = edges[k] + edges[k + count];
        *extent = fmax(*extent, range);
        *least = range > 0 ? fmin(*least, range) : *least;
    }
    return agree(ctx);
}

bool gp_feature_spread(struct gp_tuning *t, double *ratio) {
    const struct kernel *kernel = t->kernel;
    *ratio = 1;
    for (const struct term *term = kernel->terms; term < kernel->terms + kernel->term_count;
         term++) {
        double widest = 0;
        double narrowest = 0;
        if (term->family->metric != METRIC_DOT || term->embedding != EMBED_PLAIN ||
            t->observations.rows->points.kind != POINTS_DENSE)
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
        struct tunable place = t->tuning.parameters[p];
        double extent = 0;
        if (place.slot == SLOT_PERIOD && !find_extent(t, place.term, &extent, &(double){0}))
            return false;
        t->tuning.parameters[p].pace =
            1 / fmin(fmax(2 * M_PI * extent / *t->tuning.parameters[p].value, 1), 1e12);
    }
    return true;
}

static bool find_priors(struct gp_tuning *t, int64_t count, const struct summand *summands) {
    if (t->start->priors)
        return true;
    double *priors = t->start->priors = NEW(&t->f->fit->pool, count, double);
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
            present += summand_amplitude(&summands[k]) * t->start->priors[k];
            due += variance / (double)count;
        }
    return isnormal(*number * due / present) ? *number * due / present : *number;
}

/* Variances that come without a noise to go with them start from equal shares. The lower bounds
 * are negligible beside those shares, wherever the start is. */
static bool start_variances(struct gp_tuning *t) {
    bool whole = t->f->settings.noise_given || t->f->settings.row_noise;
    int64_t count = 0;
    const struct summand *summands = kernel_summands(&t->tuning.pool, t->kernel, &count);
    if (!agree(t->f->fit->ctx) || !find_priors(t, count, summands))
        return false;
    double variance = t->observations.variance * (whole ? 1 : 0.5);
    for (int64_t p = 0; p < t->kernel_count; p++) {
        struct tunable *parameter = &t->tuning.parameters[p];
        if (!parameter->additive)
            continue;
        double fair = fair_value(t, count, summands, parameter->value, variance);
        if (!whole || !t->everything || gp_amplitude_is_unwritten(t->kernel, parameter->value))
            *parameter->value = fair;
        parameter->lower = fmin(*parameter->value, fair) / AMPLITUDE_RANGE;
        parameter->upper = fmax(*parameter->value, fair) * AMPLITUDE_RANGE;
    }
    if (!whole)
        t->noise = gp_noise_unit(t) / 2;
    return true;
}

/* Where more than variances move, the written ones are the start. */
static bool start_unwritten_amplitudes(struct gp_tuning *t) {
    int64_t count = 0;
    const struct summand *summands = kernel_summands(&t->tuning.pool, t->kernel, &count);
    if (!agree(t->f->fit->ctx) || !find_priors(t, count, summands))
        return false;
    for (int64_t p = 0; p < t->tuning.count; p++) {
        double *value = t->tuning.parameters[p].value;
        if (gp_amplitude_is_unwritten(t->kernel, value))
            *value = fair_value(t, count, summands, value, t->observations.variance);
    }
    return true;
}

static void list_noise(struct gp_tuning *t) {
    struct tunable *noise = tuning_add(&t->tuning, "the noise", &t->noise);
    noise->lower = NOISE_LEAST * gp_noise_unit(t);
    noise->upper = NOISE_MOST * gp_noise_unit(t);
    noise->at_lower = "the rows show no shared noise, which --noise 'fixed(V)' can say";
    if (t->noise == 0)
        t->noise =
            gp_noise_unit(t) * (t->f->settings.noise_given ? NOISE_START_FOR_ZERO : NOISE_START);
}

bool gp_list_parameters(struct gp_tuning *t) {
    context *ctx = t->f->fit->ctx;
    gp_list_kernel(&t->f->settings, t->kernel, &t->tuning);
    if (!agree(ctx) || (!t->scoring && !start_unwritten_amplitudes(t)))
        return false;
    t->kernel_count = t->tuning.count;
    if (!t->f->settings.noise_fixed)
        list_noise(t);
    for (int64_t p = 0; p < t->tuning.count; p++)
        t->tuning.parameters[p].additive = !t->tuning.parameters[p].term;
    t->kernel_values = NEW(&t->tuning.pool, t->kernel_count, double *);
    for (int64_t p = 0; t->kernel_values && p < t->kernel_count; p++)
        t->kernel_values[p] = t->tuning.parameters[p].value;
    gp_set_bounds(t);
    if (!agree(ctx) || (t->scoring && !start_variances(t)))
        return false;
    /* Dense rows tell only the ratio of an amplitude to a power of its length. That ridge is
     * straight in their logarithms. */
    for (int64_t p = 0; t->scoring && p + 1 < t->kernel_count; p++)
        if (t->tuning.parameters[p + 1].term)
            t->tuning.parameters[p].additive = false;
    return set_paces(t);
}
