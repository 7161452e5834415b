/* What the ways along a path share: the scaled targets, the list of lambdas, and the scores. */
#include "select/path/path.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/text/text.h"
#include "solve/intercept.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From this many entries on, a pass over the targets is worth threads. */
enum { THREADED_ENTRIES = 1 << 16 };

bool path_holds_out(const struct path *path, int64_t row) {
    const struct validation_request *request = path->request;
    return path->scale[row] > 0 && (!request->first_fold_only || request->folds->of_row[row] == 0);
}

static bool normalise(struct path *path) {
    const struct ridge_group *group = path->group;
    bool intercept = path->request->problem->intercept;
    for (int64_t i = 0; i < path->rows; i++) {
        path->scale[i] = sqrt(group->weights[i]);
        path->intercept_weight += group->weights[i] * pow(point_constant(path->points, i), 2);
        if (path_holds_out(path, i))
            path->held_weight += group->weights[i];
    }
    path->held_weight = total_across(path->ctx, path->held_weight);
    path->intercept_weight = total_across(path->ctx, path->intercept_weight);
    const double *values = group->values;
    if (intercept) {
        if (!intercept_subtract(path->ctx, path->points, group->weights, path->targets,
                                group->values, path->means, path->y))
            return false;
        values = path->y;
    }
    for (int64_t t = 0; t < path->targets; t++)
        for (int64_t i = 0; i < path->rows; i++)
            path->y[i + t * path->rows] = path->scale[i] * values[i + t * path->rows];

    column_norms(path->ctx, path->rows, path->targets, path->y, path->norms);
    for (int64_t t = 0; t < path->targets; t++) {
        path->best[t] = -1;
        if (path->norms[t] > 0)
            for (int64_t i = 0; i < path->rows; i++)
                path->y[i + t * path->rows] /= path->norms[t];
    }
    intercept_column(path->points, path->scale, path->intercept);
    return basis_create(&path->pool, path->rows, intercept, path->intercept, &path->basis);
}

bool path_create(context *ctx, const struct points *points,
                 const struct validation_request *request, const struct ridge_group *group,
                 struct path *path) {
    int64_t rows = points->count;
    *path = (struct path){.pool = {.ctx = ctx},
                          .ctx = ctx,
                          .request = request,
                          .group = group,
                          .points = points,
                          .rows = rows,
                          .targets = group->count,
                          .skipped = -1};
    struct pool *pool = &path->pool;
    pool_allocate_each(pool, rows * group->count, (double **[]){&path->y, &path->residuals, NULL});
    path->best_x = NEW(pool, 2 * rows * group->count, double);
    path->scale = NEW(pool, rows, double);
    path->intercept = NEW(pool, rows, double);
    path->means = NEW(pool, group->count, double);
    path->norms = NEW(pool, group->count, double);
    path->sums = NEW(pool, group->count, double);
    path->best = NEW(pool, group->count, int64_t);
    if (!agree(ctx))
        return false;
    path->best_residuals = path->best_x + rows * group->count;
    return normalise(path);
}

static int descending(const void *a, const void *b) {
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left < right) - (left > right);
}

/* Read from text, so that each is the very number that a user would type. */
static int64_t list_round_numbers(double low, double high, int first, int last, double *values) {
    static const int digits[] = {1, 2, 5};
    int64_t count = 0;
    for (int exponent = first; exponent <= last; exponent++)
        for (int64_t k = 0; k < COUNT_OF(digits); k++) {
            char text[32];
            const char *end = NULL;
            snprintf(text, sizeof text, "%de%d", digits[k], exponent);
            double value = read_number(text, &end);
            if (value >= low * (1 - 1e-6) && value <= high * (1 + 1e-6))
                values[count++] = value;
        }
    return count;
}

bool path_list(struct path *path, double low, double high) {
    struct candidates given = path->request->candidates;
    if (path->count > 0) /* from a checkpoint */
        return true;
    if (given.count == 0 && !given.automatic)
        given = (struct candidates){.count = 1, .values = &path->group->lambda};
    low = fmin(fmax(low, 1e-300), 1e300);
    high = fmax(fmin(high, 1e300), 10 * low);
    int first = (int)floor(log10(low));
    int last = given.automatic ? (int)ceil(log10(high)) : first - 1;
    int64_t most = given.count + 3 * (int64_t)(last - first + 1);
    path->lambdas = NEW(&path->pool, most, double);
    path->errors = NEW(&path->pool, most * path->targets, double);
    if (!agree(path->ctx))
        return false;
    int64_t count = list_round_numbers(low, high, first, last, path->lambdas);
    for (int64_t k = 0; k < given.count; k++)
        path->lambdas[count++] = given.values[k];
    qsort(path->lambdas, (size_t)count, sizeof *path->lambdas, descending);
    for (int64_t k = 0; k < count; k++)
        if (k == 0 || path->lambdas[k] != path->lambdas[path->count - 1])
            path->lambdas[path->count++] = path->lambdas[k];
    for (int64_t k = 0; k < path->count * path->targets; k++)
        path->errors[k] = NAN;
    return true;
}

bool path_step(const struct path *path, double done) {
    return progress_step(path->ctx, path_phase(path), done / (double)path->count);
}

void path_leave_one_out(const struct path *path, const double *diagonal, const double *x,
                        double *residuals) {
#pragma omp parallel for if (path->rows * path->targets > THREADED_ENTRIES)
    for (int64_t t = 0; t < path->targets; t++)
        for (int64_t i = 0; i < path->rows; i++) {
            int64_t at = i + t * path->rows;
            if (!path->in_round || !path->in_round[i])
                residuals[at] = path->scale[i] > 0 ? x[at] / diagonal[i] : 0;
        }
}

/* Leaves each target's root mean square error in `sums`. */
static void measure(struct path *path, const double *all_residuals) {
#pragma omp parallel for if (path->rows * path->targets > THREADED_ENTRIES)
    for (int64_t t = 0; t < path->targets; t++) {
        const double *residuals = all_residuals + t * path->rows;
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < path->rows; i++)
            sum += residuals[i] * residuals[i];
        path->sums[t] = sum;
    }
    sum_across(path->ctx, path->sums, path->targets);
    double pooled = 0;
    for (int64_t t = 0; t < path->targets; t++) {
        path->sums[t] = path->norms[t] * sqrt(path->sums[t] / path->held_weight);
        pooled = hypot(pooled, path->sums[t]);
    }
    if (path->request->shared)
        for (int64_t t = 0; t < path->targets; t++)
            path->sums[t] = pooled / sqrt((double)path->targets);
    broadcast(path->ctx, path->sums, path->targets * (int64_t)sizeof *path->sums, 0);
}

/* Within the margin, the larger lambda wins, which is the earlier. */
static bool beats_best(const double *errors, int64_t index, int64_t best, double margin) {
    if (best < 0)
        return isfinite(errors[index]);
    if (index < best)
        return errors[index] <= errors[best] * margin;
    return errors[index] * margin < errors[best];
}

double path_rounding(double condition) {
    return 1e-12 + 4 * DBL_EPSILON * condition;
}

void path_judge(struct path *path, int64_t index, double tie, const double *x,
                const double *residuals) {
    double margin = 1 + tie;
    size_t bytes = (size_t)path->rows * sizeof *x;
    measure(path, residuals);
#pragma omp parallel for if (path->rows * path->targets > THREADED_ENTRIES)
    for (int64_t t = 0; t < path->targets; t++) {
        double *errors = path->errors + t * path->count;
        errors[index] = path->sums[t];
        if (!beats_best(errors, index, path->best[t], margin))
            continue;
        path->best[t] = index;
        memcpy(path->best_x + t * path->rows, x + t * path->rows, bytes);
        memcpy(path->best_residuals + t * path->rows, residuals + t * path->rows, bytes);
    }
}
