/* How fast this machine does the four things that a fit spends its time on. Only plans use these
 * rates: a fit's own choices never depend on a clock. */
#ifndef MERCER_PLAN_CALIBRATION_H
#define MERCER_PLAN_CALIBRATION_H

#include "kernel/kernel.h"

/* Per core and second. */
struct rates {
    double flops;   /* of a double-precision GEMM */
    double entries; /* of the kernel */
    double filled;  /* bytes of fresh memory */
    double copied;  /* bytes */
};

/* Collective, and over in under a second. All ranks work at once, each on `threads` threads and on
 * its own sample of points, which must not be empty. */
bool calibrate(context *ctx, int threads, const struct kernel *kernel, const struct points *sample,
               struct rates *rates);

#endif
