/* What every reverse pass over the expression needs. A node's adjoint is the tile of derivatives of
 * the result with respect to the node's values; its padding is zero. Nothing here is collective. */
#ifndef MERCER_KERNEL_DERIVATIVE_ADJOINT_H
#define MERCER_KERNEL_DERIVATIVE_ADJOINT_H

#include "kernel/packed.h"

/* With its padding. */
static inline int64_t tile_area(const struct point_tile *tile) {
    return padded(tile->span.rows) * tile->span.columns;
}

/* The root's adjoint, where the result is the kernel itself. */
void adjoint_of_root(struct span span, double *out);

/* The adjoint of one operand of a product, from the values of the other. `out` has room for
 * kernel_tile(). */
void adjoint_of_operand(const struct point_tile *tile, struct node *other, const double *adjoint,
                        double *out);

/* A term's metric s and its values; and then the adjoint of s. */
void term_forward(const struct point_tile *tile, int64_t term, double *metric, double *values);
void adjoint_of_metric(const struct point_tile *tile, int64_t term, const double *adjoint,
                       const double *metric, const double *values, double *out);

/* The values that a pass takes, the root's adjoint included, if a term takes so many. */
int64_t adjoint_space(const struct kernel *kernel, int64_t for_term);

#endif
