/* A term sees some of a point's features x, as they are or after one of these maps:
 *   unit     x / |x|
 *   circle   each x to (cos a, sin a), with a = 2 pi x / period
 *   sphere   (longitude, latitude) to a place in space, in kilometres
 *   rotated  (x, y) to the distances from a pivot, along and across an angle */
#include "kernel/embedding.h"

#include "core/text/text.h"

#include <math.h>
#include <string.h>

static const double earth_radius_km = 6371;

bool refuse_negative(context *ctx, double value) {
    return fail(ctx, MERCER_ERROR_INPUT,
                "chi2 needs features that are not negative, but one is %s; leave out any "
                "--standardize, or choose another kernel",
                show_number(value).text);
}

static bool read_features(context *ctx, const struct term *term, const struct points *points,
                          int64_t row, double *values) {
    int64_t count = term->feature_count;
    if (!term->features && points->kind->coordinates && count == points->width) {
        const double *all = point_values(points, row, values);
        if (all != values)
            memcpy(values, all, (size_t)count * sizeof *values);
        return true;
    }
    for (int64_t k = 0; k < count; k++)
        values[k] = point_value(points, row, term_feature(term, k));
    if (!term->features && point_exceeds(points, row, count))
        return fail(ctx, MERCER_ERROR_INPUT,
                    "a row has an index that training never saw, for which this %s kernel has no "
                    "parameter; remove the entry, or confine the kernel with cols=",
                    term->family->name);
    return true;
}

static void embed_circle(int64_t count, double period, double *values) {
    for (int64_t k = count - 1; k >= 0; k--) {
        double phase = 2 * M_PI * (remainder(values[k], period) / period); /* reduced exactly */
        values[2 * k] = cos(phase);
        values[2 * k + 1] = sin(phase);
    }
}

static bool embed_sphere(context *ctx, const struct term *term, double *values) {
    if (fabs(values[1]) > 90)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "sphere=[%s]: %s is not a latitude; give longitude, then latitude, in degrees",
                    term->cols, show_number(values[1]).text);
    double longitude = remainder(values[0], 360) * (M_PI / 180);
    double latitude = values[1] * (M_PI / 180);
    values[0] = earth_radius_km * cos(latitude) * cos(longitude);
    values[1] = earth_radius_km * cos(latitude) * sin(longitude);
    values[2] = earth_radius_km * sin(latitude);
    return true;
}

static void embed_unit(int64_t count, double *values) {
    double norm = 0;
    for (int64_t k = 0; k < count; k++)
        if (values[k] != 0)
            norm = hypot(norm, values[k]);
    if (norm > 0)
        for (int64_t k = 0; k < count; k++)
            values[k] /= norm;
}

static void embed_rotated(const struct term *term, double *values) {
    double x = values[0] - term->pivot[0];
    double y = values[1] - term->pivot[1];
    values[0] = term->cosine * x + term->sine * y;
    values[1] = term->cosine * y - term->sine * x;
}

bool term_embed(context *ctx, const struct term *term, const struct points *points, int64_t row,
                double *coordinates) {
    if (!read_features(ctx, term, points, row, coordinates))
        return false;
    if (term->family->metric == METRIC_CHI2)
        for (int64_t k = 0; k < term->width; k++)
            if (coordinates[k] < 0)
                return refuse_negative(ctx, coordinates[k]);
    if (term->embedding == EMBED_CIRCLE)
        embed_circle(term->feature_count, term->slots[SLOT_PERIOD].value, coordinates);
    else if (term->embedding == EMBED_ROTATED)
        embed_rotated(term, coordinates);
    else if (term->embedding == EMBED_UNIT)
        embed_unit(term->feature_count, coordinates);
    else if (term->embedding == EMBED_SPHERE)
        return embed_sphere(ctx, term, coordinates);
    return true;
}
