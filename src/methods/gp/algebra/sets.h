/* Vecchia's conditioning sets during a fit. The search makes them, and the posterior finds them
 * again unless the kernel's metric is still the same. */
#ifndef MERCER_METHODS_GP_ALGEBRA_SETS_H
#define MERCER_METHODS_GP_ALGEBRA_SETS_H

#include "methods/gp/fit.h"
#include "solve/vecchia/estimate.h"
#include "solve/vecchia/prepared.h"

/* Collective. Gives the fit its `sets`, one for each group and all empty, unless it has them. */
bool gp_need_sets(struct gp_fit *f);

/* Empties those from this group on. */
void gp_release_sets(struct gp_fit *f, int64_t first);

/* Of the largest group of targets on so many rows, for a plan. */
struct vecchia_size gp_vecchia_size(const struct forecast *f, const struct gp_problem *problem,
                                    int64_t rows);

#endif
