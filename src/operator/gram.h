/* The Gram operator K(X, X) of a distributed set of points. */
#ifndef MERCER_OPERATOR_GRAM_H
#define MERCER_OPERATOR_GRAM_H

#include "kernel/kernel.h"
#include "operator/operator.h"

/* Collective; NULL on failure. Borrows all that it is given, and goes stale when the kernel's
 * parameters change. */
struct linear_operator *gram_create(const struct grid *grid, const struct kernel *kernel,
                                    const struct layout *layout, const struct points *points);

/* Sets the pointer to NULL, and is harmless if it was. */
void gram_release(struct linear_operator **op);

struct operator_traits gram_traits(const struct kernel *kernel, const struct point_kind *kind,
                                   int64_t n);

/* What a rank holds for it out of `room`, where a point takes so much as given, and as packed. */
double gram_bytes(struct placement place, int64_t n, double point_bytes, double packed_bytes,
                  double room);

#endif
