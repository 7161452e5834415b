#include "methods/gp/tune.h"

#include "core/collective.h"
#include "core/memory.h"
#include "operator/gram.h"
#include "select/tuning.h"
#include "solve/gp/likelihood.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { DEFAULT_STEPS = 200 };

/* The noise, in units of the targets' variance. */
static const double NOISE_START = 0.1;
static const double NOISE_START_FOR_ZERO = 1e-6;
static const double NOISE_LEAST = 1e-10;
static const double NOISE_MOST = 1e2;

static const double AMPLITUDE_RANGE = 1e12;

/* A fit has collapsed if leaving one out errs by this share of what the prior mean does. The search
 * then starts again, from the lengths times each of these in turn. */
static const double COLLAPSED = 0.98;
static const double stretches[] = {0.1, 100, 0.01, 1e4};

struct gp_tuning {
    struct tuning tuning; /* the noise comes last, if it moves */
    struct fit *fit;
    const struct gp_settings *settings;
    struct kernel *kernel;
    struct dataset sample;
    struct observations observations;
    bool everything; /* else the amplitude and the noise alone */
    double noise;
    int64_t kernel_count;
    double **kernel_values;

    struct likelihood best;
    double *best_values;
    int *best_on_bound;
    bool exhausted;
};

static bool has_fixed_number(const struct node *node) {
    if (node->left)
        return has_fixed_number(node->left) || has_fixed_number(node->right);
    return node->kind == NODE_NUMBER && node->number.fixed;
}

/* Can its free numbers scale the whole node? With `single`, one of them alone? */
static bool is_scalable(const struct node *node, bool single) {
    if (node->kind == NODE_SUM)
        return !single && is_scalable(node->left, single) && is_scalable(node->right, single);
    if (node->kind == NODE_PRODUCT)
        return is_scalable(node->left, single) || is_scalable(node->right, single);
    return node->kind == NODE_NUMBER && !node->number.fixed && node->number.value > 0;
}

/* Scales a scalable node, and returns the last number that it changed. */
static double *scale_node(struct node *node, bool single, double factor) {
    if (node->kind == NODE_NUMBER) {
        node->number.value *= factor;
        return &node->number.value;
    }
    if (node->kind == NODE_PRODUCT && is_scalable(node->left, single))
        return scale_node(node->left, single, factor);
    if (node->kind == NODE_SUM)
        scale_node(node->left, single, factor);
    return scale_node(node->right, single, factor);
}

static struct linear_operator *make_gram(const struct gp_tuning *t) {
    const struct dataset *rows = t->observations.rows;
    kernel_refresh(t->kernel);
    return gram_create(&t->fit->grid, t->kernel, &rows->layout, &rows->points);
}

static bool mean_prior_variance(struct gp_tuning *t, double *mean) {
    const struct layout *layout = &t->observations.rows->layout;
    double *diagonal = NEW(&t->tuning.pool, layout->count, double);
    struct linear_operator *gram = make_gram(t);
    bool ok = gram && operator_diagonal(gram, diagonal);
    *mean = 0;
    for (int64_t i = 0; ok && i < layout->count; i++)
        *mean += fabs(diagonal[i]) / (double)layout->total;
    *mean = total_across(t->fit->ctx, *mean);
    gram_release(&gram);
    return ok;
}

/* Gives the kernel the targets' variance, if it has the numbers for that. */
static bool match_variance(struct gp_tuning *t) {
    double prior = 0;
    if (!mean_prior_variance(t, &prior))
        return false;
    double factor = t->observations.variance / prior;
    if (isnormal(factor) && is_scalable(t->kernel->root, !t->everything))
        scale_node(t->kernel->root, !t->everything, factor);
    return true;
}

static double noise_unit(const struct gp_tuning *t) {
    return t->observations.variance * t->observations.mean_weight;
}

static bool list_parameters(struct gp_tuning *t) {
    const struct gp_settings *settings = t->settings;
    struct kernel *kernel = t->kernel;
    bool added = !is_scalable(kernel->root, !t->everything) && !has_fixed_number(kernel->root);
    if (added)
        kernel_add_amplitude(kernel, 1);
    if (!agree(t->fit->ctx) || ((added || !t->everything) && !match_variance(t)))
        return false;
    if (t->everything)
        tuning_add_kernel(&t->tuning);
    else if (is_scalable(kernel->root, true))
        tuning_add(&t->tuning, "an amplitude", scale_node(kernel->root, true, 1));
    t->kernel_count = t->tuning.count;
    if (!settings->noise_fixed) {
        struct tunable *noise = tuning_add(&t->tuning, "the noise", &t->noise);
        noise->lower = NOISE_LEAST * noise_unit(t);
        noise->upper = NOISE_MOST * noise_unit(t);
        noise->at_lower = "the rows show no shared noise, which --noise 'fixed(V)' can say";
        if (t->noise == 0)
            t->noise = noise_unit(t) * (settings->noise_given ? NOISE_START_FOR_ZERO : NOISE_START);
    }
    t->kernel_values = NEW(&t->tuning.pool, t->kernel_count, double *);
    t->best_values = NEW(&t->tuning.pool, t->tuning.count, double);
    t->best_on_bound = NEW(&t->tuning.pool, t->tuning.count, int);
    for (int64_t p = 0; t->kernel_values && p < t->kernel_count; p++)
        t->kernel_values[p] = t->tuning.parameters[p].value;
    return agree(t->fit->ctx);
}

/* The terms' parameters stay where the kernel's text can say them. */
static void set_bounds(struct gp_tuning *t) {
    for (struct tunable *p = t->tuning.parameters; p < t->tuning.parameters + t->kernel_count;
         p++) {
        p->lower = p->term ? fmax(*p->value / SEARCH_RANGE, 1e-99) : *p->value / AMPLITUDE_RANGE;
        p->upper = p->term ? fmin(*p->value * SEARCH_RANGE, 1e99) : *p->value * AMPLITUDE_RANGE;
    }
}

/* The widest range of a term's features. */
static bool find_extent(struct gp_tuning *t, const struct term *term, double *extent) {
    context *ctx = t->fit->ctx;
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
    for (int64_t k = 0; k < count; k++)
        *extent = fmax(*extent, edges[k] + edges[k + count]);
    return agree(ctx);
}

/* Over many cycles the likelihood is far sharper in a period than in anything else, which would
 * stall the search. So a period's pace turns the phase across the data by about a radian. */
static bool set_paces(struct gp_tuning *t) {
    for (int64_t p = 0; p < t->tuning.count; p++) {
        struct tunable place = t->tuning.parameters[p];
        double extent = 0;
        if (place.slot == SLOT_PERIOD && !find_extent(t, place.term, &extent))
            return false;
        t->tuning.parameters[p].pace =
            1 / fmin(fmax(2 * M_PI * extent / *t->tuning.parameters[p].value, 1), 1e12);
    }
    return true;
}

static bool objective(void *state, double *value, double *gradient) {
    struct gp_tuning *t = state;
    struct linear_operator *gram = make_gram(t);
    struct likelihood likelihood;
    bool ok = gram && likelihood_evaluate(gram, &t->observations, t->noise, t->kernel_count,
                                          t->kernel_values, gradient, &likelihood);
    gram_release(&gram);
    if (!ok)
        return false;
    if (t->tuning.count > t->kernel_count)
        gradient[t->kernel_count] = likelihood.noise_gradient;
    for (int64_t p = 0; p < t->tuning.count; p++)
        gradient[p] = -gradient[p];
    *value = -likelihood.value;
    broadcast(t->fit->ctx, &likelihood, sizeof likelihood, 0);
    if (likelihood.value > t->best.value)
        t->best = likelihood;
    return true;
}

static bool search_from_here(struct gp_tuning *t) {
    const struct dataset *rows = t->observations.rows;
    struct search search = {
        .kind = SEARCH_GRADIENT,
        .objective = objective,
        .state = t,
        .tolerance = fmax(1e-5, 1e-6 * (double)(rows->layout.total * rows->target_count)),

        .kept = {{&t->best.value, 1}, {&t->best.unexplained, 1}}};
    struct search_result result;
    double before = t->best.value;
    set_bounds(t);
    bool ok = tuning_search(&t->tuning, search, DEFAULT_STEPS, &result);
    if (ok && t->best.value > before) {
        t->exhausted = result.exhausted;
        for (int64_t p = 0; p < t->tuning.count; p++) {
            t->best_values[p] = *t->tuning.parameters[p].value;
            t->best_on_bound[p] = t->tuning.parameters[p].on_bound;
        }
    }
    return ok;
}

/* Returns whether there was any length to stretch. */
static bool stretch_lengths(struct gp_tuning *t, const double *start, double stretch) {
    bool any = false;
    for (int64_t p = 0; p < t->tuning.count; p++) {
        struct tunable place = t->tuning.parameters[p];
        double power = place.length >= 0;
        if (place.slot == SLOT_GAMMA && place.term->profile.shape == SHAPE_EXP)
            power = place.term->family->metric == METRIC_SQUARED ? -2 : -1;
        *t->tuning.parameters[p].value =
            power == 0 ? start[p] : fmin(fmax(start[p] * pow(stretch, power), 1e-99), 1e99);
        any = any || power != 0;
    }
    if (t->tuning.count > t->kernel_count)
        t->noise = NOISE_START * noise_unit(t);
    return any;
}

static bool search_until_informative(struct gp_tuning *t) {
    context *ctx = t->fit->ctx;
    double *start = NEW(&t->tuning.pool, t->tuning.count, double);
    for (int64_t p = 0; start && p < t->tuning.count; p++)
        start[p] = *t->tuning.parameters[p].value;
    bool ok = agree(ctx) && search_from_here(t);
    for (int64_t k = 0;
         ok && k < COUNT_OF(stretches) && t->best.unexplained > COLLAPSED &&
         t->tuning.evaluations < t->tuning.steps && stretch_lengths(t, start, stretches[k]);
         k++)
        if (!match_variance(t) || !search_from_here(t)) {
            ok = ctx->status == MERCER_ERROR_NUMERICAL;
            if (ok)
                clear_error(ctx);
        }
    for (int64_t p = 0; ok && p < t->tuning.count; p++) {
        *t->tuning.parameters[p].value = t->best_values[p];
        t->tuning.parameters[p].on_bound = t->best_on_bound[p];
    }
    kernel_refresh(t->kernel);
    return ok;
}

static void summarise(struct gp_tuning *t) {
    context *ctx = t->fit->ctx;

    note(ctx, "%s on %lld rows, in %lld evaluations of the likelihood",
         t->everything ? "tuned" : "estimated the noise and an amplitude",
         (long long)t->observations.rows->layout.total, (long long)t->tuning.evaluations);
    if (t->exhausted)
        warning(ctx, "the search stopped after %lld evaluations, before it had converged; %s",
                (long long)t->tuning.evaluations,
                t->everything ? "raise --tune-steps" : "give --noise");
    tuning_warn_of_bounds(&t->tuning, t->tuning.count);
    if (t->best.unexplained > COLLAPSED)
        warning(ctx,
                "the fit has collapsed to the mean, which predicts a row left out about as well; "
                "try %s--standardize, or other lengths",
                t->everything ? "" : "--tune, ");
    if (t->observations.most_variance > 100 * t->observations.least_variance)
        warning(ctx,
                "the targets share one amplitude and noise, but their variances range from "
                "%.3g to %.3g; rescale them, or fit them apart",
                t->observations.least_variance, t->observations.most_variance);
}

/* Leaves out the targets that the sample happens to hold no value of. */
static void keep_seen_targets(context *ctx, struct dataset *sample) {
    int64_t count = sample->layout.count;
    int64_t kept = 0;
    for (int64_t t = 0; t < sample->target_count; t++) {
        bool seen = false;
        for (int64_t i = 0; i < count; i++)
            seen = seen || !isnan(sample->targets[i + t * count]);
        if (any_across(ctx, seen))
            memmove(sample->targets + kept++ * count, sample->targets + t * count,
                    (size_t)count * sizeof(double));
    }
    sample->target_count = kept;
}

static bool choose_rows(struct gp_tuning *t, const struct observations *all, int64_t most) {
    t->observations = *all;
    if (most < all->rows->layout.total) {
        if (!dataset_sample(all->rows, most, "tuning", &t->sample))
            return false;
        keep_seen_targets(t->fit->ctx, &t->sample);
        if (!observations_create(&t->tuning.pool, &t->sample, all->mean, &t->observations))
            return false;
    }
    const struct dataset *rows = t->observations.rows;
    return memory_require(
        t->fit->ctx,
        likelihood_estimate(t->fit->grid.place, rows->layout.total, rows->target_count).bytes,
        t->everything ? "tuning" : "estimating the noise",
        t->everything ? "use more nodes, or --tune-rows N" : "give --noise");
}

/* A noise that let a sample be factored may be lost in the rounding of all the rows. */
static bool keep_noise_above_rounding(struct gp_tuning *t) {
    double prior = 0;
    if (t->observations.rows == t->fit->rows || t->tuning.count == t->kernel_count)
        return true;
    if (!mean_prior_variance(t, &prior))
        return false;
    double least =
        4 * DBL_EPSILON * (double)t->fit->rows->layout.total * prior * t->observations.mean_weight;
    if (t->noise < least)
        note(t->fit->ctx,
             "the noise is raised from %.3g to %.3g, to stay above rounding on all rows", t->noise,
             least);
    t->noise = fmax(t->noise, least);
    return true;
}

/* The likelihood of a constant grows without end as the amplitude and the noise shrink. */
static bool settle_for_constant(struct gp_tuning *t) {
    double prior = 0;
    if (!mean_prior_variance(t, &prior))
        return false;
    if (t->noise == 0 && !t->settings->noise_fixed)
        t->noise = NOISE_START * (prior > 0 ? prior : 1) * t->observations.mean_weight;
    warning(t->fit->ctx,
            "the target is constant on the %lld rows in use, so nothing can be estimated; the "
            "kernel stays as written, the noise is %.3g, and the deviations mean little",
            (long long)t->observations.rows->layout.total, t->noise);
    return true;
}

bool gp_choose_parameters(struct fit *fit, const struct gp_settings *settings,
                          const struct observations *all, double *noise) {
    struct gp_tuning t = {.fit = fit,
                          .settings = settings,
                          .kernel = &fit->model->kernel,
                          .everything = settings->selection.tunes,
                          .noise = settings->noise,
                          .best = {.value = -INFINITY}};
    int64_t rows = gp_likelihood_rows(settings, all->rows->layout.total);
    bool wanted = rows > 0;
    bool ok = !wanted || (tuning_create(fit->model, &settings->selection, &t.tuning) &&
                          choose_rows(&t, all, rows));
    if (ok && wanted && !isnormal(noise_unit(&t) * NOISE_LEAST)) {
        ok = settle_for_constant(&t);
    } else if (ok && wanted) {
        ok = list_parameters(&t) && set_paces(&t) && search_until_informative(&t);
        if (ok)
            summarise(&t);
        ok = ok && keep_noise_above_rounding(&t);
    }
    *noise = t.noise;
    dataset_release(&t.sample);
    pool_release(&t.tuning.pool);
    return ok;
}
