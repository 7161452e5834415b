/* The best intercept for y under weights w is sum w c y / sum w c^2. */
#include "solve/intercept.h"

#include "core/collective.h"
#include "linalg/dense.h"

#include <string.h>

enum { COLUMN_BATCH = 256 };

void intercept_column(const struct points *points, const double *scale, double *out) {
    for (int64_t i = 0; i < points->count; i++)
        out[i] = (scale ? scale[i] : 1) * point_constant(points, i);
}

double intercept_weight(context *ctx, const struct points *points, const double *weights) {
    long double sum = 0;
    for (int64_t i = 0; i < points->count; i++)
        sum += weights[i] * pow(point_constant(points, i), 2);
    return total_across(ctx, (double)sum);
}

struct intercept_fit {
    context *ctx;
    int64_t rows;
    const double *weights;
    double *constants, *weighted; /* c and w c */
    double weight;                /* sum w c^2 */
};

/* Adds the means of `centred` to `means`, and centres the values by those. */
static void correct_means(const struct intercept_fit *fit, int64_t columns, const double *values,
                          double *means, double *centred) {
    double sums[COLUMN_BATCH];
    inner_products(fit->ctx, fit->rows, 1, fit->weighted, columns, centred, sums);
    for (int64_t c = 0; c < columns; c++) {
        means[c] += sums[c] / fit->weight;
        for (int64_t i = 0, at = c * fit->rows; i < fit->rows; i++, at++)
            centred[at] = fit->weights[i] > 0 ? values[at] - fit->constants[i] * means[c] : 0;
    }
}

bool intercept_subtract(context *ctx, const struct points *points, const double *weights,
                        int64_t columns, const double *values, double *means, double *centred) {
    struct pool pool = {.ctx = ctx};
    int64_t rows = points->count;
    struct intercept_fit fit = {.ctx = ctx,
                                .rows = rows,
                                .weights = weights,
                                .constants = NEW(&pool, rows, double),
                                .weighted = NEW(&pool, rows, double)};
    bool ok = agree(ctx);
    if (ok) {
        intercept_column(points, NULL, fit.constants);
        intercept_column(points, weights, fit.weighted);
        fit.weight = intercept_weight(ctx, points, weights);
        memset(means, 0, (size_t)columns * sizeof *means);
        memcpy(centred, values, (size_t)(rows * columns) * sizeof *values);
        for (int64_t first = 0; first < columns; first += COLUMN_BATCH)
            for (int pass = 0; pass < 2; pass++)
                correct_means(&fit, min64(COLUMN_BATCH, columns - first), values + first * rows,
                              means + first, centred + first * rows);
    }
    pool_release(&pool);
    return ok;
}

bool intercept_require_ones(context *ctx, const struct points *points) {
    for (int64_t i = 0; i < points->count; i++)
        if (point_constant(points, i) != 1)
            return fail(ctx, MERCER_ERROR_USAGE,
                        "this method needs rows that are values of the function; use krr or gp");
    return true;
}
