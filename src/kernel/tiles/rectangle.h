/* Private to kernel/ and operator/: K(a, b) by tiles, between points that are packed alike. The
 * calls are those of operator/cross.h. The expression is that of a's kernel. */
#ifndef MERCER_KERNEL_TILES_RECTANGLE_H
#define MERCER_KERNEL_TILES_RECTANGLE_H

#include "kernel/tile_product.h"
#include "kernel/tiles/single.h"

/* This one leaves values that are not finite for the caller to find. */
bool tiles_multiply(context *ctx, const struct packed *a, const struct packed *b, int64_t columns,
                    const double *in, double *out);

/* `single` is of the same points, or NULL. */
bool tiles_normal(context *ctx, const struct packed *a, const struct packed *b,
                  const struct single_pair *single, const struct normal_product *product);

enum tiles_wanted { ALL_TILES, LOWER_TILES };

bool tiles_visit(context *ctx, const struct packed *a, const struct packed *b,
                 enum tiles_wanted wanted, tile_visitor *visit, void *state);
bool tiles_fill(context *ctx, const struct packed *a, const struct packed *b,
                enum tiles_wanted wanted, double *out, int64_t stride);
bool tiles_diagonal(context *ctx, const struct packed *a, double *out);
bool tiles_log_sums(context *ctx, const struct packed *a, const struct packed *b,
                    const double *weights, double *peaks, double *sums);

/* The error for a kernel value that is not finite. */
bool refuse_overflow(context *ctx, const struct kernel *kernel);

#endif
