/* The marginal likelihood of process.h, with its gradient and information. */
#ifndef MERCER_SOLVE_GP_LIKELIHOOD_H
#define MERCER_SOLVE_GP_LIKELIHOOD_H

#include "core/memory/estimate.h"
#include "solve/gp/information.h"

/* Collective. From a dense factor of each group of targets. */
bool likelihood_evaluate(const struct likelihood_problem *problem, struct likelihood *likelihood);

/* Of one evaluation on n rows. */
struct estimate likelihood_estimate(struct placement place, int64_t n, int64_t targets);

#endif
