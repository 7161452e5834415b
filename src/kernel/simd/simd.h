/* The vectorised inner loops. One source is compiled for AVX-512, for AVX2 and for any processor,
 * and the best that this one runs is picked. */
#ifndef MERCER_KERNEL_SIMD_SIMD_H
#define MERCER_KERNEL_SIMD_SIMD_H

#include "kernel/simd/matern_table.h"
#include "kernel/simd/metrics.h"
#include "kernel/simd/shapes.h"

#include <stdbool.h>
#include <stdint.h>

/* Points are packed in panels: coordinate k of point i is at [i / PANEL][k][i % PANEL]. A tile is
 * at most TILE x TILE, starts on a panel, and has its rows padded to whole panels. */
enum { PANEL = 32, TILE = 256, TILE_AREA = TILE * TILE };

/* A tile's stride: its rows, padded to whole panels. */
static inline int64_t padded(int64_t rows) {
    return (rows + PANEL - 1) / PANEL * PANEL;
}

/* Small triangular systems are solved for this many right-hand sides at once. */
enum { SIDES = 8 };

struct profile {
    enum shape shape;
    double scale, offset, power;
    double amplitude;                 /* multiplies the result */
    const struct matern_table *table; /* for SHAPE_MATERN */
};

/* Column-major; those over the rows have a stride of TILE. */
struct tile_vectors {
    int64_t column_stride;
    const double *column_in, *row_in;
    double *row_out, *column_out;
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

    /* Likewise those of SHAPE_MATERN with respect to log nu. */
    void (*by_nu)(const struct profile *profile, int64_t count, const double *metric,
                  const double *values, double *out);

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

    /* The same for a multiple of four vectors, and a tile no larger than TILE. */
    void (*product_of_four)(int64_t rows, int64_t columns, const void *tile, bool single,
                            int64_t fours, const struct tile_vectors *vectors);

    /* Column j of `out`, of PANEL rows, becomes or gains the sum of values[k] times the PANEL
     * values at panel + places[k], for k from starts[j] up to starts[j + 1]. */
    void (*combine)(const double *panel, int64_t columns, const int64_t *starts,
                    const int32_t *places, const double *values, bool adds, double *out,
                    int64_t stride);

    /* As `tile`, from coordinates that carry the scale, and for the shapes of tiles/single.h. */
    void (*single_tile)(enum metric metric, const struct profile *profile, int64_t width,
                        int64_t rows, const float *a, int64_t columns, const float *b, float *out);

    /* Overwrites a small matrix's lower triangle with its Cholesky factor L, and `scales` with 1
     * over L's diagonal. A pivot of no more than `least` times its own entry of the matrix gives a
     * column and a scale of 0. Returns the last pivot. Columns and `scales` are whole panels, and
     * the panels that the diagonal crosses are finite. */
    double (*cholesky)(int64_t size, double *a, int64_t stride, double least, double *scales);

    /* The last row of L^-1, scaled to end in 1 and padded to whole panels. */
    void (*last_inverse_row)(int64_t size, const double *l, int64_t stride, const double *scales,
                             double *row);

    /* X = L^-1 X, or L^-T X. X is row-major, with a multiple of SIDES columns. */
    void (*solve)(bool transposed, int64_t size, const double *l, int64_t stride,
                  const double *scales, double *x, int64_t sides);

    /* out = A^T X for such an X, and these rows of a row-major A; NULL takes its first. */
    void (*gathered_product)(int64_t size, const int64_t *rows, const double *a, int64_t stride,
                             int64_t columns, const double *x, int64_t sides, double *out);
};

/* MERCER_SIMD=avx2 or portable in the environment holds the choice down. */
const struct simd *simd_select(void);

extern const struct simd simd_avx512, simd_avx2, simd_portable;

#endif
