#include "select/pilot/outliers.h"

#include <math.h>

/* A residual is an outlier beyond this multiple of the upper quartile of the residuals' sizes,
 * which for normal errors is 4.6 deviations. */
static const double quartile_multiple = 4;

/* It must also pass this share of the target's own spread, as a smooth target's residuals are much
 * larger where it bends than elsewhere. */
static const double least_share_of_spread = 0.25;

/* Nearer outliers than so many errors may be real features of the target. */
static const double nearest_gross_outlier = 20;

/* Huber's delta squared is 1.8 errors squared. The rest is for rows of more than mean leverage. */
static const double damage_factor = 4;

static void drop_row(struct pilot_sample *sample, int64_t row, int64_t column, double distance) {
    sample->weights[row] = 0;
    sample->outlier_sizes[row + column * sample->count] = distance;
}

/* The root mean square of the targets, on the rows that the fit explains: those whose residuals are
 * within the limit, or far smaller than their targets. */
static double explained_spread(const struct pilot_sample *sample, int64_t count,
                               const double *targets, const double *sizes, double limit) {
    double squares = 0;
    double rows = 0;
    for (int64_t i = 0; i < count; i++) {
        bool explained = sizes[i] <= fmax(limit, fabs(targets[i]) / 2);
        if (sample->weights[i] == 0 || !explained)
            continue;
        squares += targets[i] * targets[i];
        rows++;
    }
    return sqrt(squares / fmax(rows, 1));
}

int64_t outliers_drop(struct pilot_sample *sample, int64_t count, const double *residuals) {
    double sizes[PILOT_ROWS];
    int64_t dropped = 0;
    for (int64_t c = 0; c < sample->columns; c++) {
        const double *column = residuals + c * count;
        double median = pilot_sample_quantile(sample, count, column, 0.5);
        for (int64_t i = 0; i < count; i++)
            sizes[i] = fabs(column[i] - median);
        double limit = quartile_multiple * pilot_sample_quantile(sample, count, sizes, 0.75);
        const double *targets = sample->targets + c * sample->count;
        double spread = explained_spread(sample, count, targets, sizes, limit);
        limit = fmax(limit, least_share_of_spread * spread);
        for (int64_t i = 0; limit > 0 && i < count; i++) {
            if (sample->weights[i] == 0 || sizes[i] <= limit)
                continue;
            drop_row(sample, i, c, sizes[i]);
            dropped++;
        }
    }
    return dropped;
}

void outliers_drop_new(struct pilot_sample *sample, int64_t first, int64_t count) {
    for (int64_t c = 0; c < sample->columns; c++) {
        const double *targets = sample->targets + c * sample->count;
        double lowest = pilot_sample_quantile(sample, first, targets, 0);
        double highest = pilot_sample_quantile(sample, first, targets, 1);
        double range = highest - lowest;
        for (int64_t i = first; range > 0 && i < count; i++) {
            double distance = fabs(targets[i] - (lowest + highest) / 2);
            if (sample->weights[i] > 0 && distance > range)
                drop_row(sample, i, c, distance);
        }
    }
}

/* The method's loss caps an outlier's coefficient at about error / lambda. So it acts as a noise of
 * error / slack, of which the fit follows the share 1 - slack. */
double outliers_damage(const struct pilot_sample *sample, int64_t count, int64_t column,
                       double error, double slack) {
    const double *sizes = sample->outlier_sizes + column * sample->count;
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        double noise = fmin(1 / slack, fmax(sizes[i] / error - nearest_gross_outlier, 0));
        squares += noise * noise;
    }
    return log1p(damage_factor * (1 - slack) * squares / (double)count) / 2;
}
