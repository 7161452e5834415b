/* The gradient of an expansion with respect to its point, on one rank with all its threads. */
#ifndef MERCER_KERNEL_GRADIENT_H
#define MERCER_KERNEL_GRADIENT_H

#include "kernel/packed.h"

/* Not collective. Adds the derivatives of K(a, b) in by the features of a's points, which are
 * dense, as b's are; every term is smooth, or a lookup, which features do not move. Arrays are
 * column-major with a row per point, and `out` has a column per feature for each column of `in`. A
 * normalised term gives NaN at a zero vector.
 */
bool kernel_gradient(context *ctx, const struct packed *a, const struct packed *b, int64_t columns,
                     const double *in, double *out);

#endif
