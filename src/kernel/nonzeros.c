#include "kernel/nonzeros.h"

#include <string.h>

/* Coordinates are taken a band at a time, so that a panel stays in a near cache. */
enum { BAND = 512 };

/* Past this share of nonzeros, GEMM may be as fast. */
static const double most_nonzeros = 0.25;

/* In band c, point i has the entries from starts[c * count + i] up to the next start. */
struct nonzeros {
    int64_t count, width;
    int64_t *starts;
    int32_t *places; /* of their coordinates in a panel of the band */
    double *values;
};

/* The value that more than half have, if any does (Boyer and Moore's vote). */
static double majority(int64_t count, const double *values, int64_t stride) {
    double leader = 0;
    int64_t lead = 0;
    for (int64_t i = 0; i < count; i++) {
        if (lead == 0)
            leader = values[i * stride];
        lead += values[i * stride] == leader ? 1 : -1;
    }
    return leader;
}

bool nonzeros_survey(struct pool *pool, struct term *term, int64_t count, const double *points) {
    int64_t width = term->width;
    double *origin = NEW(pool, width, double);
    if (!origin)
        return false;
    int64_t total = 0;
    for (int64_t k = 0; k < width; k++) {
        double usual = term->origin ? majority(count, points + k, width) : 0;
        int64_t others = 0;
        for (int64_t i = 0; i < count; i++)
            others += points[i * width + k] != usual;
        /* A value that half the points have is within a deviation of their mean. */
        if (!term->origin || 2 * others <= count) {
            origin[k] = usual;
            total += others;
        } else {
            origin[k] = term->origin[k];
            total += count;
        }
    }
    double share = (double)(total + 1) / (double)(count * width + 1);
    term->nonzero_share = share <= most_nonzeros ? share : 0;
    if (term->nonzero_share > 0 && term->origin)
        memcpy(term->origin, origin, (size_t)width * sizeof *origin);
    return true;
}

bool nonzeros_pack(struct pool *pool, int64_t count, int64_t width, struct packed_term *packed) {
    const double *centred = packed->centred;
    int64_t total = 0;
    for (int64_t k = 0; k < count * width; k++)
        total += centred[k] != 0;
    /* Points unlike the sample are left to GEMM. */
    if ((double)total > 2 * most_nonzeros * (double)(count * width))
        return true;
    struct nonzeros *list = NEW(pool, 1, struct nonzeros);
    int64_t *starts = NEW(pool, ceil_div(width, BAND) * count + 1, int64_t);
    int32_t *places = NEW(pool, total + 1, int32_t);
    double *values = NEW(pool, total + 1, double);
    if (!list || !starts || !places || !values)
        return false;
    *list = (struct nonzeros){
        .count = count, .width = width, .starts = starts, .places = places, .values = values};
    packed->nonzeros = list;
    int64_t next = 0;
    for (int64_t first = 0; first < width; first += BAND)
        for (int64_t i = 0; i < count; i++) {
            const double *point = centred + i * width + first;
            int64_t size = min64(BAND, width - first);
            for (int32_t k = 0; k < size; k++) { /* without a branch: the next overwrites a zero */
                places[next] = k * PANEL;
                values[next] = point[k];
                next += point[k] != 0;
            }
            starts[first / BAND * count + i + 1] = next;
        }
    return true;
}

double nonzeros_bytes(const struct term *term) {
    if (term->nonzero_share == 0)
        return 0;
    return term->nonzero_share * (double)term->width * (sizeof(int32_t) + sizeof(double)) +
           (double)ceil_div(term->width, BAND) * sizeof(int64_t);
}

/* Writes these points into the panel, or wipes them from it. */
static void spread(const struct nonzeros *list, const int64_t *starts, int64_t count, bool wipe,
                   double *panel) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t k = starts[i]; k < starts[i + 1]; k++)
            panel[list->places[k] + i] = wipe ? 0 : list->values[k];
}

void nonzeros_tile(const struct simd *simd, const struct nonzeros *a, const struct nonzeros *b,
                   struct span span, double *out) {
    _Alignas(64) double panel[BAND * PANEL];
    memset(panel, 0, (size_t)min64(BAND, a->width) * PANEL * sizeof *panel);
    for (int64_t i = 0; i < span.rows; i += PANEL)
        for (int64_t band = 0; band * BAND < a->width; band++) {
            const int64_t *rows = a->starts + band * a->count + span.first_row + i;
            spread(a, rows, min64(PANEL, span.rows - i), false, panel);
            simd->combine(panel, span.columns, b->starts + band * b->count + span.first_column,
                          b->places, b->values, band > 0, out + i, padded(span.rows));
            spread(a, rows, min64(PANEL, span.rows - i), true, panel);
        }
}
