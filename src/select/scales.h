/* The sizes of a data set's targets and kernel values, which tolerances and searches follow.
 * Everything here is collective. */
#ifndef MERCER_SELECT_SCALES_H
#define MERCER_SELECT_SCALES_H

#include "data/dataset.h"
#include "kernel/kernel.h"
#include "linalg/grid.h"

/* The variance of the points in feature space, times the mean weight. It is 1 where that is 0. */
bool scales_kernel(const struct grid *grid, const struct kernel *kernel, const struct dataset *rows,
                   double *scale);

/* The range between the quartiles of a column, which outliers leave alone; a wider one where that
 * is zero, and 1 for a constant. NaN is passed over. */
double scales_spread(context *ctx, int64_t count, const double *values);

#endif
