/* Derivatives of the kernel, summed against weights tile by tile and never held. */
#ifndef MERCER_KERNEL_DERIVATIVE_H
#define MERCER_KERNEL_DERIVATIVE_H

#include "kernel/packed.h"

/* For each parameter p, the sum of W_ij dK_ij / d log p over the tiles so far. The parameters are
 * some or all of kernel_tunables(), in its order. */
struct contraction {
    int64_t count;
    double *const *parameters;
    int64_t space_size;
    double *spaces, *sums; /* a part for each thread */
};

/* Collective. */
bool contraction_create(struct pool *pool, const struct kernel *kernel, int64_t count,
                        double *const *parameters, struct contraction *contraction);

/* Where the calling thread puts a tile of W, with its padding zero, before adding it. False means a
 * value that is not finite. */
double *contraction_weights(const struct contraction *contraction);
bool contraction_add(const struct contraction *contraction, const struct point_tile *tile);

/* Over this rank's threads. */
void contraction_total(const struct contraction *contraction, double *sums);

#endif
