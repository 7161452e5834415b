/* T v and T^T u come from one reading of the tile T. Vectors go one at a time or in fours, with the
 * ends over its rows copied to padded buffers; many go to GEMM. */
#include "kernel/tile_product.h"

#include "core/context.h"

#include <string.h>

/* GEMM packs the tile, which pays from GEMM_VECTORS on. */
enum { AT_ONCE = 8, GEMM_VECTORS = 64 };

static void multiply_some(const struct simd *simd, int64_t rows, int64_t columns,
                          const void *values, bool single, const struct tile_product *p,
                          int64_t first, int64_t count) {
    _Alignas(64) double in[AT_ONCE][TILE];
    _Alignas(64) double out[AT_ONCE][TILE];
    for (int64_t v = 0; v < count; v++) {
        memset(out[v], 0, (size_t)padded(rows) * sizeof(double));
        memset(in[v] + rows, 0, (size_t)(padded(rows) - rows) * sizeof(double));
        if (p->row_in)
            memcpy(in[v], p->row_in + (first + v) * p->row_stride, (size_t)rows * sizeof(double));
    }
    struct tile_vectors some = {.column_stride = p->column_stride, .row_in = in[0]};
    if (p->row_out) {
        some.column_in = p->column_in + first * p->column_stride;
        some.row_out = out[0];
    }
    if (p->column_out)
        some.column_out = p->column_out + first * p->column_stride;
    if (count == 1)
        simd->product(padded(rows), columns, values, single, some.column_in, some.row_out,
                      some.row_in, some.column_out);
    else
        simd->product_of_four(padded(rows), columns, values, single, count / 4, &some);
    if (!p->row_out)
        return;
    for (int64_t v = 0; v < count; v++) {
        double *sums = p->row_out + (first + v) * p->row_stride;
#pragma omp simd
        for (int64_t i = 0; i < rows; i++)
            sums[i] += out[v][i];
    }
}

static void multiply_by_gemm(int64_t rows, int64_t columns, const double *values,
                             const struct tile_product *p) {
    if (p->row_out)
        dense_multiply("NN", rows, p->vectors, columns, 1, values, padded(rows), p->column_in,
                       p->column_stride, 1, p->row_out, p->row_stride);
    if (p->column_out)
        dense_multiply("TN", columns, p->vectors, rows, 1, values, padded(rows), p->row_in,
                       p->row_stride, 1, p->column_out, p->column_stride);
}

void tile_multiply(const struct simd *simd, int64_t rows, int64_t columns, const void *values,
                   enum precision precision, const struct tile_product *p) {
    if (precision == DOUBLE && p->vectors >= GEMM_VECTORS) {
        multiply_by_gemm(rows, columns, values, p);
        return;
    }
    for (int64_t first = 0; first < p->vectors;) {
        int64_t in_fours = min64(AT_ONCE, (p->vectors - first) / 4 * 4);
        int64_t count = max64(1, in_fours);
        multiply_some(simd, rows, columns, values, precision == SINGLE, p, first, count);
        first += count;
    }
}
