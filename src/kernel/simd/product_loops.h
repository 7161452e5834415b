/* A tile times vectors, summed in double precision whatever the tile's own. */
#ifndef MERCER_KERNEL_SIMD_PRODUCT_LOOPS_H
#define MERCER_KERNEL_SIMD_PRODUCT_LOOPS_H

#include "kernel/simd/math.h"

enum { PREFETCH_BYTES = 4096, FOUR = 4 };

INLINE int64_t entry_size(bool single) {
    return single ? sizeof(float) : sizeof(double);
}

INLINE vector load_entries(bool single, const void *values, int64_t at) {
    if (single)
        return (vector)VECTOR_WIDEN((const float *)values + at);
    return load((const double *)values + at);
}

/* Columns [first, first + step) of the tile T. Forward is T times a vector, and backward T^T. */
INLINE void product_strip(int64_t step, bool single, bool forward, bool backward, int64_t rows,
                          int64_t first, const void *values, const double *column_in,
                          double *row_out, const double *row_in, double *column_out) {
    vector factors[2 * ROW_VECTORS];
    vector sums[2 * ROW_VECTORS];
    int64_t size = entry_size(single);
    const char *ahead = (const char *)values + (first + step) * rows * size + PREFETCH_BYTES;
    UNROLL for (int64_t j = 0; j < step; j++) {
        factors[j] = splat(forward ? column_in[first + j] : 0);
        sums[j] = splat(0);
    }
    for (int64_t i = 0; i < rows; i += LANES) {
        vector in = backward ? load(row_in + i) : splat(0);
        vector out = forward ? load(row_out + i) : splat(0);
        /* Stored tiles follow one another in memory, which is read in order ahead of the strips. */
        UNROLL for (int64_t line = 0; line < step * LANES * size; line += 64) {
            __builtin_prefetch(ahead + i * step * size + line);
        }
        UNROLL for (int64_t j = 0; j < step; j++) {
            int64_t at = i + (first + j) * rows;
            vector entries = load_entries(single, values, at);
            out += entries * factors[j];
            sums[j] += entries * in;
        }
        if (forward)
            store(row_out + i, out);
    }
    UNROLL for (int64_t j = 0; j < step; j++) {
        if (backward)
            column_out[first + j] += lane_sum(sums[j]);
    }
}

INLINE void product_as(bool single, bool forward, bool backward, int64_t rows, int64_t columns,
                       const void *values, const double *column_in, double *row_out,
                       const double *row_in, double *column_out) {
    const int64_t step = (int64_t)2 * ROW_VECTORS;
    int64_t j = 0;
    for (; j + step <= columns; j += step)
        product_strip(step, single, forward, backward, rows, j, values, column_in, row_out, row_in,
                      column_out);
    for (; j < columns; j++)
        product_strip(1, single, forward, backward, rows, j, values, column_in, row_out, row_in,
                      column_out);
}

static void product(int64_t rows, int64_t columns, const void *values, bool single,
                    const double *column_in, double *row_out, const double *row_in,
                    double *column_out) {
#define PRODUCT_AS(single, forward, backward)                                                      \
    product_as(single, forward, backward, rows, columns, values, column_in, row_out, row_in,       \
               column_out)
    if (row_out && column_out && single)
        PRODUCT_AS(true, true, true);
    else if (row_out && column_out)
        PRODUCT_AS(false, true, true);
    else if (row_out && single)
        PRODUCT_AS(true, true, false);
    else if (row_out)
        PRODUCT_AS(false, true, false);
    else if (column_out && single)
        PRODUCT_AS(true, false, true);
    else if (column_out)
        PRODUCT_AS(false, false, true);
}

/* Fetches the next strip at an even pace through all the passes over this one, so that waiting for
 * memory overlaps the arithmetic. */
struct read_ahead {
    const char *at;
    int64_t pace;
};

INLINE void read_on(struct read_ahead *ahead) {
    __builtin_prefetch(ahead->at, 0, 2);
    __builtin_prefetch(ahead->at + ahead->pace / 2, 0, 2);
    ahead->at += ahead->pace;
}

/* The transpose of `step` columns times four vectors. */
INLINE void four_backward(int64_t step, bool single, int64_t rows, int64_t first,
                          const void *values, struct read_ahead *ahead, const double *row_in,
                          double *column_out, int64_t stride) {
    vector sums[ROW_VECTORS * FOUR];
    UNROLL for (int64_t s = 0; s < step * FOUR; s++) {
        sums[s] = splat(0);
    }
    for (int64_t i = 0; i < rows; i += LANES) {
        read_on(ahead);
        UNROLL for (int64_t s = 0; s < step * FOUR; s++) {
            sums[s] += load_entries(single, values, i + (first + s / FOUR) * rows) *
                       load(row_in + i + s % FOUR * TILE);
        }
    }
    UNROLL for (int64_t s = 0; s < step * FOUR; s++) {
        column_out[first + s / FOUR + s % FOUR * stride] += lane_sum(sums[s]);
    }
}

INLINE void four_forward(bool single, int64_t rows, int64_t first, int64_t end, const void *values,
                         struct read_ahead *ahead, const double *column_in, int64_t stride,
                         double *row_out) {
    for (int64_t i = 0; i < rows; i += ROW_VECTORS * LANES) {
        vector sums[ROW_VECTORS * FOUR];
        UNROLL for (int64_t s = 0; s < ROW_VECTORS * FOUR; s++) {
            sums[s] = load(row_out + i + s / FOUR * LANES + s % FOUR * TILE);
        }
        for (int64_t j = first; j < end; j++) {
            read_on(ahead);
            UNROLL for (int64_t s = 0; s < ROW_VECTORS * FOUR; s++) {
                sums[s] += load_entries(single, values, i + s / FOUR * LANES + j * rows) *
                           column_in[j + s % FOUR * stride];
            }
        }
        UNROLL for (int64_t s = 0; s < ROW_VECTORS * FOUR; s++) {
            store(row_out + i + s / FOUR * LANES + s % FOUR * TILE, sums[s]);
        }
    }
}

INLINE void four_as(bool single, int64_t rows, int64_t columns, const void *values, int64_t fours,
                    const struct tile_vectors *v) {
    enum { STRIP = 16 };
    int64_t stride = v->column_stride;
    int64_t size = entry_size(single);
    struct read_ahead ahead = {.pace = ROW_VECTORS * LANES * size / (2 * fours)};
    for (int64_t first = 0; first < columns; first += STRIP) {
        int64_t end = least_of(first + STRIP, columns);
        ahead.at = (const char *)values + end * rows * size;
        for (int64_t k = 0; k < fours * FOUR; k += FOUR) {
            int64_t j = v->column_out ? first : end;
            for (; j + ROW_VECTORS <= end; j += ROW_VECTORS)
                four_backward(ROW_VECTORS, single, rows, j, values, &ahead, v->row_in + k * TILE,
                              v->column_out + k * stride, stride);
            for (; j < end; j++)
                four_backward(1, single, rows, j, values, &ahead, v->row_in + k * TILE,
                              v->column_out + k * stride, stride);
            if (v->row_out)
                four_forward(single, rows, first, end, values, &ahead, v->column_in + k * stride,
                             stride, v->row_out + k * TILE);
        }
    }
}

static void product_of_four(int64_t rows, int64_t columns, const void *values, bool single,
                            int64_t fours, const struct tile_vectors *vectors) {
    if (single)
        four_as(true, rows, columns, values, fours, vectors);
    else
        four_as(false, rows, columns, values, fours, vectors);
}

#endif
