/* Holding rows out by the factors of algebra/factors.h. */
#ifndef MERCER_METHODS_GP_ALGEBRA_HELD_OUT_H
#define MERCER_METHODS_GP_ALGEBRA_HELD_OUT_H

#include "methods/gp/fit.h"

/* Collective. As a posterior's hold_out(). It uses up the factors for folds, and otherwise takes
 * such as are there. */
bool gp_hold_out_by_factors(struct gp_fit *f, const struct folds *folds, double *errors,
                            double *variances);

/* The step of that in a plan, for folds. It counts one factor. */
struct estimate *gp_forecast_held_out(struct forecast *f, const struct gp_problem *problem);

#endif
