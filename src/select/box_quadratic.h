/* Minimises g^T x + x^T H x / 2 over a box that holds 0, where H is small, positive definite and
 * has a unit diagonal. Nothing here is collective. */
#ifndef MERCER_SELECT_BOX_QUADRATIC_H
#define MERCER_SELECT_BOX_QUADRATIC_H

#include "core/memory/pool.h"

struct box_quadratic {
    int64_t count;
    double *curvature; /* H */
    double *slope;     /* g */
    double *least, *most;

    /* Workspace. */
    double *system, *direction;
    int *held; /* -1 on its lower side, 1 on its upper, and 0 for a free one */
};

/* Leaves the problem for the caller to fill in. A failure shows in the context. */
void box_quadratic_create(struct pool *pool, int64_t count, struct box_quadratic *problem);

/* Returns how far the minimum lies below the value at 0. */
double box_quadratic_solve(const struct box_quadratic *problem, double *x);

#endif
