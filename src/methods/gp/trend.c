/* Whether the rows can tell the constant and the trend's columns apart. */
#include "core/collective.h"
#include "methods/gp/steps.h"
#include "operator/basis.h"

#include <math.h>
#include <string.h>

/* For the constant and then each column, on the rows of positive weight. NULL on failure. */
static const bool *find_independent(struct pool *pool, const struct dataset *data,
                                    const double *weights) {
    int64_t rows = data->layout.count;
    int64_t q = 1 + data->trend_count;
    double *columns = NEW(pool, rows * q, double);
    bool *independent = NEW(pool, q, bool);
    for (int64_t k = 0; columns && k < q; k++)
        for (int64_t i = 0; i < rows; i++)
            if (weights[i] > 0)
                columns[i + k * rows] = k == 0 ? 1 : data->trend[i + (k - 1) * rows];
    return agree(pool->ctx) && basis_find_independent(pool->ctx, rows, q, columns, independent)
               ? independent
               : NULL;
}

/* The first column that those before it span on the rows of some group; or -1. */
static bool find_confounded(context *ctx, const struct observations *observations, int64_t *column,
                            const struct target_group **group) {
    const struct dataset *data = observations->rows;
    bool ok = true;
    *column = -1;
    for (int64_t g = 0, next = 0;
         ok && *column < 0 && data->trend_count > 0 && g < observations->group_count; g++) {
        *group = &observations->groups[g];
        if ((*group)->pattern < next)
            continue;
        next = (*group)->pattern + 1;
        struct pool pool = {.ctx = ctx};
        const bool *independent = find_independent(&pool, data, (*group)->weights);
        ok = independent != NULL;
        for (int64_t k = 0; ok && *column < 0 && k < data->trend_count; k++)
            *column = independent[1 + k] ? -1 : k;
        pool_release(&pool);
    }
    return ok;
}

bool gp_check_mean(const struct gp_fit *f) {
    const struct schema *schema = &f->fit->model->schema;
    const struct target_group *group = NULL;
    int64_t column = -1;
    if (!find_confounded(f->fit->ctx, &f->observations, &column, &group))
        return false;
    bool gaps = f->observations.pattern_count > 1;
    return column < 0 ||
           fail(f->fit->ctx, MERCER_ERROR_NUMERICAL,
                "%s is confounded with the constant%s: they are linearly dependent on the rows "
                "%s%s; leave a column out of --trend",
                schema->trend_names[column],
                column > 0 ? " and the columns before it in --trend" : "",
                gaps ? "that have " : "in use",
                gaps ? schema->target_names[group->targets[0]] : "");
}

/* The restricted likelihood depends on the columns' span alone, up to a constant. */
static bool keep_independent_trend(context *ctx, struct dataset *sample) {
    struct pool pool = {.ctx = ctx};
    int64_t rows = sample->layout.count;
    double *seen = NEW(&pool, rows, double);
    for (int64_t t = 0; seen && t < sample->target_count; t++)
        for (int64_t i = 0; i < rows; i++)
            seen[i] += !isnan(sample->targets[i + t * rows]);
    const bool *independent = agree(ctx) ? find_independent(&pool, sample, seen) : NULL;
    int64_t kept = 0;
    for (int64_t k = 0; independent && k < sample->trend_count; k++)
        if (independent[1 + k])
            memmove(sample->trend + kept++ * rows, sample->trend + k * rows,
                    (size_t)rows * sizeof(double));
    sample->trend_count = kept;
    bool ok = independent != NULL;
    pool_release(&pool);
    return ok;
}

bool gp_observe_sample(struct pool *pool, struct dataset *sample, enum prior_mean mean,
                       struct observations *observations) {
    const struct target_group *group = NULL;
    int64_t column = -1;
    bool has_trend = sample->trend_count > 0;
    if (has_trend && !keep_independent_trend(pool->ctx, sample))
        return false;
    if (has_trend && sample->layout.total <= 1 + sample->trend_count)
        return fail(pool->ctx, MERCER_ERROR_NUMERICAL,
                    "--trend fits the %lld rows to tune on exactly, so they say nothing of the "
                    "kernel; say --optimize with a larger --tune-rows",
                    (long long)sample->layout.total);
    /* Targets with the same gaps have just the rows that the columns were kept for. */
    if (!observations_create(pool, sample, mean, observations) ||
        (observations->pattern_count > 1 &&
         !find_confounded(pool->ctx, observations, &column, &group)))
        return false;
    return column < 0 ||
           fail(pool->ctx, MERCER_ERROR_NUMERICAL,
                "in the sample of %lld rows to tune on, a target has too few values to tell the "
                "columns of --trend apart; say --separate, or --optimize without --tune-rows",
                (long long)sample->layout.total);
}
