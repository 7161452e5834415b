/* The sizes of a data set's targets and kernel values, from which searches take their starts and
 * bounds. Everything here is collective. */
#ifndef MERCER_SELECT_SCALES_H
#define MERCER_SELECT_SCALES_H

#include "data/dataset.h"
#include "kernel/kernel.h"
#include "linalg/grid.h"

struct scales {
    double kernel; /* the variance of the points in feature space, times the mean weight */
    double target; /* the geometric mean of the targets' spreads */
};

/* Both are positive: 1 where there is no variation. */
bool scales_measure(const struct grid *grid, const struct kernel *kernel,
                    const struct dataset *rows, struct scales *scales);

/* The range between the quartiles of a column, which outliers leave alone; a wider one where that
 * is zero, and 1 for a constant. NaN is passed over. */
double scales_spread(context *ctx, int64_t count, const double *values);

#endif
