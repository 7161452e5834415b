/* What is accumulated over the coordinates of two points, giving s. The GPU compiles this too. */
#ifndef MERCER_KERNEL_SIMD_METRICS_H
#define MERCER_KERNEL_SIMD_METRICS_H

#define METRICS(ROW)                                                                               \
    ROW(METRIC_SQUARED)   /* sum of w (x - z)^2 */                                                 \
    ROW(METRIC_MANHATTAN) /* sum of w |x - z| */                                                   \
    ROW(METRIC_CHI2)      /* sum of (x - z)^2 / (x + z) */                                         \
    ROW(METRIC_DOT)       /* sum of x z */                                                         \
    ROW(METRIC_MINIMUM)   /* product of min(x, z) */                                               \
    ROW(METRIC_LOOKUP)    /* an entry of a matrix, at rows that the points name */

#define METRIC_CONSTANT(constant) constant,
enum metric { METRICS(METRIC_CONSTANT) };

/* The rest is for the files that compile the loops for an instruction set, or for the GPU. */
#ifdef LANES
#if LANES > 1
#include "kernel/simd/math.h"
#endif

/* Differences are taken before any scaling, which keeps close points far from the origin exact. */
INLINE vector accumulate(enum metric metric, vector sum, vector x, vector z, scalar weight) {
    vector difference = x - z;
    if (metric == METRIC_SQUARED)
        return sum + weight * difference * difference;
    if (metric == METRIC_MANHATTAN)
        return sum + weight * absolute(difference);
    if (metric == METRIC_CHI2)
        return sum + difference * difference / blend(x + z == 0, splat(1), x + z);
    if (metric == METRIC_DOT)
        return sum + x * z;
    return sum * VECTOR_MIN(x, z);
}

#endif

#endif
