#include "methods/kde/bandwidth.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "methods/prepare/input_checks.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Quartiles come from a sample of about this size, so their cost does not grow with the rows. */
enum { SAMPLE_ROWS = 10000, FEWEST_SAMPLE_ROWS = 100, SAMPLE_VALUES = 1 << 20 };

/* The quartiles of a normal variable are so many deviations apart. */
static const double normal_quartile_range = 1.3489795003921634;

/* Sums of weights that agree to this share are equal, however they were rounded. */
static const double tie_margin = 1e-9;

/* n^(-1 / (d + 4)), where the effective number of rows n is 1 over the sum of squared shares. */
static double shrinkage(const struct fit *fit, const double *shares, int64_t features) {
    double squares = 0;
    for (int64_t i = 0; i < fit->rows->layout.count; i++)
        squares += shares[i] * shares[i];
    return pow(total_across(fit->ctx, squares), 1 / ((double)features + 4));
}

static bool refuse_equal_rows(context *ctx) {
    return fail(ctx, MERCER_ERROR_INPUT,
                "the rows do not differ, so they suggest no bandwidth; give --bandwidth H");
}

/* The squared distance to `mean`, whose own squared norm is `square`. */
static double squared_distance(const struct points *points, int64_t row, const double *mean,
                               double square) {
    int64_t stored = point_entry_count(points, row);
    double sum = 0;
    double unstored = square; /* from the features that are 0 without being stored */
    for (int64_t k = 0; k < stored; k++) {
        struct sparse_entry entry = point_entry(points, row, k);
        sum += pow(entry.value - mean[entry.index], 2);
        unstored -= mean[entry.index] * mean[entry.index];
    }
    if (points->kind->sparse)
        sum += fmax(unstored, 0);
    return sum;
}

/* Collective. NULL on failure. */
static double *find_means(struct pool *pool, const struct fit *fit, const double *shares) {
    const struct points *points = &fit->rows->points;
    int64_t d = fit->model->schema.feature_count;
    if (!memory_require(fit->ctx, (double)d * sizeof(double), "choosing the bandwidth",
                        "give --bandwidth H"))
        return NULL;
    double *means = NEW(pool, d, double);
    if (!agree(fit->ctx))
        return NULL;
    for (int64_t i = 0; i < points->count; i++)
        for (int64_t k = 0; k < point_entry_count(points, i); k++) {
            struct sparse_entry entry = point_entry(points, i, k);
            means[entry.index] += shares[i] * entry.value;
        }
    sum_across(fit->ctx, means, d);
    return means;
}

bool bandwidth_by_scott(struct fit *fit, const double *shares, double *bandwidth) {
    const struct points *points = &fit->rows->points;
    int64_t d = fit->model->schema.feature_count;
    double *mean = find_means(&fit->pool, fit, shares);
    if (!mean)
        return false;
    double square = 0;
    for (int64_t k = 0; k < d; k++)
        square += mean[k] * mean[k];
    double variance = 0;
    for (int64_t i = 0; i < points->count; i++)
        variance += shares[i] * squared_distance(points, i, mean, square);
    variance = total_across(fit->ctx, variance);
    pool_free(&fit->pool, mean);
    if (!(variance > 1e-28 * square) && isfinite(square)) /* only the mean's rounding */
        return refuse_equal_rows(fit->ctx);
    *bandwidth = sqrt(variance / (double)d) * shrinkage(fit, shares, d);
    return true;
}

/* Collective. They are 0 for constant features. Squares are taken in units of a feature's range, so
 * that they cannot underflow. */
static bool find_deviations(struct pool *pool, const struct fit *fit, const double *shares,
                            double *deviations) {
    const struct points *points = &fit->rows->points;
    int64_t d = points->width;
    const double *means = find_means(pool, fit, shares);
    struct feature_bounds bounds;
    double *ranges = NEW(pool, d, double);
    if (!means || !feature_bounds_find(pool, points, &bounds))
        return false;
    for (int64_t k = 0; k < d; k++) {
        ranges[k] = feature_range(&bounds, k);
        deviations[k] = 0;
    }
    for (int64_t i = 0; i < points->count; i++)
        for (int64_t k = 0; k < d; k++) {
            if (ranges[k] == 0)
                continue;
            double gap = (point_value(points, i, k) - means[k]) / ranges[k];
            deviations[k] += shares[i] * gap * gap;
        }
    sum_across(fit->ctx, deviations, d);
    for (int64_t k = 0; k < d; k++)
        deviations[k] = sqrt(deviations[k]) * ranges[k];
    return true;
}

struct weighted_value {
    double value, weight;
};

static int compare_values(const void *left, const void *right) {
    const struct weighted_value *a = left;
    const struct weighted_value *b = right;
    return (a->value > b->value) - (a->value < b->value);
}

static double total_weight(const struct weighted_value *values, int64_t count) {
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += values[i].weight;
    return total;
}

static bool differ_beyond_rounding(double low, double high) {
    return high - low > 8 * DBL_EPSILON * fabs(high);
}

/* A value that has most of the weight, as 0 has among insurance claims, pins the quartiles to
 * itself. Takes the weight from any such value. */
static void leave_out_majority(struct weighted_value *sorted, int64_t count) {
    double half = total_weight(sorted, count) / 2 * (1 + tie_margin);
    int64_t first = 0;
    while (first < count) {
        int64_t end = first + 1;
        while (end < count && !differ_beyond_rounding(sorted[first].value, sorted[end].value))
            end++;
        if (total_weight(sorted + first, end - first) > half) {
            for (int64_t i = first; i < end; i++)
                sorted[i].weight = 0;
        }
        first = end;
    }
}

/* A quartile is the first value from its end at which a quarter of the weight is reached. */
static double quartile_range(const struct weighted_value *sorted, int64_t count) {
    double quarter = total_weight(sorted, count) / 4 * (1 - tie_margin);
    if (quarter == 0)
        return 0;
    int64_t low = 0;
    double below = sorted[low].weight;
    while (below < quarter)
        below += sorted[++low].weight;
    int64_t high = count - 1;
    double above = sorted[high].weight;
    while (above < quarter)
        above += sorted[--high].weight;
    if (!differ_beyond_rounding(sorted[low].value, sorted[high].value))
        return 0;
    return sorted[high].value - sorted[low].value;
}

/* A seeded sample on the first rank. Every row with a share of `sure_share` or more is in it. A
 * lighter one is drawn in proportion to its share, and then stands for `sure_share`. */
struct weighted_sample {
    struct points points;
    double *shares;
    double sure_share;
};

static bool draw_sample(struct pool *pool, const struct dataset *rows, const double *shares,
                        struct weighted_sample *sample) {
    context *ctx = pool->ctx;
    const struct layout *layout = &rows->layout;
    int64_t size =
        max64(FEWEST_SAMPLE_ROWS, min64(SAMPLE_ROWS, SAMPLE_VALUES / rows->points.width));
    sample->sure_share = layout->total > size ? 1 / (double)size : 0;
    int64_t *drawn = NEW(pool, layout->count, int64_t);
    if (!agree(ctx))
        return false;
    uint64_t stream = random_stream(ctx->seed, "quartiles");
    int64_t count = 0;
    for (int64_t i = 0; i < layout->count; i++)
        if (random_uniform(stream, layout->first + i) * sample->sure_share < shares[i])
            drawn[count++] = layout->first + i;

    struct layout drawn_layout;
    struct route route;
    if (!layout_from_count(pool, count, &drawn_layout))
        return false;
    int64_t wanted = ctx->rank == 0 ? drawn_layout.total : 0;
    int64_t *wanted_rows = NEW(pool, wanted, int64_t);
    sample->shares = NEW(pool, wanted, double);
    return agree(ctx) && route_create_run(pool, &drawn_layout, 0, wanted, &route) &&
           route_fetch(&route, sizeof *drawn, drawn, wanted_rows) &&
           route_create(pool, layout, wanted, wanted_rows, &route) &&
           route_fetch_columns(&route, 1, shares, sample->shares) &&
           points_fetch(pool, &route, &rows->points, &sample->points);
}

/* Collective. Lowers each spread to the deviation of a normal variable that has the feature's
 * quartiles, unless those are equal. */
static bool cap_by_quartiles(struct pool *pool, const struct dataset *rows, const double *shares,
                             double *spreads) {
    struct weighted_sample sample;
    if (!draw_sample(pool, rows, shares, &sample))
        return false;
    int64_t count = sample.points.count;
    int64_t d = rows->points.width;
    struct weighted_value *column = NEW(pool, count, struct weighted_value);
    if (!agree(pool->ctx))
        return false;
    for (int64_t k = 0; k < d; k++) {
        for (int64_t i = 0; i < count; i++)
            column[i] =
                (struct weighted_value){.value = point_value(&sample.points, i, k),
                                        .weight = fmax(sample.shares[i], sample.sure_share)};
        qsort(column, (size_t)count, sizeof *column, compare_values);
        leave_out_majority(column, count);
        double range = quartile_range(column, count);
        if (range > 0)
            spreads[k] = fmin(spreads[k], range / normal_quartile_range);
    }
    broadcast(pool->ctx, spreads, d * (int64_t)sizeof *spreads, 0);
    return true;
}

static bool shrink_spreads(const struct fit *fit, const double *shares, const double *spreads,
                           double *bandwidths) {
    int64_t d = fit->rows->points.width;
    int64_t varying = 0;
    for (int64_t k = 0; k < d; k++)
        varying += spreads[k] > 0;
    if (varying == 0)
        return refuse_equal_rows(fit->ctx);
    double factor = shrinkage(fit, shares, varying);
    for (int64_t k = 0; k < d; k++)
        bandwidths[k] = spreads[k] > 0 ? spreads[k] * factor : 1;
    return true;
}

bool bandwidths_by_quartiles(struct fit *fit, const double *shares, double *bandwidths) {
    struct pool pool = {.ctx = fit->ctx};
    int64_t d = fit->rows->points.width;
    double *spreads = NEW(&pool, d, double);
    bool ok = agree(fit->ctx) && find_deviations(&pool, fit, shares, spreads) &&
              cap_by_quartiles(&pool, fit->rows, shares, spreads) &&
              shrink_spreads(fit, shares, spreads, bandwidths);
    pool_release(&pool);
    return ok;
}
