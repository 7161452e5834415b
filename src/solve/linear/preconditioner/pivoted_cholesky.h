/* L with L L^T close to S K S, by a randomly pivoted partial Cholesky factorisation (Chen, Epperly,
 * Tropp and Webber). Everything here is collective. */
#ifndef MERCER_SOLVE_LINEAR_PIVOTED_CHOLESKY_H
#define MERCER_SOLVE_LINEAR_PIVOTED_CHOLESKY_H

#include "solve/linear/system.h"

struct pivoted_cholesky {
    struct pool *pool;
    const struct linear_system *system;
    struct linear_operator *scaled; /* S K S */
    const struct layout *layout;
    const struct conditioning *conditioning;
    enum precision precision;
    int64_t rank, capacity, draws;
    int64_t stride;
    void *columns; /* L, over the layout, of the system scaled to a largest diagonal of 1 */
    double *left;  /* the diagonal of what L L^T leaves of that */
    double trace;  /* the sum of `left`, in the system's units */
    double gain;   /* how much of it each of the latest columns removed */
};

/* Of rank 0, and as long-lived as the pool; NULL on failure. */
struct pivoted_cholesky *pivoted_cholesky_create(struct pool *pool,
                                                 const struct linear_system *system,
                                                 const struct conditioning *conditioning,
                                                 enum precision precision, int64_t capacity);

/* Not collective. Its memory on a rank with this many rows. */
double pivoted_cholesky_bytes(int64_t rows, int64_t rank, enum precision precision);

/* Adds up to a block of columns; none once rounding is all that is left. */
bool pivoted_cholesky_grow(struct pivoted_cholesky *factor);

#endif
