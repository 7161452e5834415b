/* The gradient of an expansion with respect to its point, on one rank with all its threads. */
#ifndef MERCER_KERNEL_DERIVATIVE_FEATURES_H
#define MERCER_KERNEL_DERIVATIVE_FEATURES_H

#include "kernel/packed.h"

/* As cross_gradient() of operator/cross.h. */
bool tiles_gradient(context *ctx, const struct packed *a, const struct packed *b, int64_t columns,
                    const double *in, double *out);

#endif
