/* The vectorised inner loops. One source is compiled for AVX-512, for AVX2 and for any processor,
 * and the best that this one runs is picked. */
#ifndef MERCER_KERNEL_SIMD_SIMD_H
#define MERCER_KERNEL_SIMD_SIMD_H

#include "kernel/simd/shapes.h"

#include <stdbool.h>
#include <stdint.h>

/* Points are packed in panels: coordinate k of point i is at [i / PANEL][k][i % PANEL]. A tile is
 * at most TILE x TILE, starts on a panel, and has its rows padded to whole panels. */
enum { PANEL = 32, TILE = 256, TILE_AREA = TILE * TILE };

/* What is accumulated over the coordinates of two points, giving s. */
enum metric {
    METRIC_SQUARED,   /* sum of w (x - z)^2 */
    METRIC_MANHATTAN, /* sum of w |x - z| */
    METRIC_CHI2,      /* sum of (x - z)^2 / (x + z) */
    METRIC_DOT,       /* sum of x z */
    METRIC_MINIMUM,   /* product of min(x, z) */
    METRIC_LOOKUP     /* an entry of a precomputed matrix */
};

/* What turns s into the kernel. */
#define SHAPE_CONSTANT(constant, name) constant,
enum shape { SHAPES(SHAPE_CONSTANT) };

struct profile {
    enum shape shape;
    double scale, offset, power;
    double amplitude; /* multiplies the result */
};

struct simd {
    const char *name;

    /* A tile of kernel values from panels. Rows are a multiple of PANEL, and are the stride; up to
     * three columns past the last are written too. `weights` is NULL or one per coordinate. */
    void (*tile)(enum metric metric, const struct profile *profile, int64_t width,
                 const double *weights, int64_t rows, const double *a, int64_t columns,
                 const double *b, double *out);

    /* Applies a profile in place to a multiple of PANEL values. */
    void (*apply)(const struct profile *profile, int64_t count, double *values);

    /* The derivatives of a profile with respect to s, given its values at an amplitude of 1. */
    void (*slopes)(const struct profile *profile, int64_t count, const double *metric,
                   const double *values, double *slopes);

    /* Turns a column of dot products into squared distances. Returns whether any has cancelled to
     * no more than `tolerance` times the sum of its two squared norms. */
    bool (*expand)(int64_t rows, const double *row_norms, double column_norm, double tolerance,
                   double *values);

    double (*squared_distance)(int64_t width, const double *weights, const double *x,
                               const double *z);

    /* row_out += K column_in and column_out += K^T row_in, reading the tile once. Rows are a
     * multiple of PANEL, and are the stride. Either output may be NULL with its input. */
    void (*product)(int64_t rows, int64_t columns, const void *tile, bool single,
                    const double *column_in, double *row_out, const double *row_in,
                    double *column_out);
};

/* MERCER_SIMD=avx2 or portable in the environment holds the choice down. */
const struct simd *simd_select(void);

extern const struct simd simd_avx512, simd_avx2, simd_portable;

#endif
