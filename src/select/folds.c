#include "select/folds.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/random.h"
#include "data/copies.h"

#include <stdio.h>

/* With fewer distinct rows than this, each has a large part of all that can be learnt, and its
 * copies are how the data come. Folds that nobody asked for then take single rows. */
enum { FEWEST_GROUPS = 20 };

/* What is dealt into folds: single rows, and groups of identical ones. */
struct units {
    int64_t *leaders;     /* per row: the first global row of its unit */
    struct layout layout; /* of the rows that lead */
};

/* Turns this rank's count of each class into where its first row of that class stands, once all
 * rows are sorted by class. `totals` is workspace. */
static void place_classes(context *ctx, int64_t classes, const int64_t *counts, int64_t *totals,
                          int64_t *places) {
    count_traffic(ctx, ctx->comm, (double)classes * sizeof *counts);
    MPI_Allreduce(counts, totals, narrow(classes), MPI_INT64_T, MPI_SUM, ctx->comm);
    count_traffic(ctx, ctx->comm, (double)classes * sizeof *counts);
    MPI_Scan(counts, places, narrow(classes), MPI_INT64_T, MPI_SUM, ctx->comm);
    int64_t before = 0;
    for (int64_t c = 0; c < classes; c++) {
        places[c] += before - counts[c];
        before += totals[c];
    }
}

/* Shuffles the units, sorts them by class, and deals them out in turn. */
static bool deal(struct pool *pool, const struct layout *layout, const double *unit_classes,
                 int64_t class_count, int64_t count, double *labels) {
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
    if (!route_create(pool, layout, layout->count, shuffled, &route))
        return false;
    if (class_count > 0 && !route_fetch_columns(&route, 1, unit_classes, values))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        counts[(int64_t)values[i]]++;
    place_classes(pool->ctx, classes, counts, totals, places);
    for (int64_t i = 0; i < layout->count; i++) {
        int64_t unit_class = (int64_t)values[i];
        values[i] = (double)(places[unit_class] % count);
        places[unit_class]++;
    }
    return route_add_back(&route, 1, values, labels);
}

/* Numbers the labels that occur from 0, in their order. */
static bool number_folds(struct pool *pool, struct pool *scratch, int64_t rows,
                         const double *labels, struct folds *folds) {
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
    if (!number_folds(pool, scratch, rows->layout.count, rows->folds, folds))
        return false;
    return folds->count > 1 ||
           fail(pool->ctx, MERCER_ERROR_INPUT,
                "--fold-column %s has one value on all %lld rows to fit, so holding it out leaves "
                "nothing; name a column with at least two groups, or use --folds N in its place",
                selection->fold_column, (long long)rows->layout.total);
}

static bool find_units(struct pool *pool, const struct dataset *rows, int64_t fewest,
                       struct units *units) {
    const struct layout *layout = &rows->layout;
    units->leaders = NEW(pool, layout->count, int64_t);
    if (!agree(pool->ctx) || !copies_find_leaders(rows, NULL, units->leaders))
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < layout->count; i++)
        count += units->leaders[i] == layout->first + i;
    if (count_across(pool->ctx, count) >= fewest)
        return layout_from_count(pool, count, &units->layout);
    for (int64_t i = 0; i < layout->count; i++)
        units->leaders[i] = layout->first + i;
    units->layout = *layout;
    return true;
}

/* Gives each row its unit's fold among `count`; or, for 0, its unit's number. */
static bool label_rows(struct pool *pool, const struct dataset *rows, const struct units *units,
                       int64_t class_count, int64_t count, double *labels) {
    const struct layout *layout = &rows->layout;
    int64_t *leading = NEW(pool, units->layout.count, int64_t);
    double *unit_classes = NEW(pool, units->layout.count, double);
    double *unit_labels = NEW(pool, units->layout.count, double);
    double *leader_labels = NEW(pool, layout->count, double);
    if (!agree(pool->ctx))
        return false;
    int64_t found = 0;
    for (int64_t i = 0; i < layout->count; i++)
        if (units->leaders[i] == layout->first + i)
            leading[found++] = i;
    for (int64_t u = 0; u < found; u++) {
        if (class_count > 0)
            unit_classes[u] = rows->targets[leading[u]];
        if (count == 0)
            unit_labels[u] = (double)(units->layout.first + u);
    }
    if (count > 0 && !deal(pool, &units->layout, unit_classes, class_count, count, unit_labels))
        return false;
    for (int64_t u = 0; u < found; u++)
        leader_labels[leading[u]] = unit_labels[u];
    struct route route;
    return route_create(pool, layout, layout->count, units->leaders, &route) &&
           route_fetch_columns(&route, 1, leader_labels, labels);
}

static bool check_count(context *ctx, int64_t count, int64_t units, int64_t rows) {
    if (count == 1)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--folds 1 holds out every row and leaves nothing to fit; give at least 2");
    if (count > rows)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%lld folds need as many rows, but there %s only %lld to fit; give fewer "
                    "--folds, or more rows",
                    (long long)count, rows == 1 ? "is" : "are", (long long)rows);
    if (count > units)
        return fail(
            ctx, MERCER_ERROR_USAGE,
            "%lld folds need as many distinct rows, but the %lld to fit are copies of %lld; "
            "give fewer --folds, or --split rows if each is an observation of its own",
            (long long)count, (long long)rows, (long long)units);
    return true;
}

static bool from_shuffle(struct pool *pool, struct pool *scratch, const struct selection *selection,
                         const struct dataset *rows, int64_t class_count, int64_t fallback,
                         struct folds *folds) {
    int64_t total = rows->layout.total;
    bool exactly = selection->folds > 0 && !rows->is_sample;
    int64_t fewest = FEWEST_GROUPS;
    if (exactly)
        fewest = 1;
    else if (selection->folds > 0 || selection->writes)
        fewest = 2;
    struct units units;
    if (!find_units(scratch, rows, fewest, &units))
        return false;
    int64_t count = selection->folds ? selection->folds : fallback;
    if (!exactly)
        count = min64(count, max64(units.layout.total, 2));
    folds->joins_copies = units.layout.total < total;
    folds->one_each = count == 0;
    if (folds->one_each && !folds->joins_copies)
        return true;
    double *labels = NEW(scratch, rows->layout.count, double);
    return agree(pool->ctx) && check_count(pool->ctx, count, units.layout.total, total) &&
           label_rows(scratch, rows, &units, class_count, count, labels) &&
           number_folds(pool, scratch, rows->layout.count, labels, folds);
}

bool folds_create(struct pool *pool, const struct selection *selection, const struct dataset *rows,
                  int64_t class_count, int64_t fallback, struct folds *folds) {
    struct pool scratch = {.ctx = pool->ctx};
    *folds = (struct folds){0};
    bool ok = false;
    if (rows->folds)
        ok = from_column(pool, &scratch, selection, rows, folds);
    else
        ok = from_shuffle(pool, &scratch, selection, rows, class_count, fallback, folds);
    pool_release(&scratch);
    return ok;
}

static bool resume_folds(struct fold_rounds *rounds, struct saved_work *saved) {
    double done = 0;
    struct stage_key key = *rounds->key;
    if (rounds->folds->joins_copies) /* other folds than those of --split rows */
        key.kind = "folds of groups";
    if (!saved_begin(rounds->rows->pool.ctx, &key, "cross-validating", &rounds->rows->layout,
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

static bool predict_fold(const struct fold_rounds *rounds, bool *held_out,
                         struct saved_work *saved) {
    const struct dataset *rows = rounds->rows;
    for (int64_t i = 0; i < rows->layout.count; i++)
        held_out[i] = rounds->folds->of_row[i] == rounds->fold;
    double share = (double)rounds->fold / (double)rounds->count;
    if (rounds->what && !progress_step(rows->pool.ctx, rounds->what, share))
        return false;
    if (!rounds->predict(rounds->state, rows, held_out, rounds->outputs))
        return false;
    double done = (double)rounds->fold + 1;
    saved_offer(saved, rounds->outputs, &done);
    return true;
}

bool cross_validate(struct fold_rounds *rounds) {
    struct pool pool = {.ctx = rounds->rows->pool.ctx};
    struct saved_work saved = {0};
    bool *held_out = NEW(&pool, rounds->rows->layout.count, bool);
    rounds->fold = 0;
    bool ok = agree(pool.ctx);
    if (ok && rounds->key)
        ok = resume_folds(rounds, &saved);
    for (; ok && rounds->fold < rounds->count; rounds->fold++)
        ok = predict_fold(rounds, held_out, &saved);
    saved_end(&saved, ok);
    pool_release(&pool);
    return ok;
}
