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
    struct tile_vectors v = {p->column_stride,
                             p->column_in ? p->column_in + first * p->column_stride : NULL, in[0],
                             p->row_out ? out[0] : NULL,
                             p->column_out ? p->column_out + first * p->column_stride : NULL};
    if (count == 1)
        simd->product(padded(rows), columns, values, single, v.column_in, v.row_out, v.row_in,
                      v.column_out);
    else
        simd->product_of_four(padded(rows), columns, values, single, count / 4, &v);
    for (int64_t k = 0; p->row_out && k < count; k++) {
        double *sums = p->row_out + (first + k) * p->row_stride;
#pragma omp simd
        for (int64_t i = 0; i < rows; i++)
            sums[i] += out[k][i];
    }
}

void tile_multiply(const struct simd *simd, int64_t rows, int64_t columns, const void *values,
                   enum precision precision, const struct tile_product *p) {
    bool by_gemm = precision == DOUBLE && p->vectors >= GEMM_VECTORS;
    if (by_gemm && p->row_out)
        dense_multiply("NN", rows, p->vectors, columns, 1, values, padded(rows), p->column_in,
                       p->column_stride, 1, p->row_out, p->row_stride);
    if (by_gemm && p->column_out)
        dense_multiply("TN", columns, p->vectors, rows, 1, values, padded(rows), p->row_in,
                       p->row_stride, 1, p->column_out, p->column_stride);
    for (int64_t first = 0, count = 0; !by_gemm && first < p->vectors; first += count) {
        count = max64(1, min64(AT_ONCE, (p->vectors - first) / 4 * 4));
        multiply_some(simd, rows, columns, values, precision == SINGLE, p, first, count);
    }
}
