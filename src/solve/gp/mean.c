#include "solve/gp/mean.h"

double mean_remainder(struct estimated_mean mean, const struct dataset *rows, int64_t row,
                      int64_t j, double kriged) {
    if (rows->usable && !rows->usable[row])
        return -kriged;
    const double *column = mean.inverse_r + j * mean.q;
    double constant = point_constant(&rows->points, row);
    double sum = constant * column[0];
    for (int64_t k = 1; k <= j; k++) {
        double trend = rows->trend[row + (k - 1) * rows->layout.count];
        sum += (trend - constant * mean.centres[k - 1]) * column[k];
    }
    return sum - kriged;
}

double mean_add_variance(struct estimated_mean mean, const struct dataset *rows, int64_t row,
                         const double *kriged, int64_t stride, double variance) {
    for (int64_t j = 0; j < mean.q; j++) {
        double g = mean_remainder(mean, rows, row, j, kriged[j * stride]);
        variance += g * g;
    }
    return variance;
}
