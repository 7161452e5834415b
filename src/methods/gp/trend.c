/* Whether the rows can tell the constant and the trend's columns apart. */
#include "core/collective.h"
#include "methods/gp/fit.h"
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
    if (!agree(pool->ctx))
        return NULL;
    for (int64_t i = 0; i < rows; i++) {
        if (!(weights[i] > 0))
            continue;
        columns[i] = point_constant(&data->points, i);
        for (int64_t k = 1; k < q; k++)
            columns[i + k * rows] = data->trend[i + (k - 1) * rows];
    }
    if (!basis_find_independent(pool->ctx, rows, q, columns, independent))
        return NULL;
    return independent;
}

/* A column of the trend that those before it span, on the rows of a group. */
struct confounding {
    const struct target_group *group; /* NULL if there is none */
    int64_t column;
};

static bool examine_group(const struct dataset *data, const struct target_group *group,
                          struct confounding *found) {
    struct pool pool = {.ctx = data->pool.ctx};
    const bool *independent = find_independent(&pool, data, group->weights);
    bool ok = independent != NULL;
    for (int64_t k = 0; ok && k < data->trend_count; k++)
        if (!independent[1 + k]) {
            *found = (struct confounding){.group = group, .column = k};
            break;
        }
    pool_release(&pool);
    return ok;
}

/* The first. Patterns are numbered in the order of their first groups. */
static bool find_confounding(const struct observations *observations, struct confounding *found) {
    *found = (struct confounding){0};
    if (observations->rows->trend_count == 0)
        return true;
    int64_t patterns = 0;
    for (int64_t g = 0; g < observations->group_count; g++) {
        const struct target_group *group = &observations->groups[g];
        if (group->pattern < patterns)
            continue;
        patterns++;
        if (!examine_group(observations->rows, group, found))
            return false;
        if (found->group)
            break;
    }
    return true;
}

bool gp_check_mean(const struct gp_fit *f) {
    const struct schema *schema = &f->fit->model->schema;
    struct confounding found;
    if (!find_confounding(&f->observations, &found))
        return false;
    if (!found.group)
        return true;
    const char *rows = "in use";
    const char *target = "";
    if (f->observations.pattern_count > 1) {
        rows = "that have ";
        target = schema->target_names[found.group->targets[0]];
    }
    return fail(f->fit->ctx, MERCER_ERROR_NUMERICAL,
                "%s is confounded with the constant%s: they are linearly dependent on the rows "
                "%s%s; leave a column out of --trend",
                schema->trend_names[found.column],
                found.column > 0 ? " and the columns before it in --trend" : "", rows, target);
}

/* The restricted likelihood depends on the columns' span alone, up to a constant. */
static bool keep_independent_trend(struct pool *scratch, struct dataset *sample) {
    int64_t rows = sample->layout.count;
    double *seen = NEW(scratch, rows, double);
    if (!agree(scratch->ctx))
        return false;
    for (int64_t t = 0; t < sample->target_count; t++)
        for (int64_t i = 0; i < rows; i++)
            if (!isnan(sample->targets[i + t * rows]))
                seen[i] = 1;
    const bool *independent = find_independent(scratch, sample, seen);
    if (!independent)
        return false;
    int64_t kept = 0;
    for (int64_t k = 0; k < sample->trend_count; k++) {
        if (!independent[1 + k])
            continue;
        memmove(sample->trend + kept * rows, sample->trend + k * rows,
                (size_t)rows * sizeof(double));
        kept++;
    }
    sample->trend_count = kept;
    return true;
}

bool gp_observe_sample(struct pool *pool, struct dataset *sample, enum prior_mean mean,
                       struct observations *observations) {
    struct pool scratch = {.ctx = pool->ctx};
    bool has_trend = sample->trend_count > 0;
    bool ok = !has_trend || keep_independent_trend(&scratch, sample);
    pool_release(&scratch);
    if (!ok)
        return false;
    if (has_trend && sample->layout.total <= 1 + sample->trend_count)
        return fail(pool->ctx, MERCER_ERROR_NUMERICAL,
                    "--trend fits the %lld rows to tune on exactly, so they say nothing of the "
                    "kernel; say --optimize with a larger --tune-rows",
                    (long long)sample->layout.total);
    if (!observations_create(pool, sample, mean, observations))
        return false;
    /* Targets with one pattern have just the rows that the columns were kept for. */
    struct confounding found = {0};
    if (observations->pattern_count > 1 && !find_confounding(observations, &found))
        return false;
    if (!found.group)
        return true;
    return fail(pool->ctx, MERCER_ERROR_NUMERICAL,
                "in the sample of %lld rows to tune on, a target has too few values to tell the "
                "columns of --trend apart; say --separate, or --optimize without --tune-rows",
                (long long)sample->layout.total);
}
