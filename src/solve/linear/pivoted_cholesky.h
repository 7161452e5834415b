/* A preconditioner L L^T + E for S K S + D, with L from a randomly pivoted partial Cholesky
 * factorisation (Chen, Epperly, Tropp and Webber) and E diagonal. Everything here is collective. */
#ifndef MERCER_SOLVE_LINEAR_PIVOTED_CHOLESKY_H
#define MERCER_SOLVE_LINEAR_PIVOTED_CHOLESKY_H

#include "solve/linear/direct.h"

struct low_rank {
    struct pool pool;
    const struct linear_system *system;
    const struct diagonal *diagonal;
    enum precision precision;
    int64_t rank, capacity, draws;
    int64_t stride;
    void *columns;    /* L, over the layout, of the system scaled to a largest diagonal of 1 */
    double *left;     /* the diagonal of what L L^T leaves of that */
    double trace;     /* the sum of `left`, in the system's units */
    double gain;      /* how much of it each of the latest columns removed */
    double *whitener; /* E^-1/2 */
    double *core;     /* the Cholesky factor of I + L^T E^-1 L */
};

/* Release it even after a failure; a zeroed one is harmless. */
bool low_rank_create(const struct linear_system *system, const struct diagonal *diagonal,
                     enum precision precision, int64_t capacity, struct low_rank *factor);
void low_rank_release(struct low_rank *factor);

/* Not collective. The memory of a finished preconditioner on a rank with this many rows. */
double low_rank_bytes(int64_t rows, int64_t rank, enum precision precision);

/* Adds up to a block of columns; none once rounding is all that is left. */
bool low_rank_grow(struct low_rank *factor);

/* Ends growth, and makes it ready to apply. */
bool low_rank_finish(struct low_rank *factor);

/* out = (L L^T + E)^-1 in, up to a constant factor. */
bool low_rank_apply(const struct low_rank *factor, int64_t columns, const double *in, double *out);

#endif
