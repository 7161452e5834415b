/* Products with vectors: one tile's, on the calling thread, and the terms of a normal product. */
#ifndef MERCER_KERNEL_TILE_PRODUCT_H
#define MERCER_KERNEL_TILE_PRODUCT_H

#include "kernel/simd/simd.h"
#include "linalg/dense.h"

/* Up to this many vectors, a product costs little more than with one. */
enum { FEW_VECTORS = 4 };

/* row_out += T column_in, and column_out += T^T row_in. Either output may be NULL with its input.
 * The vectors are column-major, and start at the tile's first row or column. */
struct tile_product {
    int64_t vectors, row_stride, column_stride;
    const double *column_in, *row_in;
    double *row_out, *column_out;
};

/* The tile is at most TILE each way, and its rows are padded with zeros. */
void tile_multiply(const struct simd *simd, int64_t rows, int64_t columns, const void *values,
                   enum precision precision, const struct tile_product *product);

/* out += K W (K^T in + added), for K = K(a, b) and a diagonal W. */
struct normal_product {
    enum precision precision; /* SINGLE is a wish, which not every kernel can meet */
    int64_t columns;
    const double *weights, *added; /* over b */
    const double *in;              /* over a. Either this or `added` may be NULL */
    double *out;                   /* over a */
    int64_t stride;                /* of `in` and `out` */
};

#endif
