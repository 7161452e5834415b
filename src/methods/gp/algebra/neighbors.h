/* The steps of a fit with --neighbors, whether its mean is local or exact. Those that take a fit
 * are collective. */
#ifndef MERCER_METHODS_GP_ALGEBRA_NEIGHBORS_H
#define MERCER_METHODS_GP_ALGEBRA_NEIGHBORS_H

#include "methods/gp/fit.h"

/* As a posterior's check(). */
bool gp_neighbors_check(const struct gp_fit *f);

/* Estimates the mean and the likelihood by Vecchia's approximation, and writes each target less its
 * mean. Gives the model the state of algebra/kriging.h, which borrows those residuals. */
bool gp_neighbors_condition(struct gp_fit *f, double *residuals);

/* As a posterior's hold_out(). */
bool gp_neighbors_hold_out(struct gp_fit *f, const struct folds *folds, double *errors,
                           double *variances);

/* The steps of those two in a plan. The second adds none if no row is held out. */
void gp_forecast_conditioning(struct forecast *f, const struct gp_problem *problem);
void gp_forecast_local_held_out(struct forecast *f, const struct gp_problem *problem);

#endif
