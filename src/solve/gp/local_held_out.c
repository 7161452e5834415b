/* A row that is held out is kriged from the rows outside its fold. Where the mean is estimated, the
 * fold's own part of that estimate is taken out again. Kriged from those outside and from the
 * fold's earlier rows, the columns H R^-1 and the residuals err by u and e, with a variance v. The
 * rows outside then have the information M = I - sum u u^T / v, and move the mean's whitened
 * coefficients by -M^-1 sum u e / v. */
#include "solve/gp/local.h"

#include "core/collective.h"
#include "core/random.h"
#include "kernel/neighbors/conditioning.h"

#include <math.h>
#include <string.h>

struct holding {
    struct pool pool;
    const struct local_rows *rows;
    const struct held_out *job;
    struct local local;
    int64_t q, *labels;

    /* The rows of this rank that are held out. */
    int64_t count, *chosen;
    struct points points;
    double *basis; /* H R^-1, over all its rows */
};

/* For each row that is held out. */
struct errors {
    double *columns, *variances;
};

static bool find_errors(struct holding *h, bool with_earlier, struct errors *errors) {
    const struct local_rows *rows = h->rows;
    int64_t all = rows->layout->count;
    struct exclusion *exclusions = NEW(&h->pool, h->count, struct exclusion);
    *errors = (struct errors){NEW(&h->pool, h->count * h->local.columns, double),
                              NEW(&h->pool, h->count, double)};
    struct local_job job = {&h->points, exclusions, errors->columns, errors->variances,
                            NEW(&h->pool, h->count, double)};
    uint64_t order = conditioning_order(rows->seed);
    for (int64_t i = 0; exclusions && i < h->count; i++) {
        int64_t row = rows->layout->first + h->chosen[i];
        exclusions[i] = (struct exclusion){
            h->labels[h->chosen[i]],
            with_earlier ? shuffle_position(order, rows->layout->total, row) : 0};
    }
    if (!agree(h->pool.ctx) || !local_predict(&h->local, &job))
        return false;
    for (int64_t i = 0; i < h->count; i++) {
        int64_t row = h->chosen[i];
        errors->variances[i] = fmax(errors->variances[i], 0) + rows->noise[row];
        for (int64_t k = 0; k < h->local.columns; k++) {
            double own =
                k < h->q ? h->basis[row + k * all] : rows->residuals[row + (k - h->q) * all];
            errors->columns[i + k * h->count] = own - errors->columns[i + k * h->count];
        }
    }
    return true;
}

/* A fold's sums are q x columns: u times u, and then times e, each over v. */
static void add_row(const struct holding *h, const struct errors *errors, int64_t i, double *sums) {
    const double *u = errors->columns + i;
    for (int64_t k = 0; errors->variances[i] > 0 && k < h->local.columns; k++)
        for (int64_t j = 0; j < h->q; j++)
            sums[j + k * h->q] += u[j * h->count] * u[k * h->count] / errors->variances[i];
}

/* Leaves L, where L L^T = M, and L^-1 times the other sums; or NaN. */
static void factor_sums(const struct holding *h, double *sums) {
    int64_t q = h->q;
    for (int64_t k = 0; k < q * q; k++)
        sums[k] = (k % (q + 1) == 0) - sums[k];
    if (dense_cholesky(q, sums, q))
        dense_solve_triangular('L', 'N', q, h->rows->targets, sums, q, sums + q * q, q);
    else
        for (int64_t k = 0; k < q * h->local.columns; k++)
            sums[k] = NAN;
}

static void write_row(const struct holding *h, const struct errors *errors, int64_t i,
                      const double *factored, double *u) {
    int64_t q = h->q;
    int64_t row = h->chosen[i];
    double variance = errors->variances[i];
    for (int64_t j = 0; j < q; j++) {
        u[j] = errors->columns[i + j * h->count];
        for (int64_t k = 0; k < j; k++)
            u[j] -= factored[j + k * q] * u[k];
        u[j] /= factored[j * (q + 1)];
        variance += u[j] * u[j];
    }
    h->job->variances[row] = variance > 0 ? variance : NAN;
    for (int64_t t = 0; variance > 0 && t < h->rows->targets; t++) {
        double error = errors->columns[i + (q + t) * h->count];
        for (int64_t j = 0; j < q; j++)
            error += u[j] * factored[j + (q + t) * q];
        h->job->errors[row + t * h->rows->layout->count] = error;
    }
}

static bool hold_rows_out(struct holding *h) {
    int64_t folds = h->q > 0 ? h->job->fold_count : 0;
    int64_t size = h->q * h->local.columns;
    double *sums = NEW(&h->pool, max64(folds, 1) * size, double);
    double *u = NEW(&h->pool, h->q, double);
    struct errors errors;
    struct errors sequential;
    if (!find_errors(h, false, &errors) || (folds && !find_errors(h, true, &sequential)))
        return false;
    for (int64_t i = 0; folds && i < h->count; i++)
        add_row(h, &sequential, i, sums + h->labels[h->chosen[i]] * size);
    sum_across(h->pool.ctx, sums, folds * size);
    for (int64_t fold = 0; fold < folds; fold++)
        factor_sums(h, sums + fold * size);
    for (int64_t i = 0; i < h->count; i++) {
        if (!folds && h->q > 0) {
            memset(sums, 0, (size_t)size * sizeof *sums);
            add_row(h, &errors, i, sums);
            factor_sums(h, sums);
        }
        write_row(h, &errors, i, sums + (folds ? h->labels[h->chosen[i]] * size : 0), u);
    }
    return true;
}

bool local_hold_out(const struct local_rows *rows, const bool *wanted, const struct held_out *job) {
    context *ctx = rows->kernel->pool.ctx;
    int64_t all = rows->layout->count;
    int64_t q = rows->process->system.basis_count;
    struct holding h = {{.ctx = ctx}, rows, job, .q = q};
    bool *possible = NEW(&h.pool, all, bool);
    h.labels = NEW(&h.pool, all, int64_t);
    h.chosen = NEW(&h.pool, all, int64_t);
    h.basis = NEW(&h.pool, all * q, double);
    bool ok = agree(ctx) && held_out_possible(rows->process, rows->layout, job, possible);
    for (int64_t i = 0; ok && i < all; i++) {
        h.labels[i] = job->fold_count ? job->fold_of[i] : rows->layout->first + i;
        if (possible[i] && (!wanted || wanted[i]))
            h.chosen[h.count++] = i;
        job->variances[i] = NAN;
        for (int64_t t = 0; t < rows->targets; t++)
            job->errors[i + t * all] = NAN;
    }
    if (ok) {
        dense_multiply("NN", all, q, q, 1, rows->process->system.basis, all, rows->whitener, q, 0,
                       h.basis, all);
        points_pick(&h.pool, rows->points, h.count, h.chosen, &h.points);
    }
    ok = ok && agree(ctx) && local_create(rows, h.labels, &h.local) && hold_rows_out(&h);
    pool_release(&h.local.pool);
    pool_release(&h.pool);
    return ok;
}
