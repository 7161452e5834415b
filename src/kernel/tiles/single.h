/* Tiles of K(a, b) evaluated in single precision, two or three times as fast, for products whose
 * result is checked in double. It takes a multiple of one term that decays exponentially. Rounding
 * moves the points by about 1e-7 of their spread, and the entries by 2e-7 of the largest. Nothing
 * here is collective. */
#ifndef MERCER_KERNEL_TILES_SINGLE_H
#define MERCER_KERNEL_TILES_SINGLE_H

#include "kernel/neighbors/space.h"
#include "kernel/packed.h"

struct single_pair {
    struct space space;
    struct profile profile;
    float *a, *b; /* panels; NULL where the kernel or the points do not allow it */
};

/* As kernel_entry_cost(), which it is for a kernel that does not allow it. */
double single_entry_cost(const struct kernel *kernel, const struct point_kind *kind);

/* What a coordinate is multiplied by, so that the profile takes distances as they are. */
double single_rate(const struct term *term, int64_t coordinate);

/* Do so many points keep enough digits, given the sum of their squared distances from the origin?
 */
bool single_bears_spread(int64_t count, double squares);

/* False only for an error. */
bool single_pair_create(struct pool *pool, const struct kernel *kernel, const struct points *a,
                        const struct points *b, struct single_pair *pair);

/* As kernel_tile(). It writes up to seven columns past the last. */
void single_tile(const struct single_pair *pair, struct span span, float *out);

#endif
