#include "solve/vecchia/downdate.h"

#include "core/collective.h"
#include "solve/vecchia/conditioning_sets.h"
#include "solve/vecchia/kriging_query.h"

#include <math.h>
#include <string.h>

/* Of the sums of the folds that are handled together. One fold's grow with the square of a factor's
 * levels, and may be more. */
enum { BATCH_BYTES = 1 << 20 };

struct downdating {
    struct pool pool;
    const struct kriging_rows *rows;
    const struct held_out *job;
    struct kriging kriging;
    int64_t q;
    const double *basis;      /* H R^-1, over all its rows */
    int64_t *labels, *firsts; /* over all its rows; the second are those of repeats_find() */

    /* The rows of this rank that are held out. */
    int64_t count, *chosen;
    struct points points;
};

/* For each row that is held out: u and e, a column each, and v. */
struct errors {
    double *columns, *variances;
};

/* A row's whole fold; or, `with_earlier`, only the row and those after it. */
static struct left_out left_out_for(const struct downdating *h, int64_t i, bool with_earlier) {
    const struct layout *layout = h->rows->layout;
    if (!with_earlier)
        return (struct left_out){.label = h->labels[i]};
    uint64_t order = conditioning_order(h->rows->seed);
    return (struct left_out){.label = h->labels[i],
                             .key = shuffle_position(order, layout->total, h->firsts[i]),
                             .row = layout->first + i,
                             .splits_point = h->firsts[i] != layout->first + i};
}

static bool find_errors(struct downdating *h, bool with_earlier, struct errors *errors) {
    const struct kriging_rows *rows = h->rows;
    struct left_out *left_out = NEW(&h->pool, h->count, struct left_out);
    if (!agree(h->pool.ctx))
        return false;
    for (int64_t i = 0; i < h->count; i++)
        left_out[i] = left_out_for(h, h->chosen[i], with_earlier);
    struct kriging_query query;
    if (!kriging_query_run(&h->pool, &h->kriging, &h->points, left_out, &query))
        return false;
    pool_free(&h->pool, left_out);
    *errors = (struct errors){.columns = query.predictions, .variances = query.variances};
    for (int64_t i = 0; i < h->count; i++)
        errors->variances[i] = fmax(errors->variances[i], 0) + rows->noise[h->chosen[i]];
    for (int64_t k = 0; k < h->kriging.columns; k++) {
        const double *own =
            k < h->q ? h->basis + k * rows->layout->count : rows->residuals[k - h->q];
        double *column = errors->columns + k * h->count;
        for (int64_t i = 0; i < h->count; i++)
            column[i] = own[h->chosen[i]] - column[i];
    }
    return true;
}

/* Where the mean is known, or a row is left out alone. Then M is I less one square, and inverting
 * it divides the error and its variance by 1 - u^T u / v. */
static bool hold_rows_out(struct downdating *h) {
    struct errors errors;
    if (!find_errors(h, false, &errors))
        return false;
    for (int64_t i = 0; i < h->count; i++) {
        int64_t row = h->chosen[i];
        double squares = 0;
        for (int64_t j = 0; j < h->q; j++)
            squares += pow(errors.columns[i + j * h->count], 2);
        if (!(errors.variances[i] > squares))
            continue;
        double rest = 1 - squares / errors.variances[i];
        h->job->variances[row] = errors.variances[i] / rest;
        for (int64_t t = 0; t < h->rows->targets; t++)
            h->job->errors[row + t * h->rows->layout->count] =
                errors.columns[i + (h->q + t) * h->count] / rest;
    }
    return true;
}

/* A fold's sums are q x columns: u times u, and then times e, each over v. */
static void add_row(const struct downdating *h, const struct errors *errors, int64_t i, double *u,
                    double *sums) {
    if (!(errors->variances[i] > 0))
        return;
    for (int64_t j = 0; j < h->q; j++)
        u[j] = errors->columns[i + j * h->count];
    for (int64_t k = 0; k < h->kriging.columns; k++) {
        double multiple = errors->columns[i + k * h->count] / errors->variances[i];
        for (int64_t j = 0; j < h->q; j++)
            sums[j + k * h->q] += multiple * u[j];
    }
}

/* Leaves L, where L L^T = M, and L^-1 times the other sums; or NaN. */
static void factor_sums(const struct downdating *h, double *sums) {
    int64_t q = h->q;
    for (int64_t k = 0; k < q * q; k++)
        sums[k] = -sums[k];
    for (int64_t k = 0; k < q; k++)
        sums[k * (q + 1)] += 1;
    if (dense_cholesky(q, sums, q))
        dense_solve_triangular('L', 'N', q, h->rows->targets, sums, q, sums + q * q, q);
    else
        for (int64_t k = 0; k < q * h->kriging.columns; k++)
            sums[k] = NAN;
}

static void write_row(const struct downdating *h, const struct errors *errors, int64_t i,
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
    if (!(variance > 0))
        return;
    h->job->variances[row] = variance;
    for (int64_t t = 0; t < h->rows->targets; t++) {
        double error = errors->columns[i + (q + t) * h->count];
        for (int64_t j = 0; j < q; j++)
            error += u[j] * factored[j + (q + t) * q];
        h->job->errors[row + t * h->rows->layout->count] = error;
    }
}

/* Links the rows that are held out into a list for each fold, which ends in -1. */
static void link_by_fold(const struct downdating *h, int64_t *heads, int64_t *next) {
    for (int64_t fold = 0; fold < h->job->fold_count; fold++)
        heads[fold] = -1;
    for (int64_t i = h->count - 1; i >= 0; i--) {
        int64_t fold = h->labels[h->chosen[i]];
        next[i] = heads[fold];
        heads[fold] = i;
    }
}

static bool hold_folds_out(struct downdating *h) {
    int64_t folds = h->job->fold_count;
    int64_t size = h->q * h->kriging.columns;
    int64_t batch = min64(folds, max64(1, BATCH_BYTES / (size * (int64_t)sizeof(double))));
    double *sums = NEW(&h->pool, batch * size, double);
    double *u = NEW(&h->pool, h->q, double);
    int64_t *heads = NEW(&h->pool, folds, int64_t);
    int64_t *next = NEW(&h->pool, h->count, int64_t);
    struct errors errors;
    struct errors sequential;
    if (!find_errors(h, false, &errors) || !find_errors(h, true, &sequential))
        return false;
    link_by_fold(h, heads, next);
    for (int64_t first = 0; first < folds; first += batch) {
        int64_t count = min64(batch, folds - first);
        memset(sums, 0, (size_t)(count * size) * sizeof *sums);
        for (int64_t k = 0; k < count; k++)
            for (int64_t i = heads[first + k]; i >= 0; i = next[i])
                add_row(h, &sequential, i, u, sums + k * size);
        sum_across(h->pool.ctx, sums, count * size);
        for (int64_t k = 0; k < count; k++) {
            if (heads[first + k] >= 0)
                factor_sums(h, sums + k * size);
            for (int64_t i = heads[first + k]; i >= 0; i = next[i])
                write_row(h, &errors, i, sums + k * size, u);
        }
    }
    return true;
}

static bool hold_out(struct downdating *h, const bool *wanted) {
    const struct kriging_rows *rows = h->rows;
    const struct held_out *job = h->job;
    int64_t all = rows->layout->count;
    h->labels = NEW(&h->pool, all, int64_t);
    h->firsts = NEW(&h->pool, all, int64_t);
    h->chosen = NEW(&h->pool, all, int64_t);
    if (!agree(h->pool.ctx))
        return false;
    for (int64_t i = 0; i < all; i++) {
        h->labels[i] = job->fold_count > 0 ? job->fold_of[i] : rows->layout->first + i;
        if (wanted[i])
            h->chosen[h->count++] = i;
    }
    points_pick(&h->pool, rows->points, h->count, h->chosen, &h->points);
    if (!agree(h->pool.ctx) || !kriging_create(rows, h->labels, h->firsts, &h->kriging))
        return false;
    if (h->q > 0 && job->fold_count > 0)
        return hold_folds_out(h);
    return hold_rows_out(h);
}

bool hold_out_by_downdating(const struct kriging_rows *rows, const double *basis,
                            const bool *wanted, const struct held_out *job) {
    struct downdating h = {.pool = {.ctx = rows->kernel->pool.ctx},
                           .rows = rows,
                           .job = job,
                           .q = rows->q,
                           .basis = basis};
    bool ok = hold_out(&h, wanted);
    kriging_release(&h.kriging);
    pool_release(&h.pool);
    return ok;
}
