/* The inverse of L L^T + E, for the preconditioners that have that form. E stands for what L L^T
 * leaves of S K S + D, and is given by a G with G^T G = E^-1. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_WOODBURY_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_WOODBURY_H

#include "solve/linear/preconditioner/type.h"

/* G takes arrays over the system's layout to arrays over the rows of G L, whose columns lie
 * `stride` apart. Both products are collective. */
struct inverse_root {
    const void *state;
    bool (*apply)(const void *state, int64_t columns, const double *in, double *out,
                  int64_t stride);
    bool (*apply_transposed)(const void *state, int64_t columns, const double *in, int64_t stride,
                             double *out);
};

/* Collective; NULL on failure. `u` is G L. The product U^T U is summed in at least `precision`. */
struct woodbury *woodbury_create(struct pool *pool, struct inverse_root g, struct tall *u,
                                 enum precision precision);

/* A preconditioner's `apply`, for that state. */
operator_product woodbury_apply;

/* What it takes apart from G and the product G L. */
struct footprint woodbury_footprint(const struct linear_problem *problem,
                                    const struct preconditioner_size *size);
struct preconditioner_cost woodbury_cost(const struct linear_problem *problem,
                                         const struct preconditioner_size *size);

#endif
