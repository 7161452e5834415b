#include "solve/qp/start.h"

#include "core/collective.h"

#include <float.h>
#include <math.h>

static double sum_over_earlier_ranks(context *ctx, double own) {
    sum_before(ctx, &own, 1);
    return own;
}

/* Takes as much of what is left as a row has room for. A part within rounding of nothing or of all
 * the room is rounded to that, or the row would count as free. */
static double take(double room, double rounding, double *left) {
    if (*left < rounding)
        return 0;
    double part = *left > room - rounding ? room : *left;
    *left -= part;
    return part;
}

double qp_start_filled(context *ctx, int64_t count, const double *upper, double share,
                       double *start) {
    long double own = 0;
    for (int64_t i = 0; i < count; i++)
        own += upper[i];
    double sum = share * total_across(ctx, (double)own);
    double left = sum - sum_over_earlier_ranks(ctx, (double)own);
    for (int64_t i = 0; i < count; i++)
        start[i] = take(upper[i], 64 * DBL_EPSILON * sum, &left);
    return sum;
}

void qp_start_narrowed(context *ctx, const struct qp_problem *problem, const double *solution,
                       double *start) {
    int64_t count = problem->layout->count;
    enum { NEGATIVE, POSITIVE };
    long double own[2] = {0};
    for (int64_t i = 0; i < count; i++) {
        start[i] = fmin(fmax(solution[i], problem->lower[i]), problem->upper[i]);
        own[start[i] > 0 ? POSITIVE : NEGATIVE] += fabs(start[i]);
    }
    double totals[] = {(double)own[NEGATIVE], (double)own[POSITIVE]};
    sum_across(ctx, totals, 2);
    int heavier = totals[POSITIVE] > totals[NEGATIVE] ? POSITIVE : NEGATIVE;
    double excess = fabs(totals[POSITIVE] - totals[NEGATIVE]);
    double left = excess - sum_over_earlier_ranks(ctx, (double)own[heavier]);
    double rounding = 4 * DBL_EPSILON * totals[heavier];
    for (int64_t i = 0; i < count; i++)
        if ((start[i] > 0) == (heavier == POSITIVE))
            start[i] -= copysign(take(fabs(start[i]), rounding, &left), start[i]);
}

double qp_start_rescaled(context *ctx, const struct qp_problem *problem, double centre,
                         double *values, double *residuals) {
    int64_t count = problem->layout->count;
    enum { SLOPE, CURVATURE }; /* of the objective at t a, which is CURVATURE t^2 / 2 - SLOPE t */
    double sums[2] = {0};
    double fullest = 0;
    for (int64_t i = 0; i < count; i++) {
        double target = problem->targets[i] - centre;
        double value = values[i];
        if (value == 0)
            continue;
        sums[SLOPE] += value * target - problem->epsilon * fabs(value);
        sums[CURVATURE] += value * (target - residuals[i]);
        fullest = fmax(fullest, fabs(value / qp_bound_beyond(problem, i, value)));
    }
    sum_across(ctx, sums, 2);
    double most = 1 / largest_across(ctx, fullest);
    double multiple = 0;
    if (sums[SLOPE] > 0 && sums[CURVATURE] > 0)
        multiple = fmin(sums[SLOPE] / sums[CURVATURE], most);
    for (int64_t i = 0; i < count; i++) {
        double target = problem->targets[i] - centre;
        double bound = qp_bound_beyond(problem, i, values[i]);
        double value = multiple * values[i];
        values[i] = fabs(value) * (1 + 8 * DBL_EPSILON) >= fabs(bound) ? bound : value;
        residuals[i] = target - multiple * (target - residuals[i]);
    }
    return multiple;
}
