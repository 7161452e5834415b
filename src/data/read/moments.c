/* Means and deviations that do not depend on the order of the rows, and so not on the ranks.
 *
 * A column is scaled by a power of two to t = (x - centre) / unit in [-1, 1]. Each term t or t^2 is
 * split over three fixed grids, so coarse that no addition on any of them rounds (Demmel and
 * Nguyen's pre-rounding). The three exact sums are added last. */
#include "data/read/moments.h"

#include "core/collective.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void find_ranges(const struct moments *moments) {
    double *present = moments->present;
    double *highest = moments->highest;
    double *negated = moments->negated_lowest;
    for (int64_t j = 0; j < moments->width; j++) {
        highest[j] = -INFINITY;
        negated[j] = -INFINITY;
    }
    struct cursor cursor = {.input = moments->input};
    for (int64_t row = 0; row < moments->input->chunks.rows; row++) {
        cursor_advance(&cursor);
        if (!moments->fit[row])
            continue;
        const double *numbers = cursor.numbers;
#pragma omp simd
        for (int64_t j = 0; j < moments->width; j++) {
            double value = numbers[j];
            double high = highest[j];
            double low = negated[j];
            present[j] += isnan(value) ? 0.0 : 1.0;
            highest[j] = value > high ? value : high;
            negated[j] = -value > low ? -value : low;
        }
    }
    sum_across(moments->input->pool.ctx, present, moments->width);
    max_across(moments->input->pool.ctx, highest, moments->width);
    max_across(moments->input->pool.ctx, negated, moments->width);
}

/* Sums t or t^2 into the first array of sums. */
static void sum_exactly(const struct moments *moments, bool squares) {
    int64_t width = moments->width;
    int bits = DBL_MANT_DIG - 4 - ilogb((double)moments->total);
    double coarse = ldexp(1.5, DBL_MANT_DIG - 1 - bits);
    double middle = ldexp(coarse, -bits);
    double fine = ldexp(middle, -bits);
    double quadratic = squares; /* a factor, so that the loop has no branch */
    const double *centre = moments->centre;
    const double *inverse = moments->inverse_unit;
    double *sums = moments->sums;
    memset(sums, 0, 3 * (size_t)width * sizeof *sums);
    struct cursor cursor = {.input = moments->input};
    for (int64_t row = 0; row < moments->input->chunks.rows; row++) {
        cursor_advance(&cursor);
        if (!moments->fit[row])
            continue;
        const double *numbers = cursor.numbers;
#pragma omp simd
        for (int64_t j = 0; j < width; j++) {
            double scaled = (numbers[j] - centre[j]) * inverse[j];
            double power = scaled * (scaled * quadratic + (1 - quadratic));
            double term = isnan(power) ? 0.0 : power;
            double first = (term + coarse) - coarse;
            double second = ((term - first) + middle) - middle;
            sums[j] += first;
            sums[j + width] += second;
            sums[j + 2 * width] += ((term - first - second) + fine) - fine;
        }
    }
    sum_across(moments->input->pool.ctx, sums, 3 * width);
    for (int64_t j = 0; j < width; j++)
        sums[j] += sums[j + width] + sums[j + 2 * width];
}

/* A power of two that scales `bound` to at most 1. */
static double inverse_unit(double bound) {
    if (bound >= DBL_MIN && bound <= DBL_MAX)
        return ldexp(0.5, -ilogb(bound));
    return 1;
}

static void find_means(const struct moments *moments) {
    for (int64_t j = 0; j < moments->width; j++)
        moments->inverse_unit[j] =
            inverse_unit(fmax(moments->highest[j], moments->negated_lowest[j]));
    sum_exactly(moments, false);
    for (int64_t j = 0; j < moments->width; j++) {
        double mean = moments->sums[j] / moments->present[j] / moments->inverse_unit[j];
        moments->centre[j] = fmin(fmax(mean, -moments->negated_lowest[j]), moments->highest[j]);
    }
}

bool moments_find(struct pool *pool, struct input *input, const bool *fit, int64_t total,
                  struct moments *moments) {
    int64_t width = input->number_count;
    *moments = (struct moments){.input = input,
                                .fit = fit,
                                .total = total,
                                .width = width,
                                .present = NEW(pool, width, double),
                                .highest = NEW(pool, width, double),
                                .negated_lowest = NEW(pool, width, double),
                                .centre = NEW(pool, width, double),
                                .inverse_unit = NEW(pool, width, double),
                                .sums = NEW(pool, 3 * width, double)};
    if (!agree(pool->ctx))
        return false;
    find_ranges(moments);
    find_means(moments);
    return true;
}

void moments_sum_squares(const struct moments *moments) {
    for (int64_t j = 0; j < moments->width; j++)
        moments->inverse_unit[j] = inverse_unit(moments_range(moments, j));
    sum_exactly(moments, true);
}

double moments_deviation(const struct moments *moments, int64_t slot) {
    return sqrt(moments->sums[slot] / (double)moments->total) / moments->inverse_unit[slot];
}
