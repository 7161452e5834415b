/* Tiles of sparse points. Only the indices that two points share need work: with f the metric on
 * one coordinate, s = sum f(x, 0) + sum f(0, z) + sum over shared (f(x, z) - f(x, 0) - f(0, z)). */
#ifndef MERCER_KERNEL_SPARSE_H
#define MERCER_KERNEL_SPARSE_H

#include "kernel/packed.h"

/* Can the term work on the entries alone, without a value for every feature? */
bool term_stays_sparse(const struct term *term);

bool sparse_pack(struct pool *pool, const struct term *term, const struct points *points,
                 struct packed_term *packed);

/* The metric alone. */
void sparse_tile(const struct simd *simd, enum metric metric, const struct packed_term *a,
                 const struct packed_term *b, struct span span, double *out);

#endif
