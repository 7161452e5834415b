/* Cholesky factors and triangular solves of a few dozen rows, where LAPACK's calls would cost more
 * than their arithmetic. Each takes four columns at a time, in registers. */
#ifndef MERCER_KERNEL_SIMD_FACTOR_LOOPS_H
#define MERCER_KERNEL_SIMD_FACTOR_LOOPS_H

#include "kernel/simd/product_loops.h"

enum { STRIP_VECTORS = 2, STRIP_ROWS = STRIP_VECTORS * LANES, SIDE_VECTORS = SIDES / LANES };

/* A strip of four columns from `first`, less what the columns before them explain. */
INLINE void reduce_strip(const double *a, int64_t stride, int64_t top, int64_t first,
                         double *const columns[FOUR], vector strip[FOUR][STRIP_VECTORS]) {
    UNROLL for (int c = 0; c < FOUR; c++) {
        UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
            strip[c][v] = load(columns[c] + top + v * LANES);
        }
    }
    for (int64_t k = 0; k < first; k++, a += stride) {
        UNROLL for (int c = 0; c < FOUR; c++) {
            UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
                strip[c][v] -= load(a + top + v * LANES) * a[first + c];
            }
        }
    }
}

/* The corner as U D U^T, with U of unit diagonal, which keeps the roots out of the chain. */
INLINE void factor_corner(double corner[FOUR][FOUR], const double floors[FOUR],
                          double scales[FOUR]) {
    UNROLL for (int c = 0; c < FOUR; c++) {
        double reciprocal = corner[c][c] > floors[c] ? 1 / corner[c][c] : 0;
        scales[c] = __builtin_sqrt(reciprocal);
        UNROLL for (int j = c + 1; j < FOUR; j++) {
            double multiple = corner[c][j] * reciprocal;
            UNROLL for (int i = j; i < FOUR; i++) {
                corner[j][i] -= multiple * corner[c][i];
            }
            corner[c][j] = multiple;
        }
    }
}

/* Stored backwards, as the last column also stands in for those past the end. */
INLINE void finish_strip(vector strip[FOUR][STRIP_VECTORS], double corner[FOUR][FOUR],
                         const double scales[FOUR], int64_t top, double *const columns[FOUR]) {
    UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
        UNROLL for (int c = 1; c < FOUR; c++) {
            UNROLL for (int k = 0; k < c; k++) {
                strip[c][v] -= strip[k][v] * corner[k][c];
            }
        }
        UNROLL for (int c = FOUR - 1; c >= 0; c--) {
            store(columns[c] + top + v * LANES, strip[c][v] * scales[c]);
        }
    }
}

static double small_cholesky(int64_t size, double *a, int64_t stride, double least,
                             double *scales) {
    double last_pivot = 0;
    for (int64_t first = 0; first < size; first += FOUR) {
        int64_t top = first / STRIP_ROWS * STRIP_ROWS;
        double *columns[FOUR];
        double floors[FOUR];
        double corner[FOUR][FOUR];
        double spilled[FOUR][STRIP_ROWS];
        vector strip[FOUR][STRIP_VECTORS];
        UNROLL for (int c = 0; c < FOUR; c++) {
            columns[c] = a + least_of(first + c, size - 1) * stride;
            if (first + c < size)
                floors[c] = least * __builtin_fabs(columns[c][first + c]);
            else
                floors[c] = __builtin_inf();
        }
        reduce_strip(a, stride, top, first, columns, strip);
        UNROLL for (int c = 0; c < FOUR; c++) {
            UNROLL for (int64_t v = 0; v < STRIP_VECTORS; v++) {
                store(spilled[c] + v * LANES, strip[c][v]);
            }
            UNROLL for (int i = c; i < FOUR; i++) {
                corner[c][i] = spilled[c][first - top + i];
            }
        }
        double own_scales[FOUR];
        factor_corner(corner, floors, own_scales);
        UNROLL for (int c = 0; c < FOUR; c++) {
            scales[first + c] = own_scales[c];
            if (first + c < size)
                last_pivot = corner[c][c];
        }
        finish_strip(strip, corner, own_scales, top, columns);
        for (top += STRIP_ROWS; top < size; top += STRIP_ROWS) {
            reduce_strip(a, stride, top, first, columns, strip);
            finish_strip(strip, corner, own_scales, top, columns);
        }
    }
    return last_pivot;
}

static void last_inverse_row(int64_t size, const double *l, int64_t stride, const double *scales,
                             double *row) {
    int64_t end = (size + LANES - 1) / LANES * LANES;
    for (int64_t i = 0; i < padded(size); i += LANES)
        store(row + i, splat(0));
    int64_t first = (size - 1) / FOUR * FOUR;
    row[size - 1] = 1;
    for (int64_t j = size - 2; j >= first; j--) {
        double sum = 0;
        for (int64_t i = j + 1; i < size; i++)
            sum += l[i + j * stride] * row[i];
        row[j] = -sum * scales[j];
    }
    for (first -= FOUR; first >= 0; first -= FOUR) {
        const double *columns = l + first * stride;
        vector sums[FOUR] = {0};
        for (int64_t i = end - LANES; i + LANES > first + FOUR; i -= LANES) {
            UNROLL for (int c = 0; c < FOUR; c++) {
                sums[c] += load(columns + i + c * stride) * load(row + i);
            }
        }
        double found[FOUR];
        UNROLL for (int c = FOUR - 1; c >= 0; c--) {
            double sum = lane_sum(sums[c]);
            UNROLL for (int i = FOUR - 1; i > c; i--) {
                sum += columns[first + i + c * stride] * found[i];
            }
            found[c] = -sum * scales[first + c];
        }
        memcpy(row + first, found, sizeof found);
    }
}

/* Forward substitution with L(i, k) at l[i down + k across]. With every step negative, and from the
 * last row, it is back substitution. */
INLINE void substitute(int64_t size, const double *l, int64_t down, int64_t across,
                       const double *scales, int64_t scale_step, double *x, int64_t x_step) {
    for (int64_t first = 0; first < size; first += FOUR) {
        int64_t rows[FOUR];
        vector sums[FOUR][SIDE_VECTORS];
        UNROLL for (int r = 0; r < FOUR; r++) {
            rows[r] = least_of(first + r, size - 1);
            UNROLL for (int64_t v = 0; v < SIDE_VECTORS; v++) {
                sums[r][v] = load(x + rows[r] * x_step + v * LANES);
            }
        }
        for (int64_t k = 0; k < first; k++) {
            UNROLL for (int r = 0; r < FOUR; r++) {
                UNROLL for (int64_t v = 0; v < SIDE_VECTORS; v++) {
                    sums[r][v] -= load(x + k * x_step + v * LANES) * l[rows[r] * down + k * across];
                }
            }
        }
        UNROLL for (int r = 0; r < FOUR; r++) {
            if (first + r >= size)
                break;
            UNROLL for (int64_t v = 0; v < SIDE_VECTORS; v++) {
                UNROLL for (int k = 0; k < r; k++) {
                    sums[r][v] -= sums[k][v] * l[rows[r] * down + (first + k) * across];
                }
                sums[r][v] *= scales[rows[r] * scale_step];
                store(x + rows[r] * x_step + v * LANES, sums[r][v]);
            }
        }
    }
}

static void small_solve(bool transposed, int64_t size, const double *l, int64_t stride,
                        const double *scales, double *x, int64_t sides) {
    int64_t last = size - 1;
    if (size == 0)
        return;
    for (int64_t s = 0; s < sides; s += SIDES)
        if (transposed)
            substitute(size, l + last * (stride + 1), -stride, -1, scales + last, -1,
                       x + s + last * sides, -sides);
        else
            substitute(size, l, 1, stride, scales, 1, x + s, sides);
}

static void gathered_product(int64_t size, const int64_t *rows, const double *a, int64_t stride,
                             int64_t columns, const double *x, int64_t sides, double *out) {
    for (int64_t s = 0; s < sides; s += SIDES)
        for (int64_t first = 0; first < columns; first += FOUR) {
            int64_t at[FOUR];
            vector sums[FOUR][SIDE_VECTORS] = {0};
            UNROLL for (int c = 0; c < FOUR; c++) {
                at[c] = least_of(first + c, columns - 1);
            }
            for (int64_t i = 0; i < size; i++) {
                const double *row = a + (rows ? rows[i] : i) * stride;
                UNROLL for (int c = 0; c < FOUR; c++) {
                    UNROLL for (int64_t v = 0; v < SIDE_VECTORS; v++) {
                        sums[c][v] += load(x + i * sides + s + v * LANES) * row[at[c]];
                    }
                }
            }
            UNROLL for (int c = 0; c < FOUR; c++) {
                UNROLL for (int64_t v = 0; v < SIDE_VECTORS; v++) {
                    store(out + at[c] * sides + s + v * LANES, sums[c][v]);
                }
            }
        }
}

#endif
