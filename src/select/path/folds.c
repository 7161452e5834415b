/* Held-out residuals of whole folds. A fold's block of G is itself a distributed matrix. */
#include "core/collective.h"
#include "linalg/cholesky.h"
#include "linalg/entries.h"
#include "select/path/path.h"

#include <string.h>

/* Gives each fold a batch, and each batch its size. `labels` are 1 + a row's fold, or 0. */
static void assign_batches(struct path *path, int64_t n, const double *labels, int64_t *batch_of) {
    for (int64_t row = 0; row < n; row++)
        if (labels[row] > 0)
            batch_of[(int64_t)labels[row] - 1]++;
    struct fold_batch *batch = path->batches;
    for (int64_t fold = 0; fold < path->request->folds->count; fold++) {
        int64_t size = batch_of[fold];
        if (size > 0 && batch->size > 0 && batch->size + size > FOLD_BATCH_ROWS)
            batch++;
        batch->size += size;
        batch_of[fold] = batch - path->batches;
        path->largest_batch = max64(path->largest_batch, batch->size);
    }
    path->batch_count = batch - path->batches + 1;
}

static void list_rows(struct path *path, int64_t n, const double *labels, const int64_t *batch_of,
                      int64_t *rows, int64_t *folds) {
    for (int64_t b = 0, first = 0; b < path->batch_count; b++) {
        struct fold_batch *batch = &path->batches[b];
        int64_t size = batch->size;
        *batch = (struct fold_batch){.rows = rows + first, .folds = folds + first};
        first += size;
    }
    for (int64_t row = 0; row < n; row++) {
        int64_t fold = (int64_t)labels[row] - 1;
        if (fold < 0)
            continue;
        struct fold_batch *batch = &path->batches[batch_of[fold]];
        batch->rows[batch->size] = row;
        batch->folds[batch->size++] = fold;
    }
}

bool path_batch_folds(struct path *path, const struct layout *layout) {
    const struct folds *folds = path->request->folds;
    struct pool *pool = &path->pool;
    int64_t n = layout->total;
    double *labels = NEW(pool, n, double);
    int64_t *batch_of = NEW(pool, folds->count, int64_t);
    int64_t *all_rows = NEW(pool, n, int64_t);
    int64_t *all_folds = NEW(pool, n, int64_t);
    path->batches = NEW(pool, folds->count, struct fold_batch);
    if (!agree(path->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        labels[layout->first + i] = path->scale[i] > 0 ? (double)folds->of_row[i] + 1 : 0;
    sum_across(path->ctx, labels, n);
    assign_batches(path, n, labels, batch_of);
    list_rows(path, n, labels, batch_of, all_rows, all_folds);
    bool ok = true;
    for (int64_t b = 0; ok && b < path->batch_count; b++) {
        struct fold_batch *batch = &path->batches[b];
        ok = layout_even(pool, batch->size, &batch->layout) &&
             route_create(pool, layout, batch->layout.count, batch->rows + batch->layout.first,
                          &batch->route);
    }
    return ok;
}

/* Zeroes what joins two folds of a batch. */
static double separate(const void *state, int64_t row, int64_t column, double value) {
    const struct fold_batch *batch = state;
    return batch->folds[row] == batch->folds[column] ? value : 0;
}

bool path_leave_folds_out(struct path *path, const struct tiling *tiling, block_filler *fill,
                          void *state, const double *x, bool *definite) {
    memset(path->residuals, 0, (size_t)(path->rows * path->targets) * sizeof *x);
    int64_t bad_row = -1;
    bool ok = true;
    for (int64_t b = 0; ok && bad_row < 0 && b < path->batch_count; b++) {
        const struct fold_batch *batch = &path->batches[b];
        struct pool pool = {.ctx = path->ctx};

        double *values = NEW(&pool, batch->layout.count * path->targets, double);
        struct matrix *block = matrix_create(&pool, tiling->grid, batch->size, batch->size,
                                             tiling->block, DOUBLE, STORE_FULL);
        ok = block && fill(state, b, block);
        if (ok && batch->size <= FOLD_BATCH_ROWS)
            matrix_map(block, STORE_LOWER, separate, batch);
        ok = ok && cholesky_factor(block, &bad_row) &&
             (bad_row >= 0 ||
              (route_fetch_columns(&batch->route, path->targets, x, values) &&
               cholesky_solve(block, "NT", &batch->layout, path->targets, values) &&
               route_add_back(&batch->route, path->targets, values, path->residuals)));
        pool_release(&pool);
    }
    *definite = bad_row < 0;
    return ok;
}
