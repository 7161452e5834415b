/* Held-out residuals of whole folds. A large fold's block of G is a distributed matrix, and has a
 * round to itself. Small folds are dealt to the ranks in batches, which they work on side by side.
 */
#include "core/collective.h"
#include "core/route.h"
#include "linalg/factor/cholesky.h"
#include "select/path/path.h"

#include <string.h>

int64_t path_batch_rows(int ranks, int64_t n, struct fold_sizes sizes) {
    if (sizes.small == 0)
        return 0;
    return max64(sizes.small, min64(FOLD_BATCH_ROWS, ceil_div(n, ranks)));
}

/* The rounds in the making. */
struct round_plan {
    int64_t fold_count;
    int64_t *sizes;        /* of each fold; 0 for one that needs no round */
    int64_t *starts;       /* of each fold, in the two lists */
    int64_t listed;        /* the rows that have their place there */
    int64_t *rows, *folds; /* those of all rounds, one after the other */
};

static struct fold_round *add_round(struct path *path, const struct round_plan *plan, bool shared) {
    struct fold_round *round = &path->rounds[path->round_count++];
    *round = (struct fold_round){
        .shared = shared, .rows = plan->rows + plan->listed, .folds = plan->folds + plan->listed};
    return round;
}

static void add_fold(struct round_plan *plan, int64_t fold, struct fold_round *round) {
    plan->starts[fold] = plan->listed;
    plan->listed += plan->sizes[fold];
    round->size += plan->sizes[fold];
}

/* Fills one rank's batch after another, and starts a new round after the last rank. */
static void deal_small_folds(struct path *path, struct round_plan *plan, int64_t batch_rows) {
    struct fold_round *round = NULL;
    int rank = 0;
    int64_t load = 0;
    for (int64_t fold = 0; fold < plan->fold_count; fold++) {
        int64_t size = plan->sizes[fold];
        if (size == 0 || size > FOLD_BATCH_ROWS)
            continue;
        if (load + size > batch_rows) {
            rank++;
            load = 0;
        }
        if (!round || rank == path->ctx->ranks) {
            round = add_round(path, plan, false);
            rank = 0;
        }
        add_fold(plan, fold, round);
        if (rank == path->ctx->rank)
            round->own += size;
        load += size;
    }
}

/* A fold of one row needs no round. */
static void measure_folds(struct path *path, struct round_plan *plan, int64_t n,
                          const double *labels) {
    for (int64_t row = 0; row < n; row++)
        if (labels[row] > 0)
            plan->sizes[(int64_t)labels[row] - 1]++;
    for (int64_t fold = 0; fold < plan->fold_count; fold++) {
        int64_t size = plan->sizes[fold];
        if (size == 1)
            plan->sizes[fold] = 0;
        else if (size > FOLD_BATCH_ROWS)
            path->sizes.large = max64(path->sizes.large, size);
        else
            path->sizes.small = max64(path->sizes.small, size);
    }
}

/* `labels` has room for all rows: 1 + a row's fold, or 0 where it is missing. */
static void plan_rounds(struct path *path, const struct layout *layout, struct round_plan *plan,
                        double *labels) {
    const int64_t *of_row = path->request->folds->of_row;
    int64_t n = layout->total;
    for (int64_t i = 0; i < layout->count; i++)
        if (path->scale[i] > 0)
            labels[layout->first + i] = (double)of_row[i] + 1;
    sum_across(path->ctx, labels, n);
    measure_folds(path, plan, n, labels);
    for (int64_t i = 0; i < layout->count; i++)
        path->in_round[i] = path->scale[i] > 0 && plan->sizes[of_row[i]] > 0;

    deal_small_folds(path, plan, path_batch_rows(path->ctx->ranks, n, path->sizes));
    for (int64_t fold = 0; fold < plan->fold_count; fold++)
        if (plan->sizes[fold] > FOLD_BATCH_ROWS)
            add_fold(plan, fold, add_round(path, plan, true));

    for (int64_t row = 0; row < n; row++) {
        int64_t fold = (int64_t)labels[row] - 1;
        if (fold < 0 || plan->sizes[fold] == 0)
            continue;
        int64_t place = plan->starts[fold]++;
        plan->rows[place] = row;
        plan->folds[place] = fold;
    }
}

bool path_plan_rounds(struct path *path, const struct layout *layout) {
    struct pool scratch = {.ctx = path->ctx};
    int64_t n = layout->total;
    int64_t fold_count = path->request->folds->count;
    double *labels = NEW(&scratch, n, double);
    struct round_plan plan = {.fold_count = fold_count,
                              .sizes = NEW(&scratch, fold_count, int64_t),
                              .starts = NEW(&scratch, fold_count, int64_t),
                              .rows = NEW(&path->pool, n, int64_t),
                              .folds = NEW(&path->pool, n, int64_t)};
    /* Any two batches in a row are more than one could hold. */
    path->rounds = NEW(&path->pool, 4 + 2 * n / FOLD_BATCH_ROWS, struct fold_round);
    path->in_round = NEW(&path->pool, layout->count, bool);
    bool ok = agree(path->ctx);
    if (ok)
        plan_rounds(path, layout, &plan, labels);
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
            if (folds[i] != folds[j])
                w->own[i + j * count] = 0;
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
    if (!agree(w->pool.ctx))
        return false;
    bool ok = false;
    if (round->shared)
        ok = layout_even(&w->pool, round->size, &w->layout);
    else
        ok = layout_from_count(&w->pool, round->own, &w->layout);
    return ok && w->job->open(w->job->state, &w->pool, round, &w->layout);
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
        ok = factor_block(w, k, &definite);
        if (!definite)
            job->indefinite[k]++;
        else if (ok)
            ok = solve_block(w, path->targets, values + k * size);
    }
    if (!ok || !route_add_back(&route, columns, values, job->residuals))
        return false;
    if (!job->twice)
        return true;
    if (definite && !solve_block(w, columns, values))
        return false;
    return route_add_back(&route, columns, values, job->twice);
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
        struct round_work w = {.pool = {.ctx = path->ctx}, .job = job, .round = &path->rounds[r]};
        double done = (double)(job->count * r) / (double)path->round_count;
        if (r > 0 && job->count > 1)
            ok = path_step(path, (double)job->first + done);
        ok = ok && run_round(path, kernel, &w);
        pool_release(&w.pool);
    }
    if (ok)
        max_across(path->ctx, job->indefinite, job->count);
    return ok;
}
