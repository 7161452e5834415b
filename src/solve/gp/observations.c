#include "solve/gp/observations.h"

#include "core/collective.h"
#include "linalg/dense.h"
#include "solve/intercept.h"
#include "solve/ridge/ridge.h"

#include <math.h>
#include <string.h>

struct target_grouping {
    struct pool *pool;
    struct observations *observations;
};

static double mean_square(context *ctx, int64_t rows, const double *weights, const double *values) {
    double sums[2] = {0};
    for (int64_t i = 0; i < rows; i++) {
        sums[0] += weights[i];
        sums[1] += weights[i] * values[i] * values[i];
    }
    sum_across(ctx, sums, 2);
    return sums[1] / sums[0];
}

static bool keep_group(const struct ridge_group *found, void *state) {
    const struct target_grouping *grouping = state;
    struct pool *pool = grouping->pool;
    struct observations *all = grouping->observations;
    int64_t rows = all->rows->layout.count;
    struct target_group *group = &all->groups[all->group_count];
    *group = (struct target_group){.points = &all->rows->points,
                                   .count = found->count,
                                   .targets = NEW(pool, found->count, int64_t),
                                   .pattern = all->pattern_count,
                                   .weights = NEW(pool, rows, double),
                                   .averages = NEW(pool, found->count, double),
                                   .values = NEW(pool, rows * found->count, double)};
    all->group_count++;
    all->pattern_count++;
    if (!agree(pool->ctx))
        return false;
    memcpy(group->targets, found->targets, (size_t)found->count * sizeof(int64_t));
    memcpy(group->weights, found->weights, (size_t)rows * sizeof(double));
    memcpy(group->values, found->values, (size_t)(rows * found->count) * sizeof(double));
    if (all->mean != MEAN_ZERO &&
        !intercept_subtract(pool->ctx, group->points, group->weights, group->count, found->values,
                            group->averages, group->values))
        return false;
    for (int64_t k = 0; k < group->count; k++) {
        double variance = mean_square(pool->ctx, rows, group->weights, group->values + k * rows);
        all->variance += variance / (double)all->rows->target_count;
        all->least_variance = fmin(all->least_variance, variance);
        all->most_variance = fmax(all->most_variance, variance);
    }
    return isfinite(all->variance) ||
           fail(pool->ctx, MERCER_ERROR_NUMERICAL, "the targets' variance overflows; rescale them");
}

static double usual_noise(context *ctx, const struct dataset *rows) {
    if (!rows->noise)
        return 0;
    double sums[2] = {0}; /* the rows, and their logarithms */
    for (int64_t i = 0; i < rows->layout.count; i++)
        if (rows->noise[i] > 0) {
            sums[0]++;
            sums[1] += log(rows->noise[i]);
        }
    sum_across(ctx, sums, 2);
    return sums[0] > 0 ? exp(sums[1] / sums[0]) : 0;
}

bool observations_create(struct pool *pool, const struct dataset *rows, enum prior_mean mean,
                         struct observations *observations) {
    *observations =
        (struct observations){.rows = rows,
                              .mean = mean,
                              .groups = NEW(pool, rows->target_count, struct target_group),
                              .least_variance = INFINITY};
    struct ridge_problem problem = {.target_count = rows->target_count,
                                    .targets = rows->targets,
                                    .weights = rows->weights,
                                    .lambdas = NEW(pool, rows->target_count, double)};
    double weight = 0;
    for (int64_t i = 0; i < rows->layout.count; i++)
        weight += rows->weights ? rows->weights[i] : 1;
    observations->mean_weight = total_across(pool->ctx, weight) / (double)rows->layout.total;
    observations->usual_noise = usual_noise(pool->ctx, rows);
    struct target_grouping grouping = {.pool = pool, .observations = observations};
    return agree(pool->ctx) &&
           ridge_for_groups(pool->ctx, rows->layout.count, &problem, keep_group, &grouping);
}

bool observations_separate(struct pool *pool, struct observations *observations) {
    const struct dataset *rows = observations->rows;
    struct target_group *single = NEW(pool, rows->target_count, struct target_group);
    if (!agree(pool->ctx))
        return false;
    for (int64_t g = 0; g < observations->group_count; g++) {
        const struct target_group *group = &observations->groups[g];
        for (int64_t k = 0; k < group->count; k++)
            single[group->targets[k]] =
                (struct target_group){.points = group->points,
                                      .count = 1,
                                      .targets = group->targets + k,
                                      .pattern = group->pattern,
                                      .weights = group->weights,
                                      .averages = group->averages + k,
                                      .values = group->values + k * rows->layout.count};
    }
    observations->groups = single;
    observations->group_count = rows->target_count;
    return true;
}

static void average_without(context *ctx, const bool *marked, const struct target_group *group,
                            int64_t k) {
    int64_t rows = group->points->count;
    double *values = group->values + k * rows;
    double sums[2] = {0};
    for (int64_t i = 0; i < rows; i++) {
        if (marked[i])
            continue;
        double constant = point_constant(group->points, i);
        sums[0] += group->weights[i] * constant * constant;
        sums[1] += group->weights[i] * constant * values[i];
    }
    sum_across(ctx, sums, 2);
    if (!(sums[0] > 0))
        return;
    double shift = sums[1] / sums[0];
    group->averages[k] += shift;
    for (int64_t i = 0; i < rows; i++)
        if (group->weights[i] > 0)
            values[i] -= shift * point_constant(group->points, i);
}

void observations_average_without(context *ctx, const bool *marked,
                                  struct observations *observations) {
    for (int64_t g = 0; g < observations->group_count; g++)
        for (int64_t k = 0; k < observations->groups[g].count; k++)
            average_without(ctx, marked, &observations->groups[g], k);
}

static double varying_share(context *ctx, int64_t rows, const double *weights,
                            const double *values) {
    double mean =
        accurate_total(ctx, rows, weights, values) / accurate_total(ctx, rows, weights, NULL);
    double square = mean_square(ctx, rows, weights, values);
    if (!(square > 0))
        return 1;
    return sqrt(fmax(1 - mean * mean / square, 0));
}

double observations_varying_share(const struct observations *observations) {
    context *ctx = observations->rows->pool.ctx;
    int64_t rows = observations->rows->layout.count;
    double least = 1;
    if (observations->mean != MEAN_ZERO)
        return least;
    for (int64_t g = 0; g < observations->group_count; g++) {
        const struct target_group *group = &observations->groups[g];
        for (int64_t k = 0; k < group->count; k++)
            least = fmin(least, varying_share(ctx, rows, group->weights, group->values + k * rows));
    }
    return least;
}

void observations_noise(const struct observations *observations, int64_t group, double shared,
                        double *noise) {
    const struct dataset *rows = observations->rows;
    const double *weights = observations->groups[group].weights;
    for (int64_t i = 0; i < rows->layout.count; i++) {
        double variance = shared + row_own_noise(rows, i);
        noise[i] = weights[i] > 0 ? variance / weights[i] : NOISE_ABSENT;
    }
}
