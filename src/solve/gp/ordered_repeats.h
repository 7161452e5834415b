/* The rows at one point differ only by their noise and their mean. So they can be replaced by their
 * average, weighted by precision, and by the *contrast* of each later row with the average of those
 * before it. That change has determinant 1, and the contrasts are independent of each other and of
 * all averages: the likelihood is that of the averages times those of the contrasts. */
#ifndef MERCER_SOLVE_GP_ORDERED_REPEATS_H
#define MERCER_SOLVE_GP_ORDERED_REPEATS_H

#include "solve/gp/ordered.h"

/* Over the sets' reach. A point's first row holds the average, and each later row its contrast. */
struct pooled_rows {
    const double *columns; /* as in `struct ordered` */
    const double *noises;
    const double *shares; /* their derivatives by the common noise */

    /* Rows with a noise of their own are weighted otherwise as the common noise changes. These are
     * then the columns' derivatives by its logarithm, and the variance of a target's; else NULL. */
    const double *drifts, *drift_variances;
};

/* Collective. At this common noise; the drifts only if they are `sloped`. */
bool ordered_pool_rows(struct pool *pool, const struct ordered *o, double noise, bool sloped,
                       struct pooled_rows *pooled);

#endif
