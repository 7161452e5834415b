/* Tiles in single precision, for the shapes that decay exponentially. */
#ifndef MERCER_KERNEL_SIMD_SINGLE_LOOPS_H
#define MERCER_KERNEL_SIMD_SINGLE_LOOPS_H

#include "kernel/simd/math.h"

typedef float floats __attribute__((vector_size(sizeof(vector))));
typedef uint32_t floats_bits __attribute__((vector_size(sizeof(vector))));

enum { FLOAT_LANES = 2 * LANES, FLOAT_VECTORS = 2, FLOAT_COLUMNS = LANES == 8 ? 8 : 4 };

/* exp(-t) as 2^n 2^r, to 1e-7. It stays above 1e-15, so that no product is subnormal. */
INLINE floats single_decay(floats t, float amplitude) {
    static const float powers_of_two[] = {
        1, 0.693146856F, 0.24022238F, 0.0555089295F, 0.00967169794F, 0.00132186725F};
    const float shifter = 0x1.8p23F;
    const float log2_e = 1.44269504F;
    floats shifted = shifter - t * log2_e;
    floats r = (shifter - shifted) - t * log2_e;
    floats sum = amplitude * powers_of_two[5] - (floats){0};
    UNROLL for (int i = 4; i >= 0; i--) {
        sum = sum * r + amplitude * powers_of_two[i];
    }
    return (floats)((floats_bits)sum + ((floats_bits)shifted << 23));
}

INLINE floats single_value(enum shape shape, floats t, float amplitude) {
    const floats farthest = 34.0F - (floats){0};
    if (shape == SHAPE_EXP)
        return single_decay(FLOATS_MIN(t, farthest), amplitude);
    floats r = FLOATS_MIN(FLOATS_SQRT(t), farthest);
    floats value = single_decay(r, amplitude);
    if (shape == SHAPE_MATERN_1)
        return value;
    if (shape == SHAPE_MATERN_3)
        return value + value * r;
    return value + value * (r + r * r * (1.0F / 3));
}

INLINE void single_tile_as(enum metric metric, enum shape shape, float amplitude, int64_t width,
                           int64_t rows, const float *a, int64_t columns, const float *b,
                           float *out) {
    for (int64_t first = 0; first < columns; first += FLOAT_COLUMNS) {
        const float *z = b + first / PANEL * PANEL * width + first % PANEL;
        for (int64_t i = 0; i < rows; i += FLOAT_VECTORS * FLOAT_LANES) {
            const float *x = a + i / PANEL * PANEL * width + i % PANEL;
            floats sums[FLOAT_COLUMNS * FLOAT_VECTORS];
            UNROLL for (int s = 0; s < FLOAT_COLUMNS * FLOAT_VECTORS; s++) {
                sums[s] = (floats){0};
            }
            for (int64_t k = 0; k < width; k++) {
                UNROLL for (int s = 0; s < FLOAT_COLUMNS * FLOAT_VECTORS; s++) {
                    floats gap;
                    memcpy(&gap, x + k * PANEL + s % FLOAT_VECTORS * FLOAT_LANES, sizeof gap);
                    gap -= z[k * PANEL + s / FLOAT_VECTORS];
                    if (metric == METRIC_SQUARED)
                        sums[s] += gap * gap;
                    else
                        sums[s] += (floats)((floats_bits)gap & 0x7fffffffU); /* |gap| */
                }
            }
            UNROLL for (int s = 0; s < FLOAT_COLUMNS * FLOAT_VECTORS; s++) {
                floats value = single_value(shape, sums[s], amplitude);
                memcpy(out + i + s % FLOAT_VECTORS * FLOAT_LANES +
                           (first + s / FLOAT_VECTORS) * rows,
                       &value, sizeof value);
            }
        }
    }
}

static void single_tile(enum metric metric, const struct profile *profile, int64_t width,
                        int64_t rows, const float *a, int64_t columns, const float *b, float *out) {
#define SINGLE_TILE_AS(metric, shape)                                                              \
    single_tile_as(metric, shape, (float)profile->amplitude, width, rows, a, columns, b, out)
    if (metric == METRIC_MANHATTAN)
        SINGLE_TILE_AS(METRIC_MANHATTAN, SHAPE_EXP);
    else if (profile->shape == SHAPE_EXP)
        SINGLE_TILE_AS(METRIC_SQUARED, SHAPE_EXP);
    else if (profile->shape == SHAPE_MATERN_1)
        SINGLE_TILE_AS(METRIC_SQUARED, SHAPE_MATERN_1);
    else if (profile->shape == SHAPE_MATERN_3)
        SINGLE_TILE_AS(METRIC_SQUARED, SHAPE_MATERN_3);
    else
        SINGLE_TILE_AS(METRIC_SQUARED, SHAPE_MATERN_5);
}

#endif
