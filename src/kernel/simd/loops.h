/* The loops behind struct simd. The including file defines LANES, ROW_VECTORS (how many vectors of
 * rows stay in registers) and the few operations that C lacks. */
#ifndef MERCER_KERNEL_SIMD_LOOPS_H
#define MERCER_KERNEL_SIMD_LOOPS_H

#include "kernel/simd/simd.h"

#include "kernel/simd/factor_loops.h"
#include "kernel/simd/product_loops.h"
#include "kernel/simd/single_loops.h"

enum { COLUMN_STEP = 4, ROW_STEP = ROW_VECTORS * LANES };

INLINE void apply_shape(vector (*shape)(vector, CONSTANTS), struct profile profile, int64_t count,
                        double *values) {
    enum { AT_ONCE = 4 }; /* each is one long chain of operations, so several go side by side */
    for (int64_t i = 0; i < count; i += AT_ONCE * LANES) {
        vector t[AT_ONCE];
        UNROLL for (int64_t v = 0; v < AT_ONCE; v++) {
            t[v] = load(values + i + v * LANES) * profile.scale + profile.offset;
        }
        UNROLL for (int64_t v = 0; v < AT_ONCE; v++) {
            t[v] = profile.amplitude * shape(t[v], profile.power, profile.table);
        }
        UNROLL for (int64_t v = 0; v < AT_ONCE; v++) {
            store(values + i + v * LANES, t[v]);
        }
    }
}

static void apply(const struct profile *profile, int64_t count, double *values) {
    if (profile->shape == SHAPE_IDENTITY && profile->scale == 1 && profile->offset == 0 &&
        profile->amplitude == 1)
        return;
#define VALUE_CASE(constant, name)                                                                 \
    case constant:                                                                                 \
        apply_shape(name##_value, *profile, count, values);                                        \
        break;
    switch (profile->shape) { SHAPES(VALUE_CASE) }
}

INLINE void apply_slope(vector (*slope)(vector, vector, CONSTANTS), struct profile profile,
                        int64_t count, const double *metric, const double *values, double *out) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector t = load(metric + i) * profile.scale + profile.offset;
        store(out + i, profile.scale * slope(t, load(values + i), profile.power, profile.table));
    }
}

static void slopes(const struct profile *profile, int64_t count, const double *metric,
                   const double *values, double *out) {
#define SLOPE_CASE(constant, name)                                                                 \
    case constant:                                                                                 \
        apply_slope(name##_slope, *profile, count, metric, values, out);                           \
        break;
    switch (profile->shape) { SHAPES(SLOPE_CASE) }
}

static void by_nu(const struct profile *profile, int64_t count, const double *metric,
                  const double *values, double *out) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector t = load(metric + i) * profile->scale;
        store(out + i, load(values + i) * matern_lookup(profile->table, MATERN_BY_NU, t));
    }
}

INLINE void metric_strip(enum metric metric, bool weighted, int64_t width, const double *weights,
                         int64_t rows, const double *a, const double *b, double *out) {
    for (int64_t i = 0; i < rows; i += ROW_STEP) {
        const double *x = a + i / PANEL * PANEL * width + i % PANEL;
        vector sums[COLUMN_STEP][ROW_VECTORS];
        UNROLL for (int64_t j = 0; j < COLUMN_STEP; j++) {
            UNROLL for (int64_t v = 0; v < ROW_VECTORS; v++) {
                sums[j][v] = splat(metric == METRIC_MINIMUM ? 1 : 0);
            }
        }
        for (int64_t k = 0; k < width; k++) {
            UNROLL for (int64_t j = 0; j < COLUMN_STEP; j++) {
                UNROLL for (int64_t v = 0; v < ROW_VECTORS; v++) {
                    sums[j][v] = accumulate(metric, sums[j][v], load(x + k * PANEL + v * LANES),
                                            splat(b[k * PANEL + j]), weighted ? weights[k] : 1);
                }
            }
        }
        UNROLL for (int64_t j = 0; j < COLUMN_STEP; j++) {
            UNROLL for (int64_t v = 0; v < ROW_VECTORS; v++) {
                store(out + i + v * LANES + j * rows, sums[j][v]);
            }
        }
    }
}

static void tile(enum metric metric, const struct profile *profile, int64_t width,
                 const double *weights, int64_t rows, const double *a, int64_t columns,
                 const double *b, double *out) {
    for (int64_t j = 0; j < columns; j += COLUMN_STEP, out += COLUMN_STEP * rows) {
        const double *z = b + j / PANEL * PANEL * width + j % PANEL;
        if (metric == METRIC_SQUARED && !weights)
            metric_strip(METRIC_SQUARED, false, width, weights, rows, a, z, out);
        else if (metric == METRIC_SQUARED)
            metric_strip(METRIC_SQUARED, true, width, weights, rows, a, z, out);
        else if (metric == METRIC_MANHATTAN && !weights)
            metric_strip(METRIC_MANHATTAN, false, width, weights, rows, a, z, out);
        else if (metric == METRIC_MANHATTAN)
            metric_strip(METRIC_MANHATTAN, true, width, weights, rows, a, z, out);
        else if (metric == METRIC_CHI2)
            metric_strip(METRIC_CHI2, false, width, weights, rows, a, z, out);
        else if (metric == METRIC_DOT)
            metric_strip(METRIC_DOT, false, width, weights, rows, a, z, out);
        else
            metric_strip(METRIC_MINIMUM, false, width, weights, rows, a, z, out);
        apply(profile, COLUMN_STEP * rows, out); /* while the strip is in the nearest cache */
    }
}

static bool expand(int64_t rows, const double *row_norms, double column_norm, double tolerance,
                   double *values) {
    vector cancelled = splat(0);
    for (int64_t i = 0; i < rows; i += LANES) {
        vector norms = load(row_norms + i) + column_norm;
        vector distance = norms - 2 * load(values + i);
        cancelled = blend(distance > tolerance * norms, cancelled, splat(1));
        store(values + i, distance);
    }
    return lane_sum(cancelled) > 0;
}

static double squared_distance(int64_t width, const double *weights, const double *x,
                               const double *z) {
    vector sums = splat(0);
    int64_t k = 0;
    for (; k + LANES <= width; k += LANES) {
        vector difference = load(x + k) - load(z + k);
        vector weighted = difference;
        if (weights)
            weighted *= load(weights + k);
        sums += weighted * difference;
    }
    double sum = lane_sum(sums);
    for (; k < width; k++)
        sum += (weights ? weights[k] : 1) * (x[k] - z[k]) * (x[k] - z[k]);
    return sum;
}

static void combine(const double *panel, int64_t columns, const int64_t *starts,
                    const int32_t *places, const double *values, bool adds, double *out,
                    int64_t stride) {
    enum { VECTORS = LANES == 8 ? 4 : 8, STEP = VECTORS * LANES };
    for (int64_t j = 0; j < columns; j++, out += stride)
        for (int64_t i = 0; i < PANEL; i += STEP) {
            vector sums[VECTORS];
            UNROLL for (int64_t v = 0; v < VECTORS; v++) {
                sums[v] = adds ? load(out + i + v * LANES) : splat(0);
            }
            for (int64_t k = starts[j]; k < starts[j + 1]; k++) {
                UNROLL for (int64_t v = 0; v < VECTORS; v++) {
                    sums[v] += values[k] * load(panel + places[k] + i + v * LANES);
                }
            }
            UNROLL for (int64_t v = 0; v < VECTORS; v++) {
                store(out + i + v * LANES, sums[v]);
            }
        }
}

#define SIMD_TABLE(text)                                                                           \
    {                                                                                              \
        .name = (text), .tile = tile, .apply = apply, .slopes = slopes, .by_nu = by_nu,            \
        .expand = expand, .squared_distance = squared_distance, .product = product,                \
        .combine = combine, .product_of_four = product_of_four, .single_tile = single_tile,        \
        .cholesky = small_cholesky, .last_inverse_row = last_inverse_row, .solve = small_solve,    \
        .gathered_product = gathered_product                                                       \
    }

#endif
