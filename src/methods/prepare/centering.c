#include "methods/prepare/centering.h"

#include "core/collective.h"
#include "core/report.h"
#include "data/center.h"
#include "methods/class_pairs.h"
#include "methods/prepare/defaults.h"
#include "solve/residual.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A term is centred where that makes its values so many times smaller, which wins four digits. */
static const double least_gain = 1e4;

/* A search keeps the penalty or noise above this share of K, where rounding begins. */
static const double search_floor = 1e-12;

static bool is_stationary(const struct term *term) {
    enum metric metric = term->family->metric;
    return (metric == METRIC_SQUARED || metric == METRIC_MANHATTAN) &&
           term->embedding != EMBED_SPHERE;
}

static bool is_polynomial(const struct term *term) {
    enum shape shape = term->profile.shape;
    return term->family->metric == METRIC_DOT && !term->family->jaccard &&
           term->embedding == EMBED_PLAIN && (shape == SHAPE_IDENTITY || shape == SHAPE_POWER);
}

static bool is_linear(const struct term *term) {
    return is_polynomial(term) &&
           (term->profile.shape == SHAPE_IDENTITY || term->profile.power == 1);
}

static bool is_linear_summand(const struct kernel *kernel, const struct summand *summand) {
    const struct node *bare = summand->bare;
    return bare && bare->kind == NODE_TERM && is_linear(&kernel->terms[bare->term]);
}

static double linear_factor(const struct kernel *kernel, const struct summand *summand) {
    return summand_amplitude(summand) * kernel->terms[summand->bare->term].profile.scale;
}

/* For each term that is linear and a summand of its own, the number that multiplies x.z in the
 * kernel; NaN for the others. NULL on failure. */
static double *find_linear_factors(struct pool *pool, const struct kernel *kernel) {
    int64_t count = 0;
    const struct summand *summands = kernel_summands(pool, kernel, &count);
    double *factors = NEW(pool, kernel->term_count, double);
    if (!summands || !factors)
        return NULL;
    for (int64_t t = 0; t < kernel->term_count; t++)
        factors[t] = NAN;
    for (int64_t s = 0; s < count; s++)
        if (is_linear_summand(kernel, &summands[s]))
            factors[summands[s].bare->term] = linear_factor(kernel, &summands[s]);
    return factors;
}

/* 0 for an indicator, or a feature that is centred already. */
static void find_means(const struct schema *schema, double *means) {
    for (int64_t k = 0; k < schema->feature_count; k++) {
        double mean = center_of_feature(schema, k);
        means[k] = isnan(mean) ? 0 : mean;
    }
}

/* The means that may be taken away, and 0 for the features whose origin some term depends on. */
static void find_movable_means(const model *m, const double *factors, double *means) {
    find_means(&m->schema, means);
    for (int64_t t = 0; t < m->kernel.term_count; t++) {
        const struct term *term = &m->kernel.terms[t];
        if (is_stationary(term) || !isnan(factors[t]))
            continue;
        for (int64_t k = 0; k < term->feature_count; k++)
            means[term_feature(term, k)] = 0;
    }
}

/* A term's features about their means, averaged over the rows. */
struct feature_spread {
    double removed, left; /* the parts of x.x that centring takes and leaves */
    double least;         /* the least that a feature leaves, if it varies; or infinite */
};

/* Collective. `variances` is space for a number for each of the term's features. */
static struct feature_spread measure_spread(const struct fit *fit, const struct term *term,
                                            const double *means, double *variances) {
    const struct points *points = &fit->rows->points;
    double rows = (double)fit->rows->layout.total;
    memset(variances, 0, (size_t)term->feature_count * sizeof *variances);
    for (int64_t i = 0; i < points->count; i++)
        for (int64_t k = 0; k < term->feature_count; k++) {
            int64_t feature = term_feature(term, k);
            variances[k] += pow(point_value(points, i, feature) - means[feature], 2);
        }
    sum_across(fit->ctx, variances, term->feature_count);
    struct feature_spread spread = {.least = INFINITY};
    for (int64_t k = 0; k < term->feature_count; k++) {
        variances[k] /= rows;
        spread.removed += pow(means[term_feature(term, k)], 2);
        spread.left += variances[k];
    }
    double rounding = pow(8 * DBL_EPSILON, 2) * (spread.removed + spread.left);
    for (int64_t k = 0; k < term->feature_count; k++)
        if (variances[k] > rounding)
            spread.least = fmin(spread.least, variances[k]);
    broadcast(fit->ctx, &spread, sizeof spread, 0);
    return spread;
}

/* Collective. Returns how many features it marks. */
static int64_t choose_features(const struct fit *fit, const double *factors, const double *means,
                               double *variances, bool *chosen) {
    const struct kernel *kernel = &fit->model->kernel;
    int64_t count = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (isnan(factors[t]))
            continue;
        struct feature_spread spread = measure_spread(fit, term, means, variances);
        if (spread.removed <= least_gain * spread.left)
            continue;
        for (int64_t k = 0; k < term->feature_count; k++) {
            int64_t feature = term_feature(term, k);
            if (chosen[feature] || means[feature] == 0)
                continue;
            chosen[feature] = true;
            count++;
        }
    }
    return count;
}

static bool center_linear_terms(struct fit *fit) {
    model *m = fit->model;
    struct pool pool = {.ctx = fit->ctx};
    const double *factors = find_linear_factors(&pool, &m->kernel);
    double *means = NEW(&pool, m->schema.feature_count, double);
    double *variances = NEW(&pool, m->schema.feature_count, double);
    bool *chosen = NEW(&pool, m->schema.feature_count, bool);
    bool ok = agree(fit->ctx) && factors;
    int64_t count = 0;
    if (ok) {
        find_movable_means(m, factors, means);
        count = choose_features(fit, factors, means, variances, chosen);
    }
    if (count > 0) {
        center_training(&m->schema, chosen, &fit->training);
        fit->centered = true;
        note(fit->ctx, "centred: %lld of %lld features, which keeps the linear kernel's digits",
             (long long)count, (long long)m->schema.feature_count);
        ok = model_bind_kernel(m, &fit->rows->layout, &fit->rows->points);
    }
    pool_release(&pool);
    return ok;
}

/* The floor must leave the leading direction its four digits, and outweigh no feature. */
static bool has_digits(struct feature_spread spread) {
    double floor = search_floor * (spread.removed + spread.left);
    return spread.left == 0 || (floor <= ROUNDING_LIMIT * spread.left && floor <= spread.least);
}

static bool standardize_or_refuse(struct fit *fit, const struct term *term,
                                  struct feature_spread spread) {
    if (defaults_scaling_is_open(fit))
        return defaults_standardize(fit);
    return fail(fit->ctx, MERCER_ERROR_NUMERICAL,
                "the features of the %s term are of size %.1g, and one varies by only %.1g, which "
                "leaves too few digits to choose parameters by; use --standardize",
                term->family->name, sqrt(spread.removed + spread.left), sqrt(spread.least));
}

/* Too few digits show in the residual where the penalty is written. A search would instead end on
 * its floor, with a poor fit and a small residual. */
static bool keep_digits_for_search(struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    struct pool pool = {.ctx = fit->ctx};
    double *means = NEW(&pool, fit->model->schema.feature_count, double);
    double *variances = NEW(&pool, fit->model->schema.feature_count, double);
    bool ok = agree(fit->ctx);
    for (int64_t t = 0; ok && t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (!is_polynomial(term))
            continue;
        find_means(&fit->model->schema, means);
        struct feature_spread spread = measure_spread(fit, term, means, variances);
        ok = has_digits(spread) || standardize_or_refuse(fit, term, spread);
    }
    pool_release(&pool);
    return ok;
}

bool center_features(const struct method *method, struct fit *fit) {
    const model *m = fit->model;
    if (!m->schema.kind->named_columns)
        return true;
    bool may_move = method->has_free_constant && method->has_free_constant(fit->opts);
    bool searches = (method->chooses && method->chooses(fit->opts, &m->kernel)) ||
                    defaults_scaling_is_open(fit);
    return (!may_move || center_linear_terms(fit)) && (!searches || keep_digits_for_search(fit));
}

static double center_times_means(const model *m, const struct term *term, int64_t row) {
    double sum = 0;
    for (int64_t k = 0; k < term->feature_count; k++) {
        int64_t feature = term_feature(term, k);
        sum +=
            point_value(&m->centers, row, feature) * schema_original_value(&m->schema, feature, 0);
    }
    return sum;
}

/* What a coefficient of 1 on this centre adds to w.m. */
static double slope_times_means(const model *m, const struct kernel *kernel, const double *factors,
                                int64_t row) {
    double sum = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (!isnan(factors[t]))
            sum += factors[t] * center_times_means(m, &kernel->terms[t], row);
    return sum;
}

double centering_took_from(const model *m, const struct kernel *kernel,
                           const struct summand *summand, int64_t column) {
    if (!json_object_get(m->settings, "uncentered_offsets") || !is_linear_summand(kernel, summand))
        return 0;
    const struct term *term = &kernel->terms[summand->bare->term];
    double sum = 0;
    for (int64_t i = 0; i < m->layout.count; i++)
        sum += center_times_means(m, term, i) * m->coefficients[i + column * m->layout.count];
    return linear_factor(kernel, summand) * total_across(m->ctx, sum);
}

/* The function that a centre's coefficient belongs to. There are more functions than columns where
 * they are those of pairs of classes. */
static int64_t function_of(const model *m, int64_t functions, int64_t row, int64_t column) {
    if (functions == m->width)
        return column;
    return pair_of_coefficient(m->schema.class_count, (int64_t)m->extras[row], column);
}

/* Collective. b - w.m for each of `count` functions; NULL on failure. */
static const double *move_offsets(struct fit *fit, const struct kernel *kernel,
                                  const double *offsets, int64_t count) {
    const model *m = fit->model;
    const double *factors = find_linear_factors(&fit->pool, kernel);
    double *moved = NEW(&fit->pool, count, double);
    if (!agree(fit->ctx) || !factors)
        return NULL;
    for (int64_t i = 0; i < m->layout.count; i++) {
        double product = slope_times_means(m, kernel, factors, i);
        for (int64_t j = 0; j < m->width; j++)
            moved[function_of(m, count, i, j)] -=
                product * m->coefficients[i + j * m->layout.count];
    }
    sum_across(fit->ctx, moved, count);
    for (int64_t j = 0; j < count; j++)
        moved[j] += offsets[j];
    return moved;
}

double uncentered_offset(struct fit *fit, const struct kernel *kernel, int64_t column) {
    const model *m = fit->model;
    if (!fit->centered)
        return m->offsets[column];
    const double *moved = move_offsets(fit, kernel, m->offsets, m->width);
    return moved ? moved[column] : NAN;
}

const double *uncentered_offsets(struct fit *fit, const double *offsets, int64_t count) {
    model *m = fit->model;
    if (!fit->centered)
        return offsets;
    const double *moved = move_offsets(fit, &m->kernel, offsets, count);
    if (!moved)
        return offsets;
    json_object_set_new(m->settings, "uncentered_offsets", json_from_numbers(moved, count));
    return moved;
}

void record_intercept(struct fit *fit, const double *offsets, int64_t count) {
    fit_record(fit, "intercept", "intercept", uncentered_offsets(fit, offsets, count), count);
}
