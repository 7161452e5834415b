/* K(a, b) between two blocks of points on one rank, with all its threads. Nothing here is
 * collective, and a value that is not finite is an error. */
#ifndef MERCER_KERNEL_CROSS_H
#define MERCER_KERNEL_CROSS_H

#include "kernel/packed.h"
#include "linalg/tiling.h"

/* Each tile of the matrix in turn. */
bool cross_visit(context *ctx, const struct packed *a, const struct packed *b, tile_visitor *visit,
                 void *state);

/* The matrix itself, column-major. */
bool cross_fill(context *ctx, const struct packed *a, const struct packed *b, double *out,
                int64_t stride);

/* The lower triangle of K(a, a). What lies above it is left undefined. */
bool cross_fill_lower(context *ctx, const struct packed *a, double *out, int64_t stride);

/* out += K(a, b) in, without holding K. Both are column-major, with a row per point. */
bool cross_multiply(context *ctx, const struct packed *a, const struct packed *b, int64_t columns,
                    const double *in, double *out);

/* k(x, x) for each point. */
bool cross_diagonal(context *ctx, const struct packed *a, double *out);

bool all_finite(int64_t count, const double *values);

/* The error for a kernel value that is not finite. */
bool refuse_overflow(context *ctx, const struct kernel *kernel);

/* Up to this many vectors, a product costs little more than with one. */
enum { FEW_VECTORS = 4 };

#endif
