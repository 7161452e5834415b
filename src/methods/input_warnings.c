#include "methods/input_warnings.h"

#include "core/collective.h"
#include "io/reader.h"
#include "methods/advice.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* Kernels' lengths stay within this factor of 1, so that squares and their sums are safe. */
static const double EXTREME = 1e100;

static struct excerpt show_name(const char *name) {
    return show_text(name, strlen(name));
}

static void warn_about_classes(const struct fit *fit) {
    enum { MANY_CLASSES = 30 };
    const struct schema *schema = &fit->model->schema;
    int64_t rows = fit->rows->layout.total;
    if (schema->class_count >= MANY_CLASSES && 2 * schema->class_count > rows)
        warning(fit->ctx,
                "the target %s has %lld classes in %lld rows, so it looks like an id or a "
                "quantity; name another target, or use a regression such as krr",
                show_name(schema->target_names[0]).text, (long long)schema->class_count,
                (long long)rows);
}

/* Is one of the name's words, as in "Lat_deg" or "decimalLatitude", among these? */
static bool has_word(const char *name, const char *const *words) {
    const unsigned char *text = (const unsigned char *)name;
    for (size_t start = 0, end = 1; text[start]; start = end++) {
        while (isalpha(text[start]) && isalpha(text[end]) &&
               !(islower(text[end - 1]) && isupper(text[end])))
            end++;
        for (const char *const *word = words; *word; word++)
            if (strlen(*word) == end - start && strncasecmp(name + start, *word, end - start) == 0)
                return true;
    }
    return false;
}

/* Positive for a latitude's name, and negative for a longitude's. */
static int northing(const char *name) {
    static const char *const north[] = {"lat", "lats", "latitude", NULL};
    static const char *const east[] = {"lon", "lons", "long", "lng", "longitude", NULL};
    return has_word(name, north) - has_word(name, east);
}

static void warn_about_spheres(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    const char **names = fit->model->schema.feature_names;
    for (int64_t t = 0; names && t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term->embedding != EMBED_SPHERE)
            continue;
        const char *first = names[term->features[0]];
        const char *second = names[term->features[1]];
        if (northing(first) > northing(second)) {
            warning(fit->ctx,
                    "sphere= takes the longitude first, and by their names these columns are "
                    "swapped; write sphere=[%s,%s]",
                    show_name(second).text, show_name(first).text);
            return;
        }
    }
}

static bool is_extreme(double size) {
    return size > EXTREME || (size > 0 && size < 1 / EXTREME);
}

/* Collective. Each dense feature's range; for sparse points, one for them all. NULL on failure. */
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
    for (int64_t j = 0; j < width; j++)
        highest[j] += negated[j];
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

static bool warn_about_features(const struct fit *fit) {
    const struct kernel *kernel = &fit->model->kernel;
    const struct points *points = &fit->rows->points;
    if (points->kind == POINTS_INDEX)
        return true;
    bool dense = points->kind == POINTS_DENSE;
    struct pool pool = {.ctx = fit->ctx};
    const double *ranges = find_ranges(&pool, points, dense ? points->width : 1);
    bool ok = ranges != NULL;
    for (int64_t t = 0; ok && t < kernel->term_count; t++) {
        double range = dense ? telling_range(&kernel->terms[t], ranges) : *ranges;
        if (is_extreme(range) && kernel->terms[t].embedding != EMBED_UNIT) {
            warning(fit->ctx,
                    "the features span %.3g, too %s for a kernel in double precision; use %s",
                    range, range < 1 ? "little" : "much", advice_scaling(fit->ctx));
            break;
        }
    }
    pool_release(&pool);
    return ok;
}

static void warn_about_targets(const struct fit *fit) {
    const struct dataset *rows = fit->rows;
    for (int64_t t = 0; t < rows->target_count; t++) {
        double largest = 0;
        for (int64_t i = 0; i < rows->layout.count; i++)
            largest = fmax(largest, fabs(rows->targets[i + t * rows->layout.count]));
        largest = largest_across(fit->ctx, largest);
        if (is_extreme(largest)) {
            warning(fit->ctx,
                    "the target %s reaches %.3g, so errors and variances may %s double precision; "
                    "rescale it to about 1",
                    show_name(fit->model->schema.target_names[t]).text, largest,
                    largest < 1 ? "vanish in" : "overflow");
            return;
        }
    }
}

bool warn_about_input(const struct fit *fit) {
    warn_about_classes(fit);
    warn_about_spheres(fit);
    warn_about_targets(fit);
    return warn_about_features(fit);
}
