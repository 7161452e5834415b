#include "solve/qp/start.h"

#include "core/collective.h"

#include <float.h>
#include <math.h>

static double sum_over_earlier_ranks(context *ctx, double own) {
    sum_before(ctx, &own, 1);
    return own;
}

/* A row's part of what is left to place. A part that rounding alone leaves, or leaves out, would
 * make the row free. */
static double take(double room, double rounding, double *left) {
    double part = *left < rounding ? 0 : *left > room - rounding ? room : *left;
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
    long double sides[2] = {0};
    for (int64_t i = 0; i < count; i++) {
        start[i] = fmin(fmax(solution[i], problem->lower[i]), problem->upper[i]);
        sides[start[i] > 0] += fabs(start[i]);
    }
    double totals[] = {(double)sides[0], (double)sides[1]};
    sum_across(ctx, totals, 2);
    bool heavier = totals[1] > totals[0];
    double left = fabs(totals[1] - totals[0]) - sum_over_earlier_ranks(ctx, (double)sides[heavier]);
    for (int64_t i = 0; i < count; i++)
        if ((start[i] > 0) == heavier)
            start[i] -=
                copysign(take(fabs(start[i]), 4 * DBL_EPSILON * totals[heavier], &left), start[i]);
}

double qp_start_rescaled(context *ctx, const struct qp_problem *problem, double centre,
                         double *values, double *residuals) {
    int64_t count = problem->layout->count;
    double sums[2] = {0}; /* along the ray, the objective is sums[1] t^2 / 2 - sums[0] t */
    double fullest = 0;
    for (int64_t i = 0; i < count; i++) {
        double target = problem->targets[i] - centre;
        double value = values[i];
        if (value == 0)
            continue;
        sums[0] += value * target - problem->epsilon * fabs(value);
        sums[1] += value * (target - residuals[i]);
        double share = fabs(value / (value > 0 ? problem->upper : problem->lower)[i]);
        fullest = share > fullest ? share : fullest;
    }
    sum_across(ctx, sums, 2);
    double most = 1 / largest_across(ctx, fullest);
    double multiple = sums[0] > 0 && sums[1] > 0 ? fmin(sums[0] / sums[1], most) : 0;
    for (int64_t i = 0; i < count; i++) {
        double target = problem->targets[i] - centre;
        double bound = (values[i] > 0 ? problem->upper : problem->lower)[i];
        double value = multiple * values[i];
        values[i] = fabs(value) * (1 + 8 * DBL_EPSILON) >= fabs(bound) ? bound : value;
        residuals[i] = target - multiple * (target - residuals[i]);
    }
    return multiple;
}
