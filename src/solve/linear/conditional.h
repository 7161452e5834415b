/* One point given a few others. Where A is the matrix on them all, with that point last, the row u
 * that ends in 1 and has A u = (0, ..., 0, v) gives the error of the best prediction from the
 * others, and v is its variance. Over sqrt(v), u is a row of Vecchia's factor. One of these belongs
 * to a thread, and only conditionals_create() allocates. Nothing here is collective. */
#ifndef MERCER_SOLVE_LINEAR_CONDITIONAL_H
#define MERCER_SOLVE_LINEAR_CONDITIONAL_H

#include "core/memory/estimate.h"
#include "kernel/block.h"

struct conditional {
    _Alignas(64) struct block block;
    int64_t *members; /* the caller lists them here */

    /* From conditional_solve(). A member that those before it determine is dropped: it gets no
     * weight. `dropped` is the first such place, which may be the last, or -1. */
    double *row;
    double variance, prior;
    int64_t dropped;
    double *scales; /* 1 over the diagonal of A's factor, or 0 */

    /* From conditional_differentiate(). Each has a row of `sides` values for each member, with a
     * place for each of the block's parameters, one for the noise, and one more. */
    int64_t sides;
    double *changes;     /* of the factor's row g; and in the place after those, g */
    double *information; /* Fisher's: a row for each parameter and for the noise */
    double *growth;      /* one row: the changes of log v */
    double *image;
};

/* One for each thread, for up to `most` members; NULL on failure. See block_create(). */
struct conditional *conditionals_create(struct pool *pool, const struct kernel *kernel,
                                        const struct points *like, int64_t most, int64_t count,
                                        double *const *parameters);

/* What they all take; and the work of one on so many members. */
double conditionals_bytes(const struct kernel *kernel, int64_t width, int64_t most, int64_t count);
struct work conditional_work(int64_t size, int64_t count);

/* Makes the block's values A: K on the first `size` members, which are rows of these points, plus
 * their `noise` unless that is NULL. Without parameters, only the lower triangle is sure. */
void conditional_assemble(struct conditional *c, const struct packed *points, int64_t size,
                          const double *noise);

/* Overwrites A with its factor. A member is dropped if no more than the share `least` of its own
 * variance is left. */
void conditional_solve(struct conditional *c, double least);

/* After a solve that dropped nothing. The noise of a member changes by `noise` times its share. */
void conditional_differentiate(struct conditional *c, double noise, const double *shares);

#endif
