/* L with L L^T close to S K S, by a randomly pivoted partial Cholesky factorisation (Chen, Epperly,
 * Tropp and Webber). Everything here is collective, unless marked. */
#ifndef MERCER_SOLVE_LINEAR_PIVOTED_CHOLESKY_H
#define MERCER_SOLVE_LINEAR_PIVOTED_CHOLESKY_H

#include "solve/linear/preconditioner/tall/tall.h"
#include "solve/linear/system.h"

/* The most columns that one step adds. */
enum { PIVOT_BLOCK = 128 };

/* L and `remaining` are of the system divided by `diagonal->largest_total`. */
struct pivoted_cholesky {
    context *ctx;
    struct linear_operator *scaled; /* S K S */
    const struct layout *layout;
    const struct system_diagonal *diagonal;
    struct tall *l;
    int64_t capacity;  /* of L */
    int64_t draws;     /* random numbers used so far */
    double *remaining; /* the diagonal of what L L^T leaves */
    double trace;      /* the sum of that, in the system's units */
    double gain;       /* how much of it each of the latest columns removed */
};

/* Of rank 0, and as long-lived as the pool. */
bool pivoted_cholesky_create(struct pool *pool, const struct linear_system *system,
                             const struct system_diagonal *diagonal, enum precision precision,
                             int64_t capacity, struct pivoted_cholesky *factor);

/* Adds up to a block of columns; none once rounding is all that is left. */
bool pivoted_cholesky_grow(struct pivoted_cholesky *factor);

/* Not collective. Its memory on a rank with this many rows; and what it takes of a GPU's. */
double pivoted_cholesky_bytes(int64_t rows, int64_t rank, enum precision precision);
double pivoted_cholesky_device_bytes(int64_t rows, int64_t rank, enum precision precision);

#endif
