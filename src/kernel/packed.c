#include "kernel/packed.h"

#include "core/text/text.h"
#include "kernel/nonzeros.h"
#include "kernel/sparse.h"

#include <math.h>
#include <string.h>

/* From this many coordinates on, GEMM beats the direct loops. */
enum { GEMM_WIDTH = 48 };

static const double earth_radius_km = 6371;

static double sparse_feature(const struct points *points, int64_t row, int64_t feature) {
    int64_t low = points->starts[row];
    int64_t high = points->starts[row + 1];
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (points->entries[middle].index == feature)
            return points->entries[middle].value;
        if (points->entries[middle].index < feature)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static bool read_features(context *ctx, const struct term *term, const struct points *points,
                          int64_t row, double *values) {
    bool sparse = points->kind == POINTS_SPARSE;
    for (int64_t k = 0; k < term->feature_count; k++) {
        int64_t feature = term->features ? term->features[k] : k;
        values[k] = sparse ? sparse_feature(points, row, feature)
                           : points->values[row * points->width + feature];
    }
    if (sparse && !term->features && points->starts[row + 1] > points->starts[row] &&
        points->entries[points->starts[row + 1] - 1].index >= term->feature_count)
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
        norm = values[k] == 0 ? norm : hypot(norm, values[k]);
    for (int64_t k = 0; norm > 0 && k < count; k++)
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
    for (int64_t k = 0; term->family->metric == METRIC_CHI2 && k < term->width; k++)
        if (coordinates[k] < 0)
            return refuse_negative(ctx, coordinates[k]);
    if (term->embedding == EMBED_CIRCLE)
        embed_circle(term->feature_count, term->slots[SLOT_PERIOD].value, coordinates);
    if (term->embedding == EMBED_ROTATED)
        embed_rotated(term, coordinates);
    if (term->embedding == EMBED_UNIT)
        embed_unit(term->feature_count, coordinates);
    return term->embedding != EMBED_SPHERE || embed_sphere(ctx, term, coordinates);
}

static double squared_norm(int64_t width, const double *values) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t k = 0; k < width; k++)
        sum += values[k] * values[k];
    return sum;
}

static bool pack_panels(struct pool *pool, const struct term *term, const struct points *points,
                        struct packed_term *packed) {
    int64_t width = term->width;
    double *point = NEW(pool, width, double);
    packed->panels = NEW(pool, padded(points->count) * width, double);
    bool ok = point && packed->panels;
    for (int64_t i = 0; ok && i < points->count; i++) {
        ok = term_embed(pool->ctx, term, points, i, point);
        for (int64_t k = 0; k < width; k++)
            packed->panels[panel_index(width, i, k)] = point[k];
        if (term->family->jaccard)
            packed->norms[i] = squared_norm(width, point);
    }
    return ok;
}

static bool pack_rows(struct pool *pool, const struct term *term, const struct points *points,
                      struct packed_term *packed) {
    int64_t width = term->width;
    packed->coordinates = points->values;
    if (term->features || term->embedding != EMBED_PLAIN || points->kind != POINTS_DENSE) {
        double *embedded = NEW(pool, points->count * width, double);
        if (!embedded)
            return false;
        for (int64_t i = 0; i < points->count; i++)
            if (!term_embed(pool->ctx, term, points, i, embedded + i * width))
                return false;
        packed->coordinates = embedded;
    }
    packed->centred = packed->coordinates;
    if (term->family->metric == METRIC_SQUARED) {
        double *centred = NEW(pool, points->count * width, double);
        if (!centred)
            return false;
        for (int64_t i = 0; i < points->count; i++)
            for (int64_t k = 0; k < width; k++)
                centred[i * width + k] = (packed->coordinates[i * width + k] - term->origin[k]) *
                                         (term->weights ? sqrt(term->weights[k]) : 1);
        packed->centred = centred;
    }
    for (int64_t i = 0; i < points->count; i++)
        packed->norms[i] = squared_norm(width, packed->centred + i * width);
    /* Padding stands far from every point, so that it never looks like a cancellation. */
    for (int64_t i = points->count; i < padded(points->count); i++)
        packed->norms[i] = 1;
    return term->nonzero_share == 0 || nonzeros_pack(pool, points->count, width, packed);
}

static bool pack_lookup(struct pool *pool, const struct kernel *kernel, const struct term *term,
                        const struct points *points, struct packed_term *packed) {
    bool own = term->lookup == DATA_MATRIX;
    if (own && points->kind != POINTS_INDEX)
        return true;
    packed->indices = NEW(pool, points->count, int64_t);
    for (int64_t i = 0; packed->indices && i < points->count; i++) {
        double code = own ? points->values[i * points->width]
                          : point_code(points, i, kernel->lookup_count, term->lookup);
        if (term->family->groups)
            memcpy(&packed->indices[i], &code, sizeof code);
        else
            packed->indices[i] = (int64_t)code;
    }
    return packed->indices != NULL;
}

enum packing choose_packing(const struct term *term, bool sparse) {
    enum metric metric = term->family->metric;
    if (metric == METRIC_LOOKUP)
        return PACK_LOOKUP;
    if (sparse && term_stays_sparse(term))
        return PACK_SPARSE;
    bool product = metric == METRIC_SQUARED || metric == METRIC_DOT;
    return product && term->width >= GEMM_WIDTH ? PACK_ROWS : PACK_PANELS;
}

bool kernel_pack(struct pool *pool, const struct kernel *kernel, const struct points *points,
                 enum points_kind partner, struct packed *packed) {
    *packed = (struct packed){kernel, *points,
                              .terms = NEW(pool, kernel->term_count, struct packed_term)};
    bool ok = packed->terms != NULL;
    for (int64_t t = 0; ok && t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        struct packed_term *out = &packed->terms[t];
        out->packing =
            choose_packing(term, points->kind == POINTS_SPARSE || partner == POINTS_SPARSE);
        out->norms = NEW(pool, padded(points->count), double);
        if (!out->norms)
            ok = false;
        else if (out->packing == PACK_PANELS)
            ok = pack_panels(pool, term, points, out);
        else if (out->packing == PACK_ROWS)
            ok = pack_rows(pool, term, points, out);
        else if (out->packing == PACK_SPARSE)
            ok = sparse_pack(pool, term, points, out);
        else
            ok = pack_lookup(pool, kernel, term, points, out);
    }
    return ok;
}

double kernel_packed_bytes(const struct kernel *kernel) {
    double values = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        bool copied = term->features || term->embedding != EMBED_PLAIN;
        enum packing packing = choose_packing(term, false);
        int copies = packing == PACK_ROWS ? copied + (term->family->metric == METRIC_SQUARED) : 1;
        values += 1 + (packing == PACK_LOOKUP ? 1 : (double)term->width * copies);
        values += nonzeros_bytes(term) / sizeof(double);
    }
    return values * sizeof(double);
}

double kernel_pack_bytes(const struct kernel *kernel, const struct points *points) {
    if (points->kind != POINTS_SPARSE)
        return (double)points->count * kernel_packed_bytes(kernel);
    double bytes = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        bytes += term_stays_sparse(term)
                     ? 3 * points_bytes(points)
                     : 2.0 * sizeof(double) * (double)points->count * (double)term->width;
    }
    return bytes;
}
