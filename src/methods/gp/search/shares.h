/* How much of the variance among the rows each term of the kernel stands for. */
#ifndef MERCER_METHODS_GP_SEARCH_SHARES_H
#define MERCER_METHODS_GP_SEARCH_SHARES_H

#include "kernel/summands.h"
#include "methods/gp/search/start.h"

/* A summand's weight is the mean diagonal of its centred matrix, tr K / n - 1^T K 1 / n^2: the
 * variance among the fitted rows that a draw is expected to have, for an amplitude of 1. */
struct share_weights {
    double *weights;  /* per summand */
    double *slopes;   /* of those, by the logarithm of each parameter: a column per parameter */
    double row_noise; /* the mean of the rows' own noise variances */
};

/* Collective. The arrays are in the tuning's pool. The slopes are 0 where the search has left no
 * information to use them with. */
bool gp_share_weights(struct gp_tuning *t, int64_t count, const struct summand *summands,
                      struct share_weights *found);

#endif
