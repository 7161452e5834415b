#include "methods/prepare/input_checks.h"

#include "core/collective.h"
#include "io/reader.h"
#include "methods/advice.h"
#include "methods/prepare/defaults.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Kernels' lengths stay within this factor of 1, so that squares and their sums are safe. */
static const double extreme_size = 1e100;

static struct excerpt show_name(const char *name) {
    return show_text(name, strlen(name));
}

/* Positive for a latitude's name, and negative for a longitude's. */
static int northing(const char *name) {
    static const char *const north[] = {"lat", "lats", "latitude", NULL};
    static const char *const east[] = {"lon", "lons", "long", "lng", "longitude", NULL};
    return name_has_word(name, north) - name_has_word(name, east);
}

static bool check_sphere(const struct fit *fit, const struct term *term) {
    const char **names = fit->model->schema.feature_names;
    if (!names || term->embedding != EMBED_SPHERE)
        return true;
    const char *first = names[term->features[0]];
    const char *second = names[term->features[1]];
    if (northing(first) <= northing(second))
        return true;
    return fail(fit->ctx, MERCER_ERROR_USAGE,
                "--kernel: sphere= takes the longitude first, and by their names these columns are "
                "swapped; write sphere=[%s,%s], or rename the columns if their names mislead",
                show_name(second).text, show_name(first).text);
}

/* Lengths and angles go by the features' order, which the user may take to be that of the list. */
static bool check_order(const struct fit *fit, const struct term *term) {
    bool ordered = term->ard || term->embedding == EMBED_ROTATED;
    if (!ordered || term->cols || !schema_features_out_of_order(&fit->model->schema))
        return true;
    return fail(fit->ctx, MERCER_ERROR_USAGE,
                "features keep the file's order, which matters to this %s term, but --features "
                "has another; list them in the file's order, or give the term cols=",
                term->family->name);
}

static bool is_extreme(double size) {
    return size > extreme_size || (size > 0 && size < 1 / extreme_size);
}

bool feature_bounds_find(struct pool *pool, const struct points *points,
                         struct feature_bounds *bounds) {
    int64_t width = points->width;
    double *highest = NEW(pool, 2 * width, double);
    double *buffer = NEW(pool, width, double);
    if (!agree(pool->ctx))
        return false;
    double *negated = highest + width; /* so that one reduction finds both ends */
    for (int64_t j = 0; j < 2 * width; j++)
        highest[j] = -INFINITY;
    for (int64_t i = 0; i < points->count; i++) {
        const double *values = point_values(points, i, buffer);
        for (int64_t j = 0; j < width; j++) {
            highest[j] = values[j] > highest[j] ? values[j] : highest[j];
            negated[j] = -values[j] > negated[j] ? -values[j] : negated[j];
        }
    }
    max_across(pool->ctx, highest, 2 * width);
    for (int64_t j = 0; j < width; j++)
        negated[j] = -negated[j];
    *bounds = (struct feature_bounds){.lowest = negated, .highest = highest};
    pool_free(pool, buffer);
    return true;
}

double feature_range(const struct feature_bounds *bounds, int64_t feature) {
    double range = bounds->highest[feature] - bounds->lowest[feature];
    return range > 8 * DBL_EPSILON * fabs(bounds->highest[feature]) ? range : 0;
}

/* The range that decides a term's distances: the widest, or with a length each, any extreme one. */
static double deciding_range(const struct term *term, const struct feature_bounds *bounds) {
    double widest = 0;
    for (int64_t k = 0; k < term->feature_count; k++) {
        double range = feature_range(bounds, term_feature(term, k));
        if (term->ard && is_extreme(range))
            return range;
        widest = fmax(widest, range);
    }
    return widest;
}

/* A term that scales its points to unit length bears any range. */
static bool is_beyond(const struct term *term, double range) {
    return is_extreme(range) && term->embedding != EMBED_UNIT;
}

static bool any_range_is_beyond(const struct kernel *kernel, const struct feature_bounds *bounds) {
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (is_beyond(&kernel->terms[t], deciding_range(&kernel->terms[t], bounds)))
            return true;
    return false;
}

static bool check_range(context *ctx, const struct term *term, double range) {
    if (!is_beyond(term, range))
        return true;
    return fail(ctx, MERCER_ERROR_INPUT,
                "the features span %.3g, too %s for a kernel in double precision; use %s", range,
                range < 1 ? "little" : "much", advice_scaling(ctx));
}

/* Does a term take one length from the data, for features whose scaling nobody has considered? */
static bool mixes_raw_features(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct term *term = &kernel->terms[0];
    return fit->ctx->adviser.can_standardize && kernel->term_count == 1 && term->open_length &&
           !term->ard && !term->cols;
}

/* Many ranges that fall off in small steps, as those of a spectrum, an image or a Coulomb matrix
 * do, are in one unit, and to standardise them only amplifies the faint ones. */
static void warn_of_units(const struct fit *fit, const struct feature_bounds *bounds) {
    enum { NOTABLE_RATIO = 100, FEATURES_PER_DECADE = 20 };
    const struct schema *schema = &fit->model->schema;
    int64_t widest = 0;
    int64_t narrowest = 0;
    int64_t count = 0;
    for (int64_t k = 0; k < schema->feature_count; k++) {
        double range = feature_range(bounds, k);
        if (range == 0 || schema_is_indicator(schema, k))
            continue;
        if (count == 0 || range > feature_range(bounds, widest))
            widest = k;
        if (count == 0 || range < feature_range(bounds, narrowest))
            narrowest = k;
        count++;
    }
    if (count == 0)
        return;
    double ratio = feature_range(bounds, widest) / feature_range(bounds, narrowest);
    if (ratio >= NOTABLE_RATIO && (double)count < FEATURES_PER_DECADE * log10(ratio))
        warning(
            fit->ctx,
            "the features' scales differ widely: %s spans %.3g and %s only %.3g; the widest "
            "count most, so if their units differ, use --standardize, and else --no-standardize",
            schema_show_feature(schema, widest).text, feature_range(bounds, widest),
            schema_show_feature(schema, narrowest).text, feature_range(bounds, narrowest));
}

static bool check_columns(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (!check_sphere(fit, &kernel->terms[t]) || !check_order(fit, &kernel->terms[t]))
            return false;
    return true;
}

static bool check_each_range(struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct points *points = &fit->rows->points;
    struct pool pool = {.ctx = fit->ctx};
    struct feature_bounds bounds;
    bool ok = feature_bounds_find(&pool, points, &bounds);
    if (ok && any_range_is_beyond(kernel, &bounds) && defaults_scaling_is_open(fit))
        ok = defaults_standardize(fit) && feature_bounds_find(&pool, points, &bounds);
    for (int64_t t = 0; ok && t < kernel->term_count; t++)
        ok = check_range(fit->ctx, &kernel->terms[t], deciding_range(&kernel->terms[t], &bounds));
    if (ok && mixes_raw_features(fit))
        warn_of_units(fit, &bounds);
    pool_release(&pool);
    return agree(fit->ctx);
}

/* For points whose features are too many to visit, the largest entry stands for every range. */
static bool check_largest_entry(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct points *points = &fit->rows->points;
    double largest = 0;
    for (int64_t i = 0; i < points->count; i++)
        for (int64_t k = 0; k < point_entry_count(points, i); k++)
            largest = fmax(largest, fabs(point_entry(points, i, k).value));
    largest = largest_across(fit->ctx, largest);
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (!check_range(fit->ctx, &kernel->terms[t], largest))
            return false;
    return true;
}

static bool check_targets(const struct fit *fit) {
    const struct dataset *rows = fit->rows;
    for (int64_t t = 0; t < rows->target_count; t++) {
        const double *targets = rows->targets + t * rows->layout.count;
        double largest = largest_across(fit->ctx, dense_largest(rows->layout.count, targets));
        if (is_extreme(largest))
            return fail(
                fit->ctx, MERCER_ERROR_INPUT,
                "the target %s reaches %.3g, so errors and variances may %s double precision; "
                "rescale it to about 1",
                show_name(fit->model->schema.target_names[t]).text, largest,
                largest < 1 ? "vanish in" : "overflow");
    }
    return true;
}

bool check_input(struct fit *fit) {
    if (!check_targets(fit))
        return false;
    const struct point_kind *kind = fit->rows->points.kind;
    if (kind->matrix_rows)
        return true;
    if (!check_columns(fit))
        return false;
    if (kind->coordinates)
        return check_each_range(fit);
    return check_largest_entry(fit);
}
