/* What estimating the mean adds to the variance at a new row x. If kriging weighs the fitted rows
 * by w, that is |g|^2 with
 *
 *     g = h(x) R^-1 - w^T H R^-1,
 *
 * in the terms of process.h. The second term is the `kriged` one below. Nothing here is collective.
 */
#ifndef MERCER_SOLVE_GP_MEAN_H
#define MERCER_SOLVE_GP_MEAN_H

#include "data/dataset.h"

struct estimated_mean {
    int64_t q;
    const double *centres;   /* of the trend */
    const double *inverse_r; /* R^-1 */
};

/* Entry j of g. A row that is not usable has h = 0. */
double mean_remainder(struct estimated_mean mean, const struct dataset *rows, int64_t row,
                      int64_t j, double kriged);

/* The variance with |g|^2 added. The q values of `kriged` lie `stride` apart. */
double mean_add_variance(struct estimated_mean mean, const struct dataset *rows, int64_t row,
                         const double *kriged, int64_t stride, double variance);

#endif
