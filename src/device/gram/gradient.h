/* Derivatives of K by the kernel's parameters on the GPU, summed against weights. Nothing here is
 * collective. */
#ifndef MERCER_DEVICE_GRAM_GRADIENT_H
#define MERCER_DEVICE_GRAM_GRADIENT_H

#include "device/gram/blocks.h"

/* A period is the one parameter that is left to the CPU, as it needs the features themselves. */
bool device_differentiates(const struct kernel *kernel, int64_t count, double *const *parameters);

/* For each of those kernel_tunables() p, the sum of W_ij dK_ij / d log p over the blocks that reach
 * the lower triangle. `weigh` fills each block with W. */
void device_contract(context *ctx, struct device_points points, device_visitor *weigh,
                     void *weigher, int64_t count, double *const *parameters, double *sums);

#endif
