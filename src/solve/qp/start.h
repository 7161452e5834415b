/* Points from which qp_solve() may start. Everything here is collective. */
#ifndef MERCER_SOLVE_QP_START_H
#define MERCER_SOLVE_QP_START_H

#include "solve/qp/qp.h"

/* Fills the first rows to their upper bounds, until they hold this share of all the bounds' sum.
 * Returns what they hold. */
double qp_start_filled(context *ctx, int64_t count, const double *upper, double share,
                       double *start);

/* Brings the solution of a programme with a sum of zero into the narrower bounds of this one. The
 * first rows of the heavier sign give way, so that the sum stays. */
void qp_start_narrowed(context *ctx, const struct qp_problem *problem, const double *solution,
                       double *start);

/* Turns the values into their multiple within the bounds that has the least objective, so a guess
 * is never worse than zeros. The residuals y - centre - K a follow. Returns the multiple. */
double qp_start_rescaled(context *ctx, const struct qp_problem *problem, double centre,
                         double *values, double *residuals);

#endif
