/* Each term gets its own copy of the points, laid out for the quickest way to its metric. With many
 * coordinates that is |x - z|^2 = |x|^2 + |z|^2 - 2 x.z by GEMM, about an origin amid the data. */
#include "kernel/packed.h"

#include "kernel/nonzeros.h"
#include "kernel/sparse.h"

#include <math.h>
#include <string.h>

/* From this many coordinates on, GEMM beats the direct loops. */
enum { GEMM_WIDTH = 48 };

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

/* Can the rows of such points serve as the term's coordinates, with no copy? */
static bool serves_in_place(const struct term *term, bool doubles) {
    return doubles && !term->features && term->embedding == EMBED_PLAIN;
}

const double *term_rows(struct pool *pool, const struct term *term, const struct points *points) {
    if (serves_in_place(term, points_doubles(points) != NULL))
        return points_doubles(points);
    double *embedded = NEW(pool, points->count * term->width, double);
    if (!embedded)
        return NULL;
    for (int64_t i = 0; i < points->count; i++)
        if (!term_embed(pool->ctx, term, points, i, embedded + i * term->width))
            return NULL;
    return embedded;
}

static const double *centre_rows(struct pool *pool, const struct term *term, int64_t count,
                                 const double *coordinates) {
    int64_t width = term->width;
    double *centred = NEW(pool, count * width, double);
    if (!centred)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = 0; k < width; k++)
            centred[i * width + k] = (coordinates[i * width + k] - term->origin[k]) *
                                     (term->weights ? sqrt(term->weights[k]) : 1);
    return centred;
}

static bool pack_rows(struct pool *pool, const struct term *term, const struct points *points,
                      struct packed_term *packed) {
    int64_t width = term->width;
    packed->coordinates = term_rows(pool, term, points);
    packed->centred = packed->coordinates;
    if (packed->coordinates && term->family->metric == METRIC_SQUARED)
        packed->centred = centre_rows(pool, term, points->count, packed->coordinates);
    if (!packed->centred)
        return false;
    for (int64_t i = 0; i < points->count; i++)
        packed->norms[i] = squared_norm(width, packed->centred + i * width);
    /* Padding stands far from every point, so that it never looks like a cancellation. */
    for (int64_t i = points->count; i < padded(points->count); i++)
        packed->norms[i] = 1;
    return term->nonzero_share == 0 || nonzeros_pack(pool, points->count, width, packed);
}

static bool pack_lookup(struct pool *pool, const struct term *term, const struct points *points,
                        struct packed_term *packed) {
    if (term->lookup == DATA_MATRIX && !points->kind->matrix_rows)
        return true;
    packed->indices = NEW(pool, points->count, int64_t);
    if (!packed->indices)
        return false;
    for (int64_t i = 0; i < points->count; i++) {
        if (term->lookup == DATA_MATRIX) {
            packed->indices[i] = point_matrix_row(points, i);
            continue;
        }
        double code = point_code(points, i, term->lookup);
        if (term->family->groups) /* only compared, and need not be whole */
            memcpy(&packed->indices[i], &code, sizeof code);
        else
            packed->indices[i] = (int64_t)code;
    }
    return true;
}

enum packing choose_packing(const struct term *term, bool sparse) {
    enum metric metric = term->family->metric;
    if (metric == METRIC_LOOKUP)
        return PACK_LOOKUP;
    if (sparse && term_stays_sparse(term))
        return PACK_SPARSE;
    bool product = metric == METRIC_SQUARED || metric == METRIC_DOT;
    if (product && term->width >= GEMM_WIDTH)
        return PACK_ROWS;
    return PACK_PANELS;
}

bool kernel_pack(struct pool *pool, const struct kernel *kernel, const struct points *points,
                 const struct point_kind *partner, struct packed *packed) {
    *packed = (struct packed){.kernel = kernel,
                              .points = *points,
                              .terms = NEW(pool, kernel->term_count, struct packed_term)};
    const struct point_kind *own = points->kind;
    bool sparse = own->sparse || partner->sparse;
    bool ok = packed->terms != NULL;
    for (int64_t t = 0; ok && t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        struct packed_term *out = &packed->terms[t];
        out->packing = choose_packing(term, sparse);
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
            ok = pack_lookup(pool, term, points, out);
    }
    return ok;
}

/* For a point that is not sparse, and is stored as doubles or not. */
static double bytes_each(const struct kernel *kernel, bool doubles) {
    double values = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        enum packing packing = choose_packing(term, false);
        double own = 1; /* the norm */
        if (packing == PACK_LOOKUP)
            own += 1;
        else if (packing == PACK_PANELS || !serves_in_place(term, doubles))
            own += (double)term->width;
        if (packing == PACK_ROWS && term->family->metric == METRIC_SQUARED)
            own += (double)term->width;
        values += own;
        values += nonzeros_bytes(term) / sizeof(double);
    }
    return values * sizeof(double);
}

double kernel_packed_bytes(const struct kernel *kernel) {
    return bytes_each(kernel, true);
}

double kernel_pack_bytes(const struct kernel *kernel, const struct points *points) {
    if (!points->kind->sparse)
        return (double)points->count * bytes_each(kernel, points_doubles(points) != NULL);
    double bytes = 0;
    for (int64_t t = 0; t < kernel->term_count; t++) {
        const struct term *term = &kernel->terms[t];
        if (term_stays_sparse(term))
            bytes += 3 * points_bytes(points);
        else
            bytes += 2.0 * sizeof(double) * (double)points->count * (double)term->width;
    }
    return bytes;
}
