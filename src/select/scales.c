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
        double ends[] = {-INFINITY, -INFINITY}; /* the nearest below, and minus that above */
        int64_t below = 0;
        for (int64_t i = 0; i < count; i++) {
            double y = values[i];
            below += y <= middle;
            ends[y > middle] = fmax(ends[y > middle], y > middle ? -y : y);
        }
        max_across(ctx, ends, 2);
        if (count_across(ctx, below) > place)
            high = ends[0];
        else
            low = -ends[1];
        if (low >= high)
            return high;
    }
}

double scales_spread(context *ctx, int64_t count, const double *values) {
    int64_t known = 0;
    for (int64_t i = 0; i < count; i++)
        known += !isnan(values[i]);
    int64_t last = count_across(ctx, known) - 1;
    for (int64_t outside = last / 4; last > 0; outside /= 4) {
        double top = value_at(ctx, count, values, last - outside);
        double spread = top - value_at(ctx, count, values, outside);
        if (spread > 0)
            return spread;
        if (outside == 0)
            break;
    }
    return 1;
}

/* The mean of K's diagonal less the mean of its entries. */
static bool measure_kernel(const struct grid *grid, const struct kernel *kernel,
                           const struct dataset *rows, double *scale) {
    struct pool pool = {.ctx = grid->ctx};
    int64_t count = rows->layout.count;
    double n = (double)rows->layout.total;
    double *even = NULL;
    double *means = NULL;
    double *diagonal = NULL;
    pool_allocate_each(&pool, count, (double **[]){&even, &means, &diagonal, NULL});
    struct linear_operator *gram =
        agree(pool.ctx) ? gram_create(grid, kernel, &rows->layout, &rows->points) : NULL;
    for (int64_t i = 0; gram && i < count; i++)
        even[i] = 1 / n;
    bool ok = gram && operator_diagonal(gram, diagonal) &&
              operator_apply(gram, RECOMPUTED, 1, even, means);
    double sums[3] = {0};
    for (int64_t i = 0; ok && i < count; i++) {
        sums[0] += (diagonal[i] - means[i]) / n;
        sums[1] += fabs(diagonal[i]) / n;
        sums[2] += (rows->weights ? rows->weights[i] : 1) / n;
    }
    sum_across(pool.ctx, sums, COUNT_OF(sums));
    *scale = (fabs(sums[0]) > 1e-12 * sums[1] ? fabs(sums[0]) : sums[1]) * sums[2];
    gram_release(&gram);
    pool_release(&pool);
    return ok;
}

/* In single precision, so that it is the same on any number of ranks. */
static double settle(context *ctx, double scale) {
    int exponent = 0;
    double fraction = (float)frexp(scale, &exponent);
    scale = isnormal(scale) ? fmin(fmax(ldexp(fraction, exponent), 1e-140), 1e140) : 1;
    broadcast(ctx, &scale, sizeof scale, 0);
    return scale;
}

bool scales_kernel(const struct grid *grid, const struct kernel *kernel, const struct dataset *rows,
                   double *scale) {
    context *ctx = grid->ctx;
    struct dataset sample = {0};
    double size = 0;
    enum phase outer = phase_enter(ctx, PHASE_TUNE);
    const struct dataset *few = selection_sample(rows, SAMPLE_ROWS, "scales", &sample);
    bool ok = few && measure_kernel(grid, kernel, few, &size);
    dataset_release(&sample);
    phase_leave(ctx, outer);
    *scale = settle(ctx, size);
    return ok;
}
