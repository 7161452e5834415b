/* With s = sum of w_k (x_k - z_k)^2, or of w_k |x_k - z_k|, a length changes only its coordinate's
 * part of s. A period or an angle moves the embedded coordinates themselves. */
#include "kernel/derivative/metric.h"

#include "linalg/dense.h"

#include <math.h>
#include <string.h>

enum { WAYS = 8 }; /* independent sums, which compilers keep in vector registers */

int64_t metric_scratch(const struct term *term) {
    int64_t most = 0;
    if (term->embedding == EMBED_CIRCLE)
        most = 3 * term->feature_count * 2 * TILE;
    if (term->ard)
        most = max64(most, TILE_AREA + term->width * TILE);
    return most;
}

static inline double panel_sum(bool squared, const double *x, const double *z, int64_t width,
                               struct span span, const double *slopes) {
    int64_t stride = padded(span.rows);
    double sums[WAYS] = {0};
    for (int64_t j = 0; j < span.columns; j++) {
        double other = z[j / PANEL * PANEL * width + j % PANEL];
        for (int64_t first = 0; first < stride; first += PANEL)
            for (int64_t i = 0; i < PANEL; i += WAYS)
                for (int64_t way = 0; way < WAYS; way++) {
                    double gap = x[first * width + i + way] - other;
                    double slope = slopes[j * stride + first + i + way];
                    if (squared)
                        sums[way] += slope * gap * gap;
                    else
                        sums[way] += slope * fabs(gap);
                }
    }
    for (int64_t way = 1; way < WAYS; way++)
        sums[0] += sums[way];
    return sums[0];
}

static void parts_of_panels(const struct point_tile *tile, int64_t index, const double *slopes,
                            double *parts) {
    const struct term *term = &tile->a->kernel->terms[index];
    const double *x = tile->a->terms[index].panels + tile->span.first_row * term->width;
    const double *z = tile->b->terms[index].panels + tile->span.first_column * term->width;
    for (int64_t k = 0; k < term->width; k++, x += PANEL, z += PANEL) {
        if (term->family->metric == METRIC_SQUARED)
            parts[k] = panel_sum(true, x, z, term->width, tile->span, slopes);
        else
            parts[k] = panel_sum(false, x, z, term->width, tile->span, slopes);
        parts[k] *= term->weights[k];
    }
}

/* Sums the pairs that an expansion would lose to cancellation, and zeroes their slopes. */
static void take_close_pairs(const struct point_tile *tile, int64_t index, const double *metric,
                             double *slopes, double *parts) {
    const struct term *term = &tile->a->kernel->terms[index];
    const struct packed_term *a = &tile->a->terms[index];
    const struct packed_term *b = &tile->b->terms[index];
    struct span span = tile->span;
    for (int64_t j = 0; j < span.columns; j++)
        for (int64_t i = 0, at = j * padded(span.rows); i < span.rows; i++, at++) {
            int64_t row = span.first_row + i;
            int64_t column = span.first_column + j;
            if (metric[at] > CANCELLATION * (a->norms[row] + b->norms[column]))
                continue;
            const double *x = a->coordinates + row * term->width;
            const double *z = b->coordinates + column * term->width;
            double slope = slopes[at];
#pragma omp simd
            for (int64_t k = 0; k < term->width; k++)
                parts[k] += slope * term->weights[k] * (x[k] - z[k]) * (x[k] - z[k]);
            slopes[at] = 0;
        }
}

/* With (x - z)^2 = x^2 - 2 x z + z^2, the work is one matrix product. */
static void parts_of_rows(const struct point_tile *tile, int64_t index, const double *slopes,
                          double *products, double *parts) {
    int64_t width = tile->a->kernel->terms[index].width;
    struct span span = tile->span;
    int64_t stride = padded(span.rows);
    const double *x = tile->a->terms[index].centred + span.first_row * width;
    const double *z = tile->b->terms[index].centred + span.first_column * width;
    double row_sums[TILE] = {0};
    dense_multiply("NT", width, span.rows, span.columns, 1, z, width, slopes, stride, 0, products,
                   width);
    for (int64_t j = 0; j < span.columns; j++, z += width, slopes += stride) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < span.rows; i++) {
            sum += slopes[i];
            row_sums[i] += slopes[i];
        }
#pragma omp simd
        for (int64_t k = 0; k < width; k++)
            parts[k] += sum * z[k] * z[k];
    }
    for (int64_t i = 0; i < span.rows; i++, x += width, products += width) {
#pragma omp simd
        for (int64_t k = 0; k < width; k++)
            parts[k] += x[k] * (row_sums[i] * x[k] - 2 * products[k]);
    }
}

void metric_parts(const struct point_tile *tile, int64_t term, const double *metric,
                  const double *slopes, double *scratch, double *parts) {
    if (tile->a->terms[term].packing == PACK_PANELS) {
        parts_of_panels(tile, term, slopes, parts);
        return;
    }
    memset(parts, 0, (size_t)tile->a->kernel->terms[term].width * sizeof *parts);
    double *far = scratch;
    memcpy(far, slopes, (size_t)(padded(tile->span.rows) * tile->span.columns) * sizeof *far);
    take_close_pairs(tile, term, metric, far, parts);
    parts_of_rows(tile, term, far, scratch + TILE_AREA, parts);
}

static inline void add_panel_part(bool squared, const double *x, double z, double factor,
                                  const double *slopes, double *out) {
#pragma omp simd
    for (int64_t i = 0; i < PANEL; i++)
        out[i] += factor * slopes[i] * (squared ? (x[i] - z) * (x[i] - z) : fabs(x[i] - z));
}

void metric_add_part(const struct point_tile *tile, int64_t index, int64_t coordinate,
                     double factor, const double *slopes, double *out) {
    const struct term *term = &tile->a->kernel->terms[index];
    struct span span = tile->span;
    factor *= term->weights[coordinate];
    for (int64_t j = span.first_column; j < span.first_column + span.columns; j++) {
        double z = tile->b->terms[index].panels[panel_index(term->width, j, coordinate)];
        for (int64_t i = 0; i < span.rows; i += PANEL, slopes += PANEL, out += PANEL) {
            const double *x = tile->a->terms[index].panels +
                              panel_index(term->width, span.first_row + i, coordinate);
            if (term->family->metric == METRIC_SQUARED)
                add_panel_part(true, x, z, factor, slopes, out);
            else
                add_panel_part(false, x, z, factor, slopes, out);
        }
    }
}

/* Each point's cosines and sines, and then its features. Packing has shown that none can fail. */
static void read_phases(const struct point_tile *tile, const struct term *term,
                        const struct points *points, int64_t first, int64_t count, double *out) {
    struct term plain = *term;
    plain.embedding = EMBED_PLAIN;
    for (int64_t i = first; i < first + count; i++, out += 3 * term->feature_count) {
        term_embed(tile->a->kernel->pool.ctx, term, points, i, out);
        term_embed(tile->a->kernel->pool.ctx, &plain, points, i, out + term->width);
    }
}

/* A feature adds w (2 - 2 cos a) to s, with a = 2 pi (x - z) / period. */
void metric_by_period(const struct point_tile *tile, int64_t index, double *scratch, double *out) {
    const struct term *term = &tile->a->kernel->terms[index];
    struct span span = tile->span;
    int64_t step = 3 * term->feature_count;
    double *columns = scratch + step * TILE;
    double rate = -4 * M_PI / term->slots[SLOT_PERIOD].value;
    read_phases(tile, term, &tile->a->points, span.first_row, span.rows, scratch);
    read_phases(tile, term, &tile->b->points, span.first_column, span.columns, columns);
    memset(out, 0, (size_t)(padded(span.rows) * span.columns) * sizeof *out);
    for (int64_t j = 0; j < span.columns; j++, out += padded(span.rows))
        for (int64_t k = 0; k < term->feature_count; k++) {
            const double *z = columns + j * step;
            double factor = rate * term_weight(term, 2 * k);
#pragma omp simd
            for (int64_t i = 0; i < span.rows; i++) {
                const double *x = scratch + i * step;
                double sine = x[2 * k + 1] * z[2 * k] - x[2 * k] * z[2 * k + 1];
                out[i] += factor * sine * (x[term->width + k] - z[term->width + k]);
            }
        }
}

/* Turning moves the gaps (u, v) along and across at the rate (v, -u). */
void metric_by_angle(const struct point_tile *tile, int64_t index, double *out) {
    const double *weights = tile->a->kernel->terms[index].weights;
    double factor = 2 * (weights[0] - weights[1]);
    struct span span = tile->span;
    for (int64_t j = span.first_column; j < span.first_column + span.columns; j++) {
        double along = tile->b->terms[index].panels[panel_index(2, j, 0)];
        double across = tile->b->terms[index].panels[panel_index(2, j, 1)];
        for (int64_t first = 0; first < span.rows; first += PANEL, out += PANEL) {
            const double *x = tile->a->terms[index].panels + (span.first_row + first) * 2;
#pragma omp simd
            for (int64_t i = 0; i < PANEL; i++)
                out[i] = factor * (x[i] - along) * (x[PANEL + i] - across);
        }
    }
}
