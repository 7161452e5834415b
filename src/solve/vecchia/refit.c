#include "solve/vecchia/refit.h"

#include "core/collective.h"
#include "solve/vecchia/kriging_query.h"
#include "solve/vecchia/likelihood.h"

#include <math.h>

struct fold_fit {
    struct pool pool;
    const struct kriging_rows *rows;
    const struct vecchia_held_out *request;
    const struct dataset *data;
    const struct target_group *group;
    int64_t all, q;       /* this rank's rows, and the columns of H */
    int64_t count, *held; /* the fold's rows among them */

    /* Of the rows outside the fold. */
    double *noise;
    struct vecchia_mean mean;

    double *residuals; /* of all the rows, about that mean */
};

static void find_residuals(const struct fold_fit *f, const double *centres) {
    for (int64_t t = 0; t < f->group->count; t++) {
        const double *b = f->mean.coefficients + t * f->q;
        for (int64_t i = 0; i < f->all; i++) {
            double constant = point_constant(&f->data->points, i);
            double mean = constant * b[0];
            for (int64_t k = 1; k < f->q; k++)
                mean += (f->data->trend[i + (k - 1) * f->all] - constant * centres[k - 1]) * b[k];
            f->residuals[i + t * f->all] = f->group->values[i + t * f->all] - mean;
        }
    }
}

/* The fold's rows count as missing. */
static bool estimate_mean(struct fold_fit *f) {
    const struct kriging_rows *rows = f->rows;
    struct target_group rest = *f->group;
    struct observations view = *f->request->observations;
    view.groups = &rest;
    view.group_count = 1;
    rest.weights = NEW(&f->pool, f->all, double);
    rest.values = NEW(&f->pool, f->all * rest.count, double);
    f->mean = (struct vecchia_mean){.likelihoods = NEW(&f->pool, rest.count, double),
                                    .coefficients = NEW(&f->pool, f->q * rest.count, double),
                                    .mean_factor = NEW(&f->pool, f->q * f->q, double)};
    if (!agree(f->pool.ctx))
        return false;
    for (int64_t i = 0; i < f->all; i++) {
        if (f->noise[i] < 0)
            continue;
        rest.weights[i] = f->group->weights[i];
        for (int64_t t = 0; t < rest.count; t++)
            rest.values[i + t * f->all] = f->group->values[i + t * f->all];
    }
    struct vecchia_group prepared = {0};
    bool ok = vecchia_group_prepare(&prepared, rows->kernel, &view, 0, rows->neighbors, 1) &&
              vecchia_estimate_mean(&prepared, rows->kernel, f->request->noise, &f->mean);
    if (ok)
        find_residuals(f, prepared.process.centres);
    vecchia_group_release(&prepared);
    return ok;
}

static void write_errors(const struct fold_fit *f, const struct kriging *kriging,
                         const struct kriging_query *query, const struct held_out *job) {
    for (int64_t i = 0; i < f->count; i++) {
        int64_t row = f->held[i];
        double given_mean = fmax(query->variances[i], 0) + f->rows->noise[row];
        double variance = mean_add_variance(kriging->mean, f->data, row, query->predictions + i,
                                            f->count, given_mean);
        if (!(variance > 0))
            continue;
        job->variances[row] = variance;
        for (int64_t t = 0; t < f->group->count; t++)
            job->errors[row + t * f->all] =
                f->residuals[row + t * f->all] - query->predictions[i + (f->q + t) * f->count];
    }
}

static bool krige_fold(struct fold_fit *f, const struct held_out *job) {
    const double **residuals = NEW(&f->pool, f->group->count, const double *);
    struct points points;
    points_pick(&f->pool, f->rows->points, f->count, f->held, &points);
    if (!agree(f->pool.ctx))
        return false;
    for (int64_t t = 0; t < f->group->count; t++)
        residuals[t] = f->residuals + t * f->all;
    struct kriging_rows rest = *f->rows;
    rest.noise = f->noise;
    rest.mean_factor = f->mean.mean_factor;
    rest.targets = f->group->count;
    rest.residuals = residuals;
    struct kriging kriging;
    struct kriging_query query;
    bool ok = kriging_create(&rest, NULL, NULL, &kriging) &&
              kriging_query_run(&f->pool, &kriging, &points, NULL, &query);
    if (ok)
        write_errors(f, &kriging, &query, job);
    kriging_release(&kriging);
    return ok;
}

bool hold_out_by_refitting(const struct kriging_rows *rows, const struct vecchia_held_out *request,
                           int64_t fold, const bool *possible, const struct held_out *job) {
    context *ctx = rows->kernel->pool.ctx;
    struct fold_fit f = {.pool = {.ctx = ctx},
                         .rows = rows,
                         .request = request,
                         .data = request->observations->rows,
                         .group = &request->observations->groups[request->group],
                         .all = rows->layout->count,
                         .q = rows->q};
    f.held = NEW(&f.pool, f.all, int64_t);
    f.noise = NEW(&f.pool, f.all, double);
    f.residuals = NEW(&f.pool, f.all * f.group->count, double);
    bool ok = agree(ctx);
    for (int64_t i = 0; ok && i < f.all; i++) {
        bool in_fold = job->fold_of[i] == fold;
        f.noise[i] = in_fold ? NOISE_ABSENT : rows->noise[i];
        if (in_fold && possible[i])
            f.held[f.count++] = i;
    }
    if (ok && any_across(ctx, f.count > 0))
        ok = estimate_mean(&f) && krige_fold(&f, job);
    pool_release(&f.pool);
    return ok;
}
