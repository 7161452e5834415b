#include "solve/gp/held_out.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/route.h"
#include "linalg/entries.h"
#include "linalg/factor/cholesky.h"
#include "linalg/factor/inverse.h"
#include "linalg/select.h"
#include "operator/basis.h"

#include <math.h>
#include <string.h>

/* Small folds share a block of up to BATCH_ROWS, to make its work worth a collective step. */
enum { SAMPLED_ROWS = 64, BATCH_ROWS = 256 };

/* The least share of a direction of the mean that the other rows must hold. */
static const double LEAST_SHARE = 1e-10;

/* With H = Q R, the rows outside F have full rank if I - Q_F^T Q_F is positive definite. */
static bool leaves_full_rank(const struct basis *basis, const int64_t *fold_of, int64_t fold,
                             double *rest) {
    int64_t q = basis->count;
    memset(rest, 0, (size_t)(q * q) * sizeof *rest);
    for (int64_t i = 0; i < basis->rows; i++) {
        if (fold_of[i] != fold)
            continue;
        for (int64_t k = 0; k < q; k++)
            for (int64_t j = k; j < q; j++)
                rest[j + k * q] -=
                    basis->vectors[i + j * basis->rows] * basis->vectors[i + k * basis->rows];
    }
    sum_across(basis->ctx, rest, q * q);
    for (int64_t k = 0; k < q; k++)
        rest[k * (q + 1)] += 1 - LEAST_SHARE;
    return !any_across(basis->ctx, !dense_cholesky(q, rest, q));
}

/* The leverages of a fold add up to the trace of Q_F^T Q_F, which bounds its eigenvalues. They add
 * up to q over all rows, so at most 2q folds need a closer look. */
static bool mark_estimable_folds(const struct basis *basis, const struct held_out *job,
                                 const double *leverages, bool *estimable) {
    struct pool pool = {.ctx = basis->ctx};
    double *rest = NEW(&pool, basis->count * basis->count, double);
    double *sums = NEW(&pool, job->fold_count, double);
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < basis->rows; i++)
        sums[job->fold_of[i]] += leverages[i];
    if (ok)
        sum_across(pool.ctx, sums, job->fold_count);
    for (int64_t fold = 0; ok && fold < job->fold_count; fold++)
        estimable[fold] = sums[fold] < 0.5 || leaves_full_rank(basis, job->fold_of, fold, rest);
    pool_release(&pool);
    return ok;
}

bool held_out_possible(const struct process *process, const struct layout *layout,
                       const struct held_out *job, bool *possible) {
    struct pool pool = {.ctx = process->pool.ctx};
    int64_t rows = layout->count;
    int64_t q = process->system.basis_count;
    double *leverages = NEW(&pool, rows, double);
    bool *estimable = NEW(&pool, job->fold_count, bool);
    struct basis basis;
    bool ok = basis_create(&pool, rows, q, process->system.basis, &basis);
    for (int64_t k = 0; ok && k < q; k++)
        for (int64_t i = 0; i < rows; i++)
            leverages[i] += pow(basis.vectors[i + k * rows], 2);
    if (ok && job->fold_count > 0)
        ok = mark_estimable_folds(&basis, job, leverages, estimable);
    for (int64_t i = 0; ok && i < rows; i++) {
        if (!(process->system.scale[i] > 0))
            possible[i] = false;
        else if (job->fold_count > 0)
            possible[i] = estimable[job->fold_of[i]];
        else
            possible[i] = 1 - leverages[i] > LEAST_SHARE;
    }
    pool_release(&pool);
    return ok;
}

static void mark_unpredicted(int64_t rows, const struct held_out *job, int64_t row) {
    job->variances[row] = NAN;
    for (int64_t t = 0; t < job->columns; t++)
        job->errors[row + t * rows] = NAN;
}

void held_out_from_precisions(int64_t rows, const bool *possible, const struct held_out *job) {
    for (int64_t i = 0; i < rows; i++) {
        double precision = job->variances[i];
        if (!possible[i] || !(precision > 0)) {
            mark_unpredicted(rows, job, i);
            continue;
        }
        job->variances[i] = 1 / precision;
        for (int64_t t = 0; t < job->columns; t++)
            job->errors[i + t * rows] = held_out_error(job->alpha[i + t * rows], precision);
    }
}

/* From the diagonal of A^-1 in the job's variances. */
static void leave_each_out(const struct process *process, const struct held_out *job,
                           const bool *possible) {
    int64_t rows = process->factor.layout->count;
    for (int64_t i = 0; i < rows; i++)
        job->variances[i] = process_precision(process, i, job->variances[i]);
    held_out_from_precisions(rows, possible, job);
}

/* The rows that get held out, fold by fold and ascending within each, on every rank. */
struct fold_order {
    int64_t *rows, *folds;
    int64_t *ends; /* of each fold */
};

static bool order_by_fold(struct pool *pool, const struct layout *layout,
                          const struct held_out *job, const bool *possible,
                          struct fold_order *order) {
    int64_t n = layout->total;
    double *labels = NEW(pool, n, double); /* each row's fold from 1, or 0 */
    *order = (struct fold_order){.rows = NEW(pool, n, int64_t),
                                 .folds = NEW(pool, n, int64_t),
                                 .ends = NEW(pool, job->fold_count + 1, int64_t)};
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        if (possible[i])
            labels[layout->first + i] = (double)job->fold_of[i] + 1;
    sum_across(pool->ctx, labels, n);
    for (int64_t row = 0; row < n; row++)
        if (labels[row] > 0)
            order->ends[(int64_t)labels[row]]++;
    for (int64_t fold = 0; fold < job->fold_count; fold++)
        order->ends[fold + 1] += order->ends[fold];
    for (int64_t row = 0; row < n; row++) { /* each fold's start moves up to its end */
        int64_t fold = (int64_t)labels[row] - 1;
        if (fold < 0)
            continue;
        order->folds[order->ends[fold]] = fold;
        order->rows[order->ends[fold]] = row;
        order->ends[fold]++;
    }
    return true;
}

static double keep_within_folds(const void *state, int64_t row, int64_t column, double value) {
    const int64_t *folds = state;
    return folds[row] == folds[column] ? value : 0;
}

/* Given the Cholesky factor of P_FF for a batch of rows, which this inverts. */
static bool solve_block(struct pool *pool, const struct matrix *block, const struct layout *layout,
                        const struct route *route, const struct held_out *job) {
    double *values = NEW(pool, layout->count * job->columns, double);
    double *squares = NEW(pool, layout->total, double);
    bool ok = agree(pool->ctx) && route_fetch_columns(route, job->columns, job->alpha, values) &&
              cholesky_solve(block, "NT", layout, job->columns, values) &&
              route_add_back(route, job->columns, values, job->errors) && inverse_of_factor(block);
    if (!ok)
        return false;
    matrix_column_squares(block, STORE_LOWER, squares);
    return route_add_back(route, 1, squares + layout->first, job->variances);
}

/* The factor's matrix holds P. A block that rounding has made indefinite leaves its rows zero. */
static bool leave_batch_out(const struct process *process, const struct grid *grid,
                            const struct held_out *job, int64_t size, const int64_t *rows,
                            const int64_t *folds) {
    const struct layout *all = process->factor.layout;
    struct pool pool = {.ctx = grid->ctx};
    struct layout layout = {0};
    struct route route;
    struct matrix *block = NULL;
    int64_t bad_row = -1;
    if (layout_even(&pool, size, &layout) &&
        route_create(&pool, all, layout.count, rows + layout.first, &route))
        block = matrix_create_full(&pool, grid, all->total, size, size);
    bool ok = block && matrix_select(process->factor.lower, rows, rows, block);
    if (ok) {
        matrix_map(block, STORE_LOWER, keep_within_folds, folds);
        ok = cholesky_factor(block, &bad_row);
    }
    if (ok && bad_row < 0)
        ok = solve_block(&pool, block, &layout, &route, job);
    pool_release(&pool);
    return ok;
}

static bool leave_folds_out(struct pool *pool, const struct process *process,
                            const struct grid *grid, const struct held_out *job,
                            const bool *possible) {
    const struct layout *layout = process->factor.layout;
    struct fold_order order;
    bool ok = order_by_fold(pool, layout, job, possible, &order) &&
              process_finish_precision(process, grid);
    memset(job->variances, 0, (size_t)layout->count * sizeof(double));
    memset(job->errors, 0, (size_t)(layout->count * job->columns) * sizeof(double));
    int64_t first = 0; /* of the batch */
    for (int64_t fold = 0; ok && fold < job->fold_count; fold++) {
        int64_t size = order.ends[fold] - first;
        bool has_room = fold + 1 < job->fold_count && order.ends[fold + 1] - first <= BATCH_ROWS;
        if (size == 0 || has_room)
            continue;
        ok = progress_step(pool->ctx, "holding out folds", (double)first / (double)layout->total) &&
             leave_batch_out(process, grid, job, size, order.rows + first, order.folds + first);
        first += size;
    }
    for (int64_t i = 0; ok && i < layout->count; i++)
        if (!(job->variances[i] > 0))
            mark_unpredicted(layout->count, job, i);
    return ok;
}

bool held_out_exactly(struct process *process, const struct grid *grid,
                      const struct held_out *job) {
    struct pool pool = {.ctx = grid->ctx};
    const struct layout *layout = process->factor.layout;
    bool *possible = NEW(&pool, layout->count, bool);
    bool ok = agree(pool.ctx) && held_out_possible(process, layout, job, possible) &&
              process->factor.type->inverse_diagonal(&process->factor, job->variances);
    if (ok && job->fold_count == 0)
        leave_each_out(process, job, possible);
    else if (ok)
        ok = leave_folds_out(&pool, process, grid, job, possible);
    pool_release(&pool);
    return ok;
}

/* The diagonal of A^-1 at row i is the squared norm of L^-1 e_i. */
bool held_out_sample(const struct process *process, const struct held_out *job) {
    const struct layout *layout = process->factor.layout;
    struct pool pool = {.ctx = process->pool.ctx};
    uint64_t stream = random_stream(pool.ctx->seed, "error bars");
    int64_t count = min64(SAMPLED_ROWS, layout->total);
    double *units = NEW(&pool, layout->count * count, double);
    bool *possible = NEW(&pool, layout->count, bool);
    bool ok = agree(pool.ctx) && held_out_possible(process, layout, job, possible);
    for (int64_t i = 0; ok && i < layout->count; i++) {
        int64_t place = shuffle_position(stream, layout->total, layout->first + i);
        possible[i] = possible[i] && place < count;
        if (possible[i])
            units[i + place * layout->count] = 1;
    }
    double norms[SAMPLED_ROWS];
    ok = ok && process->factor.type->solve(&process->factor, "N", count, units);
    if (ok) {
        column_norms(pool.ctx, layout->count, count, units, norms);
        for (int64_t i = 0; i < layout->count; i++) {
            int64_t place = shuffle_position(stream, layout->total, layout->first + i);
            job->variances[i] = possible[i] ? pow(norms[place], 2) : 0;
        }
        leave_each_out(process, job, possible);
    }
    pool_release(&pool);
    return ok;
}

/* Of weight times constant times value, for each fold and then for all. NULL `values` stand for the
 * constant. */
static void sum_by_fold(context *ctx, int64_t rows, const struct held_out *job,
                        const struct target_group *group, const double *values, double *sums) {
    memset(sums, 0, (size_t)(job->fold_count + 1) * sizeof *sums);
    for (int64_t i = 0; i < rows; i++) {
        double constant = point_constant(group->points, i);
        double value = values ? values[i] : constant;
        sums[job->fold_of[i]] += group->weights[i] * constant * value;
    }
    sum_across(ctx, sums, job->fold_count);
    for (int64_t fold = 0; fold < job->fold_count; fold++)
        sums[job->fold_count] += sums[fold];
}

/* Errors are linear in the target, so a prior mean that is higher by d takes d times those of the
 * constant from them. */
bool held_out_average_others(context *ctx, int64_t rows, const struct target_group *group,
                             const struct held_out *job) {
    struct pool pool = {.ctx = ctx};
    int64_t all = job->fold_count; /* the place of the sum over all folds */
    double *weights = NEW(&pool, all + 1, double);
    double *sums = NEW(&pool, all + 1, double);
    const double *of_constant = job->errors + group->count * rows;
    bool ok = agree(ctx);
    if (ok)
        sum_by_fold(ctx, rows, job, group, NULL, weights);
    for (int64_t t = 0; ok && t < group->count; t++) {
        sum_by_fold(ctx, rows, job, group, group->values + t * rows, sums);
        for (int64_t i = 0; i < rows; i++) {
            int64_t fold = job->fold_of[i];
            double weight = weights[all] - weights[fold];
            double average = weight > 0 ? (sums[all] - sums[fold]) / weight : NAN;
            job->errors[i + t * rows] -= average * of_constant[i];
        }
    }
    pool_release(&pool);
    return ok;
}

double held_out_bytes(struct placement place, int64_t n, int64_t largest_fold) {
    int64_t size = 0;
    if (largest_fold > 0)
        size = max64(largest_fold, min64(n, BATCH_ROWS));
    return matrix_full_bytes(place, n, size, size);
}
