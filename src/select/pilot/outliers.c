#include "select/pilot/outliers.h"

#include <math.h>

/* A residual is an outlier beyond this multiple of the upper quartile of the residuals' sizes,
 * which for normal errors is 4.6 deviations. */
static const double quartile_multiple = 4;

/* It must also pass this share of the fit's range, as residuals may be much larger where a target
 * is large, or bends, than elsewhere. */
static const double least_share_of_range = 0.2;

/* Nearer outliers than so many errors may be real features of the target. */
static const double nearest_gross_outlier = 20;

/* Huber's delta squared is 1.8 errors squared. The rest is for rows of more than mean leverage. */
static const double damage_factor = 4;

static double range_of_fit(const struct pilot_sample *sample, const double *targets,
                           const double *residuals) {
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (int64_t i = 0; i < sample->count; i++) {
        if (sample->weights[i] == 0)
            continue;
        lowest = fmin(lowest, targets[i] - residuals[i]);
        highest = fmax(highest, targets[i] - residuals[i]);
    }
    return highest - lowest;
}

/* Where most rows have one value, as with counts that are mostly 0, their residuals say nothing of
 * the others'. So they get no size. */
static void ignore_majority_value(const struct pilot_sample *sample, const double *targets,
                                  double *sizes) {
    double median = pilot_sample_quantile(sample, targets, 0.5);
    int64_t majority = 0;
    for (int64_t i = 0; i < sample->count; i++)
        if (sample->weights[i] > 0)
            majority += targets[i] == median ? 1 : -1;
    if (majority <= 0)
        return;
    for (int64_t i = 0; i < sample->count; i++)
        if (targets[i] == median)
            sizes[i] = NAN;
}

int64_t outliers_drop(struct pilot_sample *sample, const double *residuals) {
    int64_t count = sample->count;
    double sizes[PILOT_ROWS];
    int64_t dropped = 0;
    for (int64_t c = 0; c < sample->columns; c++) {
        if (sample->numeric[c].is_spread)
            continue;
        const double *column = residuals + c * count;
        double median = pilot_sample_quantile(sample, column, 0.5);
        for (int64_t i = 0; i < count; i++)
            sizes[i] = fabs(column[i] - median);
        const double *targets = sample->targets + c * sample->count;
        ignore_majority_value(sample, targets, sizes);
        double limit = quartile_multiple * pilot_sample_quantile(sample, sizes, 0.75);
        limit = fmax(limit, least_share_of_range * range_of_fit(sample, targets, column));
        if (!(limit > 0))
            continue;
        for (int64_t i = 0; i < count; i++) {
            if (sample->weights[i] == 0 || !(sizes[i] > limit))
                continue;
            sample->weights[i] = 0;
            sample->outlier_sizes[i + c * count] = sizes[i];
            dropped++;
        }
    }
    return dropped;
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
