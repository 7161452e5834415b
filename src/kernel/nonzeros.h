/* Dot products of dense points whose coordinates are mostly zero, as indicators and fingerprints
 * are. One side is spread into a panel, and the other picks only the rows of it that it needs. A
 * distance is the same from any origin, so there a coordinate's usual value serves as its zero. */
#ifndef MERCER_KERNEL_NONZEROS_H
#define MERCER_KERNEL_NONZEROS_H

#include "kernel/packed.h"

/* For a term that is packed in rows. If these embedded points have few enough nonzeros, sets its
 * `nonzero_share` and moves its origin to suit. */
bool nonzeros_survey(struct pool *pool, struct term *term, int64_t count, const double *points);

/* Lists those of the `centred` coordinates. */
bool nonzeros_pack(struct pool *pool, int64_t count, int64_t width, struct packed_term *packed);

/* What that takes for a typical point. */
double nonzeros_bytes(const struct term *term);

/* The tile of dot products, its padding zero. */
void nonzeros_tile(const struct simd *simd, const struct nonzeros *a, const struct nonzeros *b,
                   struct span span, double *out);

#endif
