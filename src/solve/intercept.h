/* An intercept b adds c b to each row, where c is what the row observes of the function f = 1: its
 * point_constant(). Arrays are over the points. */
#ifndef MERCER_SOLVE_INTERCEPT_H
#define MERCER_SOLVE_INTERCEPT_H

#include "data/points.h"

/* out = diag(scale) c. NULL is no scaling. */
void intercept_column(const struct points *points, const double *scale, double *out);

/* Collective. The sum of w c^2. */
double intercept_weight(context *ctx, const struct points *points, const double *weights);

/* Collective. Finds each column's best intercept under the weights, and subtracts its part. The
 * mean is corrected once, which leaves exact zeros of a constant. Rows of weight 0 get 0. */
bool intercept_subtract(context *ctx, const struct points *points, const double *weights,
                        int64_t columns, const double *values, double *means, double *centred);

/* For a solver whose offset adds the same to every row. Fails, on this rank, unless c is all ones.
 */
bool intercept_require_ones(context *ctx, const struct points *points);

#endif
