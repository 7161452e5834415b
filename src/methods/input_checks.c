#include "methods/input_checks.h"

#include "core/collective.h"
#include "io/reader.h"
#include "methods/advice.h"
#include "methods/defaults.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Kernels' lengths stay within this factor of 1, so that squares and their sums are safe. */
static const double EXTREME = 1e100;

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
    return size > EXTREME || (size > 0 && size < 1 / EXTREME);
}

const double *feature_ranges(struct pool *pool, const struct points *points) {
    int64_t width = points->kind == POINTS_DENSE ? points->width : 1;
    double *highest = NEW(pool, 2 * width, double);
    if (!agree(pool->ctx))
        return NULL;
    double *negated = highest + width;
    bool dense = points->kind == POINTS_DENSE;
    for (int64_t j = 0; dense && j < 2 * width; j++)
        highest[j] = -INFINITY;
    for (int64_t i = 0; dense && i < points->count; i++)
        for (int64_t j = 0; j < width; j++) {
            double value = points->values[i * width + j];
            highest[j] = value > highest[j] ? value : highest[j];
            negated[j] = -value > negated[j] ? -value : negated[j];
        }
    for (int64_t i = 0; !dense && i < points->count; i++)
        for (int64_t k = points->starts[i]; k < points->starts[i + 1]; k++)
            *highest = fmax(*highest, fabs(points->entries[k].value));
    max_across(pool->ctx, highest, 2 * width);
    for (int64_t j = 0; j < width; j++) {
        double range = highest[j] + negated[j];
        highest[j] = range > 8 * DBL_EPSILON * fabs(highest[j]) ? range : 0;
    }
    return highest;
}

/* The range that decides a term's distances: the widest, or with a length each, any extreme one. */
static double telling_range(const struct term *term, const double *ranges) {
    double widest = 0;
    for (int64_t k = 0; k < term->feature_count; k++) {
        double range = ranges[term->features ? term->features[k] : k];
        if (term->ard && is_extreme(range))
            return range;
        widest = fmax(widest, range);
    }
    return widest;
}

/* The first range that is too small or too large for its term, or else 1. */
static double find_extreme_range(const struct fit *fit, const double *ranges) {
    const struct kernel *kernel = &fit->model->kernel;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        double range =
            fit->rows->points.kind == POINTS_DENSE ? telling_range(term, ranges) : *ranges;
        if (is_extreme(range) && term->embedding != EMBED_UNIT)
            return range;
    }
    return 1;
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
static void warn_of_units(const struct fit *fit, const double *ranges) {
    enum { NOTABLE_RATIO = 100, FEATURES_PER_DECADE = 20 };
    const struct schema *schema = &fit->model->schema;
    int64_t widest = -1;
    int64_t narrowest = -1;
    int64_t count = 0;
    for (int64_t k = 0; k < schema->feature_count; k++) {
        if (ranges[k] == 0 || schema_is_indicator(schema, k))
            continue;
        if (count == 0 || ranges[k] > ranges[widest])
            widest = k;
        if (count == 0 || ranges[k] < ranges[narrowest])
            narrowest = k;
        count++;
    }
    double ratio = count > 0 ? ranges[widest] / ranges[narrowest] : 1;
    if (ratio >= NOTABLE_RATIO && (double)count < FEATURES_PER_DECADE * log10(ratio))
        warning(
            fit->ctx,
            "the features' scales differ widely: %s spans %.3g and %s only %.3g; the widest "
            "count most, so if their units differ, use --standardize, and else --no-standardize",
            schema_show_feature(schema, widest).text, ranges[widest],
            schema_show_feature(schema, narrowest).text, ranges[narrowest]);
}

static bool check_columns(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (!check_sphere(fit, &kernel->terms[t]) || !check_order(fit, &kernel->terms[t]))
            return false;
    return true;
}

static bool check_scales(struct fit *fit) {
    struct pool pool = {.ctx = fit->ctx};
    const double *ranges = feature_ranges(&pool, &fit->rows->points);
    if (ranges && is_extreme(find_extreme_range(fit, ranges)) && defaults_scaling_is_open(fit))
        ranges = defaults_standardize(fit) ? feature_ranges(&pool, &fit->rows->points) : NULL;
    if (ranges) {
        double range = find_extreme_range(fit, ranges);
        if (is_extreme(range))
            fail(fit->ctx, MERCER_ERROR_INPUT,
                 "the features span %.3g, too %s for a kernel in double precision; use %s", range,
                 range < 1 ? "little" : "much", advice_scaling(fit->ctx));
        else if (mixes_raw_features(fit))
            warn_of_units(fit, ranges);
    }
    pool_release(&pool);
    return agree(fit->ctx);
}

static bool check_targets(const struct fit *fit) {
    const struct dataset *rows = fit->rows;
    for (int64_t t = 0; t < rows->target_count; t++) {
        double largest = 0;
        for (int64_t i = 0; i < rows->layout.count; i++)
            largest = fmax(largest, fabs(rows->targets[i + t * rows->layout.count]));
        largest = largest_across(fit->ctx, largest);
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
    return fit->rows->points.kind == POINTS_INDEX || (check_columns(fit) && check_scales(fit));
}
