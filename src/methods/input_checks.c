#include "methods/input_checks.h"

#include "core/collective.h"
#include "io/reader.h"
#include "methods/advice.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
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

/* Collective. Each dense feature's range, which is 0 if it is constant up to rounding; for sparse
 * points, one for them all. NULL on failure. */
static double *find_ranges(struct pool *pool, const struct points *points, int64_t width) {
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

static bool check_range(const struct fit *fit, const struct term *term, const double *ranges) {
    double range = fit->rows->points.kind == POINTS_DENSE ? telling_range(term, ranges) : *ranges;
    if (!is_extreme(range) || term->embedding == EMBED_UNIT)
        return true;
    return fail(fit->ctx, MERCER_ERROR_INPUT,
                "the features span %.3g, too %s for a kernel in double precision; use %s", range,
                range < 1 ? "little" : "much", advice_scaling(fit->ctx));
}

struct feature_range {
    int64_t feature;
    double range;
};

/* The widest first, and the earlier of two alike. */
static int compare_ranges(const void *left, const void *right) {
    const struct feature_range *a = left;
    const struct feature_range *b = right;
    if (a->range != b->range)
        return a->range > b->range ? -1 : 1;
    return a->feature < b->feature ? -1 : 1;
}

/* Many ranges that fall off in small steps, as those of a spectrum, an image or a Coulomb matrix
 * do, are in one unit, and to standardise them only amplifies the faint ones. */
static bool suggest_other_units(const struct feature_range *sorted, int64_t count) {
    enum { NOTABLE_RATIO = 100, NOTABLE_STEP = 10, FEATURES_PER_DECADE = 20 };
    if (count < 2 || sorted[0].range < NOTABLE_RATIO * sorted[count - 1].range)
        return false;
    for (int64_t k = 1; k < count; k++)
        if (sorted[k - 1].range >= NOTABLE_STEP * sorted[k].range)
            return true;
    return (double)count < FEATURES_PER_DECADE * log10(sorted[0].range / sorted[count - 1].range);
}

/* A length per feature, or terms on chosen columns, take care of scales. chi2 refuses the negative
 * values that standardising makes. */
static bool scales_matter(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    for (const struct term *term = kernel->terms; term < kernel->terms + kernel->term_count;
         term++) {
        if (term->family->metric == METRIC_LOOKUP)
            continue;
        if (term->ard || term->cols || term->family->metric == METRIC_CHI2)
            return false;
    }
    return fit->model->schema.kind == POINTS_DENSE && !option_given(fit->opts, "standardize");
}

static void warn_of_units(const struct fit *fit, struct pool *pool, const double *ranges) {
    const struct schema *schema = &fit->model->schema;
    struct feature_range *sorted = NEW(pool, schema->feature_count, struct feature_range);
    if (!sorted)
        return;
    int64_t count = 0;
    for (int64_t k = 0; k < schema->feature_count; k++)
        if (ranges[k] > 0 && !schema_is_indicator(schema, k))
            sorted[count++] = (struct feature_range){.feature = k, .range = ranges[k]};
    qsort(sorted, (size_t)count, sizeof *sorted, compare_ranges);
    if (suggest_other_units(sorted, count))
        warning(fit->ctx,
                "the features' scales differ widely: %s spans %.3g and %s only %.3g; the widest "
                "count most, so if their units differ, use --standardize",
                schema_show_feature(schema, sorted[0].feature).text, sorted[0].range,
                schema_show_feature(schema, sorted[count - 1].feature).text,
                sorted[count - 1].range);
}

static bool check_features(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct points *points = &fit->rows->points;
    if (points->kind == POINTS_INDEX)
        return true;
    struct pool pool = {.ctx = fit->ctx};
    const double *ranges =
        find_ranges(&pool, points, points->kind == POINTS_DENSE ? points->width : 1);
    bool ok = ranges != NULL;
    for (int64_t t = 0; ok && t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        ok = check_sphere(fit, term) && check_order(fit, term) && check_range(fit, term, ranges);
    }
    if (ok && scales_matter(fit))
        warn_of_units(fit, &pool, ranges);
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

bool check_input(const struct fit *fit) {
    return check_targets(fit) && check_features(fit);
}
