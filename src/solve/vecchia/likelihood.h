/* Vecchia's likelihood: the rows in a seeded order, each given its nearest earlier ones. It is that
 * of solve/gp/process.h with G^T G for A^-1, where G is the sparse factor of factor.h. Rows at one
 * point are pooled first, as in contrasts.h. Everything that returns bool is collective. */
#ifndef MERCER_SOLVE_VECCHIA_LIKELIHOOD_H
#define MERCER_SOLVE_VECCHIA_LIKELIHOOD_H

#include "solve/gp/information.h"
#include "solve/vecchia/prepared.h"

/* At the parameters as they stand, on the sets as they were found. There is one of `groups` for
 * each of the observations'. */
bool vecchia_likelihood(const struct vecchia_group *groups,
                        const struct likelihood_problem *problem, struct likelihood *likelihood);

/* The estimated mean. The arrays are the caller's. */
struct vecchia_mean {
    double *likelihoods;  /* per target */
    double *coefficients; /* of H, a column per target */
    double *mean_factor;  /* R^-1 of solve/gp/process.h */
};

/* The same without derivatives, for one group. */
bool vecchia_estimate_mean(const struct vecchia_group *group, const struct kernel *kernel,
                           double noise, const struct vecchia_mean *mean);

#endif
