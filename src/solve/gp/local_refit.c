#include "solve/gp/local_refit.h"

#include "core/collective.h"
#include "solve/gp/ordered.h"

#include <math.h>

struct fold_fit {
    struct pool pool;
    const struct local_refit *refit;
    const struct target_group *group;
    int64_t all, q;       /* this rank's rows, and the columns of H */
    int64_t count, *held; /* the fold's rows among them */

    /* Of the rows outside the fold. */
    double *noise;
    struct process process;
    struct ordered_mean mean;

    double *residuals; /* of all the rows, about that mean */
};

/* The fold's rows count as missing. */
static bool estimate_mean(struct fold_fit *f) {
    const struct local_rows *rows = f->refit->rows;
    struct target_group rest = *f->group;
    struct observations view = *f->refit->observations;
    view.groups = &rest;
    view.group_count = 1;
    rest.weights = NEW(&f->pool, f->all, double);
    rest.values = NEW(&f->pool, f->all * rest.count, double);
    f->mean = (struct ordered_mean){.likelihoods = NEW(&f->pool, rest.count, double),
                                    .coefficients = NEW(&f->pool, f->q * rest.count, double),
                                    .whitener = NEW(&f->pool, f->q * f->q, double)};
    if (!agree(f->pool.ctx))
        return false;
    for (int64_t i = 0; i < f->all; i++) {
        if (f->noise[i] < 0)
            continue;
        rest.weights[i] = f->group->weights[i];
        for (int64_t t = 0; t < rest.count; t++)
            rest.values[i + t * f->all] = f->group->values[i + t * f->all];
    }
    struct ordered ordered = {0};
    bool ok = ordered_prepare(&ordered, rows->kernel, &view, 0, rows->neighbors, 1) &&
              ordered_fit(&ordered, rows->kernel, f->refit->noise, &f->mean);
    ordered_release(&ordered);
    return ok;
}

/* A row of H times a column of q numbers. */
static double basis_times(const struct fold_fit *f, int64_t row, const double *column) {
    const double *trend = f->refit->observations->rows->trend;
    double sum = column[0];
    for (int64_t k = 1; k < f->q; k++)
        sum += (trend[row + (k - 1) * f->all] - f->process.centres[k - 1]) * column[k];
    return sum;
}

static void find_residuals(const struct fold_fit *f) {
    for (int64_t t = 0; t < f->group->count; t++)
        for (int64_t i = 0; i < f->all; i++)
            f->residuals[i + t * f->all] = f->group->values[i + t * f->all] -
                                           basis_times(f, i, f->mean.coefficients + t * f->q);
}

static void write_errors(const struct fold_fit *f, const struct local_job *kriged,
                         const struct held_out *job) {
    for (int64_t i = 0; i < f->count; i++) {
        int64_t row = f->held[i];
        const double *predictions = kriged->predictions + i;
        double variance = fmax(kriged->variances[i], 0) + f->refit->rows->noise[row];
        for (int64_t j = 0; j < f->q; j++) {
            double own = basis_times(f, row, f->mean.whitener + j * f->q);
            variance += pow(own - predictions[j * f->count], 2);
        }
        if (!(variance > 0))
            continue;
        job->variances[row] = variance;
        for (int64_t t = 0; t < f->group->count; t++)
            job->errors[row + t * f->all] =
                f->residuals[row + t * f->all] - predictions[(f->q + t) * f->count];
    }
}

static bool krige_fold(struct fold_fit *f, const struct held_out *job) {
    struct local_rows rest = *f->refit->rows;
    rest.noise = f->noise;
    rest.process = &f->process;
    rest.whitener = f->mean.whitener;
    rest.targets = f->group->count;
    rest.residuals = f->residuals;
    struct points points;
    points_pick(&f->pool, rest.points, f->count, f->held, &points);
    struct local_job kriged = {.points = &points,
                               .predictions =
                                   NEW(&f->pool, f->count * (f->q + rest.targets), double),
                               .variances = NEW(&f->pool, f->count, double),
                               .priors = NEW(&f->pool, f->count, double)};
    if (!agree(f->pool.ctx))
        return false;
    find_residuals(f);
    struct local local;
    bool ok = local_create(&rest, NULL, NULL, &local) && local_predict(&local, &kriged);
    if (ok)
        write_errors(f, &kriged, job);
    pool_release(&local.pool);
    return ok;
}

static bool refit_fold(const struct local_refit *refit, int64_t fold, const bool *possible,
                       const struct held_out *job) {
    const struct local_rows *rows = refit->rows;
    context *ctx = rows->kernel->pool.ctx;
    struct fold_fit f = {.pool = {.ctx = ctx},
                         .refit = refit,
                         .group = &refit->observations->groups[refit->group],
                         .all = rows->layout->count,
                         .q = rows->process->system.basis_count};
    f.held = NEW(&f.pool, f.all, int64_t);
    f.noise = NEW(&f.pool, f.all, double);
    f.residuals = NEW(&f.pool, f.all * f.group->count, double);
    bool ok = agree(ctx);
    for (int64_t i = 0; ok && i < f.all; i++) {
        f.noise[i] = job->fold_of[i] == fold ? NOISE_ABSENT : rows->noise[i];
        if (job->fold_of[i] == fold && possible[i])
            f.held[f.count++] = i;
    }
    if (ok && any_across(ctx, f.count > 0))
        ok = process_describe(ctx, f.all, f.noise, f.q, refit->observations->rows->trend,
                              &f.process) &&
             estimate_mean(&f) && krige_fold(&f, job);
    process_release(&f.process);
    pool_release(&f.pool);
    return ok;
}

bool local_refit_folds(const struct local_refit *refit, const bool *marked,
                       const struct held_out *job) {
    const struct local_rows *rows = refit->rows;
    struct pool pool = {.ctx = rows->kernel->pool.ctx};
    bool *possible = NEW(&pool, rows->layout->count, bool);
    bool ok = agree(pool.ctx) && held_out_possible(rows->process, rows->layout, job, possible);
    for (int64_t fold = 0; ok && fold < job->fold_count; fold++)
        ok = !marked[fold] || refit_fold(refit, fold, possible, job);
    pool_release(&pool);
    return ok;
}
