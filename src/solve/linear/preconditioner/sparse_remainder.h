/* The preconditioner L L^T + E, where E is Vecchia's approximation of what L L^T leaves of
 * S K S + D. Groups of `block` rows are each conditioned on the size's count of neighbours. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_SPARSE_REMAINDER_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_SPARSE_REMAINDER_H

#include "solve/linear/preconditioner/woodbury.h"

/* Up to this many dimensions, a few neighbours screen a point from the rest. */
enum { MAP_DIMENSIONS = 3 };

struct footprint sparse_remainder_footprint(const struct linear_problem *problem,
                                            const struct preconditioner_size *size, int64_t block);
struct preconditioner_cost sparse_remainder_cost(const struct linear_problem *problem,
                                                 const struct preconditioner_size *size,
                                                 int64_t block);

/* Collective; NULL on failure. */
struct woodbury *sparse_remainder_build(struct pool *pool,
                                        const struct preconditioner_request *request,
                                        int64_t block);

#endif
