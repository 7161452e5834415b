#include "select/folds.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/random.h"

#include <stdio.h>

/* Turns this rank's count of each class into where its first row of that class stands, once all
 * rows are sorted by class. `totals` is workspace. */
static void place_classes(context *ctx, int64_t classes, const int64_t *counts, int64_t *totals,
                          int64_t *places) {
    count_traffic(ctx, ctx->comm, (double)classes * sizeof *counts);
    MPI_Allreduce(counts, totals, narrow(classes), MPI_INT64_T, MPI_SUM, ctx->comm);
    count_traffic(ctx, ctx->comm, (double)classes * sizeof *counts);
    MPI_Scan(counts, places, narrow(classes), MPI_INT64_T, MPI_SUM, ctx->comm);
    for (int64_t c = 0, before = 0; c < classes; before += totals[c++])
        places[c] += before - counts[c];
}

/* Shuffles the rows, sorts them by class, and deals them out in turn. */
static bool deal(struct pool *pool, const struct dataset *rows, int64_t class_count, int64_t count,
                 double *labels) {
    const struct layout *layout = &rows->layout;
    uint64_t stream = random_stream(pool->ctx->seed, "folds");
    int64_t classes = max64(class_count, 1);
    int64_t *shuffled = NEW(pool, layout->count, int64_t);
    double *values = NEW(pool, layout->count, double);
    int64_t *counts = NEW(pool, classes, int64_t);
    int64_t *totals = NEW(pool, classes, int64_t);
    int64_t *places = NEW(pool, classes, int64_t);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        shuffled[i] = shuffle_row(stream, layout->total, layout->first + i);
    struct route route;
    if (!route_create(pool, layout, layout->count, shuffled, &route) ||
        (class_count > 0 && !route_fetch_columns(&route, 1, rows->targets, values)))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        counts[(int64_t)values[i]]++;
    place_classes(pool->ctx, classes, counts, totals, places);
    for (int64_t i = 0; i < layout->count; i++)
        values[i] = (double)(places[(int64_t)values[i]]++ % count);
    return route_add_back(&route, 1, values, labels);
}

/* Numbers the labels that occur from 0, in their order. */
static bool number(struct pool *pool, struct pool *scratch, int64_t rows, const double *labels,
                   struct folds *folds) {
    int64_t range = 0;
    for (int64_t i = 0; i < rows; i++)
        range = max64(range, (int64_t)labels[i] + 1);
    range = (int64_t)largest_across(pool->ctx, (double)range);
    double *sizes = NEW(scratch, range, double);
    int64_t *numbers = NEW(scratch, range, int64_t);
    folds->of_row = NEW(pool, rows, int64_t);
    folds->sizes = NEW(pool, range, int64_t);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < rows; i++)
        sizes[(int64_t)labels[i]]++;
    sum_across(pool->ctx, sizes, range);
    for (int64_t label = 0; label < range; label++)
        if (sizes[label] > 0) {
            numbers[label] = folds->count;
            folds->sizes[folds->count++] = (int64_t)sizes[label];
        }
    for (int64_t i = 0; i < rows; i++)
        folds->of_row[i] = numbers[(int64_t)labels[i]];
    return true;
}

static bool from_column(struct pool *pool, struct pool *scratch, const struct selection *selection,
                        const struct dataset *rows, struct folds *folds) {
    return number(pool, scratch, rows->layout.count, rows->folds, folds) &&
           (folds->count > 1 ||
            fail(pool->ctx, MERCER_ERROR_INPUT,
                 "--fold-column %s has one value on all %lld rows to fit, so holding it out leaves "
                 "nothing; name a column with at least two groups, or use --folds N in its place",
                 selection->fold_column, (long long)rows->layout.total));
}

static bool from_shuffle(struct pool *pool, struct pool *scratch, const struct dataset *rows,
                         int64_t class_count, int64_t count, struct folds *folds) {
    if (count == 1)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "--folds 1 holds out every row and leaves nothing to fit; give at least 2");
    if (count > rows->layout.total)
        return fail(pool->ctx, MERCER_ERROR_USAGE,
                    "%lld folds need as many rows, but there %s only %lld to fit; give fewer "
                    "--folds, or more rows",
                    (long long)count, rows->layout.total == 1 ? "is" : "are",
                    (long long)rows->layout.total);
    double *labels = NEW(scratch, rows->layout.count, double);
    return agree(pool->ctx) && deal(scratch, rows, class_count, count, labels) &&
           number(pool, scratch, rows->layout.count, labels, folds);
}

bool folds_create(struct pool *pool, const struct selection *selection, const struct dataset *rows,
                  int64_t class_count, int64_t fallback, struct folds *folds) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t count = selection->folds ? selection->folds : fallback;
    *folds = (struct folds){0};
    bool ok = rows->folds
                  ? from_column(pool, &scratch, selection, rows, folds)
                  : count == 0 || from_shuffle(pool, &scratch, rows, class_count, count, folds);
    pool_release(&scratch);
    return ok;
}

static bool resume_folds(struct fold_rounds *rounds, struct saved_work *saved) {
    double done = 0;
    if (!saved_begin(rounds->rows->pool.ctx, rounds->key, "cross-validating", &rounds->rows->layout,
                     rounds->width, 1, saved))
        return false;
    if (saved_recall(saved, rounds->outputs, &done)) {
        char what[64];
        snprintf(what, sizeof what, "%.0f of %lld folds", done, (long long)rounds->count);
        stage_resumed(saved->stage, 0, what);
    }
    rounds->fold = (int64_t)done;
    return true;
}

bool cross_validate_saving(struct fold_rounds *rounds) {
    const struct dataset *rows = rounds->rows;
    struct pool pool = {.ctx = rows->pool.ctx};
    struct saved_work saved = {0};
    bool *held_out = NEW(&pool, rows->layout.count, bool);
    rounds->fold = 0;
    bool ok = agree(pool.ctx) && (!rounds->key || resume_folds(rounds, &saved));
    for (; ok && rounds->fold < rounds->count; rounds->fold++) {
        for (int64_t i = 0; i < rows->layout.count; i++)
            held_out[i] = rounds->folds->of_row[i] == rounds->fold;
        ok = (!rounds->what || progress_step(pool.ctx, rounds->what,
                                             (double)rounds->fold / (double)rounds->count)) &&
             rounds->predict(rounds->state, rows, held_out, rounds->outputs);
        if (ok)
            saved_offer(&saved, rounds->outputs, &(double){(double)rounds->fold + 1});
    }
    saved_end(&saved, ok);
    pool_release(&pool);
    return ok;
}

bool cross_validate(const char *what, const struct dataset *rows, const struct folds *folds,
                    int64_t count, fit_and_predict *predict, void *state, double *outputs) {
    return cross_validate_saving(
        &(struct fold_rounds){what, rows, folds, count, predict, state, outputs, .key = NULL});
}
