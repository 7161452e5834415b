#include "solve/vecchia/held_out.h"

#include "core/collective.h"
#include "solve/vecchia/downdate.h"
#include "solve/vecchia/refit.h"

#include <math.h>
#include <string.h>

/* Gives the rows one more target, which is 1 wherever the others are present. */
static bool add_target_of_ones(struct pool *pool, const struct target_group *group,
                               struct kriging_rows *rows) {
    const double **residuals = NEW(pool, rows->targets + 1, const double *);
    double *ones = NEW(pool, rows->layout->count, double);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < rows->layout->count; i++)
        if (group->weights[i] > 0)
            ones[i] = point_constant(rows->points, i);
    for (int64_t t = 0; t < rows->targets; t++)
        residuals[t] = rows->residuals[t];
    residuals[rows->targets++] = ones;
    rows->residuals = residuals;
    return true;
}

/* Marks the rows that can be held out, and writes H R^-1. */
static bool describe_rows(const struct kriging_rows *rows, const struct held_out *job,
                          bool *possible, double *basis) {
    int64_t count = rows->layout->count;
    int64_t q = rows->q;
    struct process process;
    struct mean_columns mean = {.count = q, .points = rows->points, .trend = rows->trend};
    bool ok = process_describe(rows->kernel->pool.ctx, rows->noise, mean, &process) &&
              held_out_possible(&process, rows->layout, job, possible);
    if (ok)
        dense_multiply("NN", count, q, q, 1, process.system.basis, count, rows->mean_factor, q, 0,
                       basis, count);
    process_release(&process);
    return ok;
}

static bool hold_out(struct pool *pool, const struct kriging_rows *rows,
                     const struct vecchia_held_out *request, const struct held_out *job) {
    int64_t count = rows->layout->count;
    bool *possible = NEW(pool, count, bool);
    bool *wanted = NEW(pool, count, bool);
    double *basis = NEW(pool, count * rows->q, double);
    if (!agree(pool->ctx) || !describe_rows(rows, job, possible, basis))
        return false;
    for (int64_t i = 0; i < count; i++) {
        wanted[i] = possible[i] && request->wanted[i];
        job->variances[i] = NAN;
        for (int64_t t = 0; t < rows->targets; t++)
            job->errors[i + t * count] = NAN;
    }
    if (!hold_out_by_downdating(rows, basis, wanted, job))
        return false;
    pool_free(pool, basis);
    for (int64_t fold = 0; fold < request->fold_count; fold++)
        if (request->refitted[fold] && !hold_out_by_refitting(rows, request, fold, possible, job))
            return false;
    return true;
}

bool vecchia_hold_out(const struct kriging_rows *rows, const struct vecchia_held_out *request) {
    const struct target_group *group = &request->observations->groups[request->group];
    struct pool pool = {.ctx = rows->kernel->pool.ctx};
    int64_t count = rows->layout->count;
    struct kriging_rows all = *rows;
    bool ok = !request->averages_others || add_target_of_ones(&pool, group, &all);
    struct held_out job = {.fold_count = request->fold_count,
                           .fold_of = request->fold_of,
                           .columns = all.targets,
                           .errors = NEW(&pool, count * all.targets, double),
                           .variances = request->variances};
    ok = ok && hold_out(&pool, &all, request, &job);
    if (ok && request->averages_others)
        ok = held_out_average_others(pool.ctx, count, group, &job);
    for (int64_t k = 0; ok && k < group->count; k++)
        memcpy(request->errors + group->targets[k] * count, job.errors + k * count,
               (size_t)count * sizeof(double));
    pool_release(&pool);
    return ok;
}
