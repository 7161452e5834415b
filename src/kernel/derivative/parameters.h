/* Derivatives of the kernel by its parameters: summed against weights tile by tile, or as tiles. */
#ifndef MERCER_KERNEL_DERIVATIVE_PARAMETERS_H
#define MERCER_KERNEL_DERIVATIVE_PARAMETERS_H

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

/* Not collective. Writes the tile of K, and then that of dK / d log p for each parameter, with no
 * gap between them and their padding zero. Terms with a length per feature are packed in panels.
 * See block.h for a few chosen points. */
int64_t derivative_space(const struct kernel *kernel);
void derivative_tiles(const struct point_tile *tile, int64_t count, double *const *parameters,
                      double *space, double *out);

#endif
