#include "select/scales.h"

#include "core/collective.h"
#include "core/progress.h"
#include "operator/gram.h"
#include "select/selection.h"

#include <float.h>
#include <math.h>

enum { SAMPLE_ROWS = 500 };

/* The value with `place` others below it, by bisection. */
static double value_at(context *ctx, int64_t count, const double *values, int64_t place) {
    double low = -DBL_MAX;
    double high = DBL_MAX;
    for (;;) {
        double middle = fmin(fmax(low / 2 + high / 2, low), nextafter(high, low));
        double nearest[] = {-INFINITY,
                            -INFINITY}; /* at or below the middle, and minus that above */
        int64_t below = 0;
        for (int64_t i = 0; i < count; i++) {
            if (values[i] <= middle) {
                below++;
                nearest[0] = fmax(nearest[0], values[i]);
            } else if (values[i] > middle) {
                nearest[1] = fmax(nearest[1], -values[i]);
            }
        }
        max_across(ctx, nearest, COUNT_OF(nearest));
        if (count_across(ctx, below) > place)
            high = nearest[0];
        else
            low = -nearest[1];
        if (low >= high)
            return high;
    }
}

double scales_spread(context *ctx, int64_t count, const double *values) {
    int64_t known = 0;
    for (int64_t i = 0; i < count; i++)
        known += !isnan(values[i]);
    int64_t last = count_across(ctx, known) - 1;
    if (last <= 0)
        return 1;
    for (int64_t outside = last / 4;; outside /= 4) {
        double top = value_at(ctx, count, values, last - outside);
        double spread = top - value_at(ctx, count, values, outside);
        if (spread > 0)
            return spread;
        if (outside == 0)
            return 1;
    }
}

/* This rank's rows of K's diagonal, and of K 1 / n. */
static bool measure_rows(struct pool *pool, const struct grid *grid, const struct kernel *kernel,
                         const struct dataset *rows, double *diagonal, double *means) {
    double *even = NEW(pool, rows->layout.count, double);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < rows->layout.count; i++)
        even[i] = 1 / (double)rows->layout.total;
    struct linear_operator *gram = gram_create(grid, kernel, &rows->layout, &rows->points);
    bool ok =
        gram && operator_diagonal(gram, diagonal) && operator_apply(gram, CHECKING, 1, even, means);
    gram_release(&gram);
    return ok;
}

/* The variance in feature space is the mean of K's diagonal less the mean of its entries. Where
 * rounding hides that, the diagonal's size stands in. */
static bool measure_kernel(struct pool *pool, const struct grid *grid, const struct kernel *kernel,
                           const struct dataset *rows, double *scale) {
    enum { VARIANCE, DIAGONAL, WEIGHT, SUM_COUNT };
    double n = (double)rows->layout.total;
    double *diagonal = NEW(pool, rows->layout.count, double);
    double *means = NEW(pool, rows->layout.count, double);
    if (!measure_rows(pool, grid, kernel, rows, diagonal, means))
        return false;
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < rows->layout.count; i++) {
        double weight = rows->weights ? rows->weights[i] : 1;
        sums[VARIANCE] += (diagonal[i] - means[i]) / n;
        sums[DIAGONAL] += fabs(diagonal[i]) / n;
        sums[WEIGHT] += weight / n;
    }
    sum_across(pool->ctx, sums, SUM_COUNT);
    double variance = fabs(sums[VARIANCE]);
    if (!(variance > 1e-12 * sums[DIAGONAL]))
        variance = sums[DIAGONAL];
    *scale = variance * sums[WEIGHT];
    return true;
}

/* In single precision, so that it is the same on any number of ranks. */
static double round_scale(context *ctx, double scale) {
    int exponent = 0;
    double fraction = (float)frexp(scale, &exponent);
    if (isnormal(scale))
        scale = fmin(fmax(ldexp(fraction, exponent), 1e-140), 1e140);
    else
        scale = 1;
    broadcast(ctx, &scale, sizeof scale, 0);
    return scale;
}

bool scales_kernel(const struct grid *grid, const struct kernel *kernel, const struct dataset *rows,
                   double *scale) {
    context *ctx = grid->ctx;
    struct pool pool = {.ctx = ctx};
    struct dataset sample = {0};
    double size = 0;
    enum phase outer = phase_enter(ctx, PHASE_TUNE);
    const struct dataset *few = selection_sample(rows, SAMPLE_ROWS, "scales", &sample);
    bool ok = few && measure_kernel(&pool, grid, kernel, few, &size);
    pool_release(&pool);
    dataset_release(&sample);
    phase_leave(ctx, outer);
    *scale = round_scale(ctx, size);
    return ok;
}
