/* The rows at one point differ only by their noise and their mean. So they can be replaced by their
 * average, weighted by precision, and by the *contrast* of each later row with the average of those
 * before it. That change has determinant 1, and the contrasts are independent of each other and of
 * all averages: the likelihood is that of the averages times those of the contrasts. */
#ifndef MERCER_SOLVE_VECCHIA_CONTRASTS_H
#define MERCER_SOLVE_VECCHIA_CONTRASTS_H

#include "solve/vecchia/prepared.h"

/* By place, with the halo. A point's first row holds the average, and each later row its contrast.
 */
struct pooled_rows {
    double *columns; /* as in `struct vecchia_group`, whose own they are if no row repeats */
    double *noises;
    double *noise_shares; /* the noises' derivatives by the common noise */

    /* Rows with a noise of their own change their weights as the common noise changes. These are
     * then the columns' derivatives by its logarithm, and the variance of a target's; else NULL. */
    double *column_slopes, *slope_variances;
};

/* Collective. At this common noise. The slopes are found only `with_derivatives`. */
bool vecchia_pool_rows(struct pool *pool, const struct vecchia_group *v, double noise,
                       bool with_derivatives, struct pooled_rows *pooled);

#endif
