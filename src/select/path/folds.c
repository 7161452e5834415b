/* Held-out residuals of whole folds. A large fold's block of G is a distributed matrix, and has a
 * round to itself. Small folds are dealt to the ranks in batches, which they work on side by side.
 */
#include "core/collective.h"
#include "core/route.h"
#include "linalg/factor/cholesky.h"
#include "select/path/path.h"

#include <string.h>

int64_t path_batch_rows(int ranks, int64_t n, struct fold_sizes sizes) {
    return sizes.small ? max64(sizes.small, min64(FOLD_BATCH_ROWS, ceil_div(n, ranks))) : 0;
}

/* Gives the small folds to one rank after another, and then each large one a round. Turns their
 * sizes into their places in `rows`. */
static void deal_folds(struct path *path, int64_t batch_rows, int64_t *sizes, const int64_t *rows,
                       const int64_t *folds) {
    struct fold_round *round = NULL;
    int rank = 0;
    int64_t place = 0;
    int64_t load = 0;
    for (int large = 0; large < 2; large++)
        for (int64_t fold = 0; fold < path->request->folds->count; fold++) {
            int64_t size = sizes[fold];
            if (size <= 0 || (size > FOLD_BATCH_ROWS) != large)
                continue;
            if (!large && load + size > batch_rows) {
                rank++;
                load = 0;
            }
            if (!round || large || rank == path->ctx->ranks) {
                round = &path->rounds[path->round_count++];
                *round = (struct fold_round){large, .rows = rows + place, .folds = folds + place};
                rank = 0;
            }
            round->size += size;
            round->own += !large && rank == path->ctx->rank ? size : 0;
            sizes[fold] = -1 - place;
            load += size;
            place += size;
        }
}

bool path_plan_rounds(struct path *path, const struct layout *layout) {
    const struct folds *folds = path->request->folds;
    struct pool scratch = {.ctx = path->ctx};
    int64_t n = layout->total;
    double *labels = NEW(&scratch, n, double); /* 1 + a row's fold, or 0 */
    int64_t *sizes = NEW(&scratch, folds->count, int64_t);
    int64_t *rows = NEW(&path->pool, n, int64_t);
    int64_t *of_row = NEW(&path->pool, n, int64_t);
    /* Any two batches in a row are more than one could hold. */
    path->rounds = NEW(&path->pool, 4 + 2 * n / FOLD_BATCH_ROWS, struct fold_round);
    path->in_round = NEW(&path->pool, layout->count, bool);
    bool ok = agree(path->ctx);
    if (ok) {
        for (int64_t i = 0; i < layout->count; i++)
            labels[layout->first + i] = path->scale[i] > 0 ? (double)folds->of_row[i] + 1 : 0;
        sum_across(path->ctx, labels, n);
        for (int64_t row = 0; row < n; row++)
            if (labels[row] > 0)
                sizes[(int64_t)labels[row] - 1]++;
        for (int64_t row = 0; row < n; row++)
            if (labels[row] > 0 && sizes[(int64_t)labels[row] - 1] == 1) {
                sizes[(int64_t)labels[row] - 1] = 0;
                labels[row] = 0;
            }
        for (int64_t i = 0; i < layout->count; i++)
            path->in_round[i] = labels[layout->first + i] > 0;
        for (int64_t fold = 0; fold < folds->count; fold++) {
            int64_t *most = sizes[fold] > FOLD_BATCH_ROWS ? &path->sizes.large : &path->sizes.small;
            *most = max64(*most, sizes[fold]);
        }
        deal_folds(path, path_batch_rows(path->ctx->ranks, n, path->sizes), sizes, rows, of_row);
    }
    for (int64_t row = 0; ok && row < n; row++)
        if (labels[row] > 0) {
            int64_t fold = (int64_t)labels[row] - 1;
            int64_t place = -1 - sizes[fold]--;
            rows[place] = row;
            of_row[place] = fold;
        }
    pool_release(&scratch);
    return ok;
}

struct round_work {
    struct pool pool;
    const struct fold_job *job;
    const struct fold_round *round;
    struct layout layout;
    struct matrix *shared; /* the block of a large fold, or else */
    double *own;           /* that of this rank's batch */
};

/* Factors the block for lambda number k of the job. */
static bool factor_block(const struct round_work *w, int64_t k, bool *definite) {
    const struct fold_job *job = w->job;
    int64_t bad_row = -1;
    if (w->shared) {
        bool ok =
            job->fill_shared(job->state, k, w->shared) && cholesky_factor(w->shared, &bad_row);
        *definite = bad_row < 0;
        return ok;
    }
    int64_t count = w->layout.count;
    const int64_t *folds = w->round->folds + w->layout.first;
    if (!job->fill_own(job->state, k, w->own))
        return false;
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = j; i < count; i++)
            w->own[i + j * count] = folds[i] == folds[j] ? w->own[i + j * count] : 0;
    *definite = count == 0 || dense_cholesky(count, w->own, count);
    return true;
}

static bool solve_block(const struct round_work *w, int64_t columns, double *values) {
    int64_t count = w->layout.count;
    if (w->shared)
        return cholesky_solve(w->shared, "NT", &w->layout, columns, values);
    if (count > 0)
        dense_cholesky_solve(count, columns, w->own, count, values, count);
    return true;
}

static bool open_round(struct round_work *w, const struct tiling *tiling) {
    const struct fold_round *round = w->round;
    if (round->shared)
        w->shared = matrix_create(&w->pool, tiling->grid, round->size, round->size, tiling->block,
                                  DOUBLE, STORE_FULL);
    w->own = NEW(&w->pool, round->own * round->own, double);
    return agree(w->pool.ctx) &&
           (round->shared ? layout_even(&w->pool, round->size, &w->layout)
                          : layout_from_count(&w->pool, round->own, &w->layout)) &&
           w->job->open(w->job->state, &w->pool, round, &w->layout);
}

static bool run_round(const struct path *path, struct linear_operator *kernel,
                      struct round_work *w) {
    const struct fold_job *job = w->job;
    if (!open_round(w, operator_tiling(kernel)))
        return false;
    int64_t size = w->layout.count * path->targets;
    int64_t columns = job->count * path->targets;
    double *values = NEW(&w->pool, job->count * size, double);
    struct route route;
    bool ok = route_create(&w->pool, operator_layout(kernel), w->layout.count,
                           w->round->rows + w->layout.first, &route) &&
              route_fetch_columns(&route, columns, job->x, values);
    bool definite = true;
    for (int64_t k = 0; ok && k < job->count; k++) {
        ok = factor_block(w, k, &definite) &&
             (!definite || solve_block(w, path->targets, values + k * size));
        job->indefinite[k] += !definite;
    }
    return ok && route_add_back(&route, columns, values, job->residuals) &&
           (!job->twice || ((!definite || solve_block(w, columns, values)) &&
                            route_add_back(&route, columns, values, job->twice)));
}

bool path_leave_folds_out(const struct path *path, struct linear_operator *kernel,
                          const struct fold_job *job) {
    size_t bytes = (size_t)(job->count * path->rows * path->targets) * sizeof(double);
    memset(job->residuals, 0, bytes);
    if (job->twice)
        memset(job->twice, 0, bytes);
    memset(job->indefinite, 0, (size_t)job->count * sizeof *job->indefinite);
    bool ok = true;
    for (int64_t r = 0; ok && r < path->round_count; r++) {
        struct round_work w = {{.ctx = path->ctx}, job, &path->rounds[r], .shared = NULL};
        double done = (double)(job->count * r) / (double)path->round_count;
        ok = (r == 0 || job->count == 1 || path_step(path, (double)job->first + done)) &&
             run_round(path, kernel, &w);
        pool_release(&w.pool);
    }
    if (ok)
        max_across(path->ctx, job->indefinite, job->count);
    return ok;
}
