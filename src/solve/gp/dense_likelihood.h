/* The marginal likelihood of process.h from a Cholesky factor of each group of targets. With
 * alpha = P y, each target adds sum((alpha alpha^T - P) dA) / 2 to the gradient, where the sum is
 * over the entries. */
#ifndef MERCER_SOLVE_GP_DENSE_LIKELIHOOD_H
#define MERCER_SOLVE_GP_DENSE_LIKELIHOOD_H

#include "core/memory/estimate.h"
#include "solve/gp/likelihood.h"

/* Collective. */
bool dense_likelihood(const struct likelihood_problem *problem, struct likelihood *likelihood);

/* Of one evaluation on n rows. */
struct estimate dense_likelihood_estimate(struct placement place, int64_t n, int64_t targets);

#endif
