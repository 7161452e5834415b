/* A round of pairs of classes: brings a rank their rows, solves them, and sends back the result. */
#include "core/collective.h"
#include "methods/svm/pairs.h"

#include <math.h>
#include <omp.h>
#include <string.h>

struct round {
    struct pool pool;
    int64_t count;
    int64_t *rows;
    struct points points;
    double *targets, *lower, *upper, *values;
    double *guess;
    double *folds, *weights; /* for calibrating; the weights may be NULL */
};

/* The place of a row's coefficient in a pair, among all coefficients. */
static int64_t entry_of(const struct pairs *pairs, const struct round *round, struct piece piece,
                        int64_t i) {
    return round->rows[i] * pairs->machine->width + (round->targets[i] < 0 ? piece.b - 1 : piece.a);
}

static bool fetch_guess(const struct pairs *pairs, struct round *round) {
    int64_t *entries = NEW(&round->pool, round->count, int64_t);
    round->guess = NEW(&round->pool, round->count, double);
    if (!agree(pairs->ctx))
        return false;
    for (int64_t p = 0; p < pairs->piece_count; p++) {
        struct piece piece = pairs->pieces[p];
        for (int64_t i = piece.start; i < piece.start + piece.count; i++)
            entries[i] = entry_of(pairs, round, piece, i);
    }
    struct route route;
    return route_create(&round->pool, &pairs->entries, round->count, entries, &route) &&
           route_fetch_columns(&route, 1, pairs->guess_by_row, round->guess);
}

/* Lists each piece's rows, with their signs as the targets. */
static bool find_rows(const struct pairs *pairs, struct round *round) {
    for (int64_t p = 0; p < pairs->piece_count; p++) {
        struct piece piece = pairs->pieces[p];
        for (int64_t i = 0; i < piece.count; i++) {
            int64_t beyond = piece.skipped + i - class_size(pairs, piece.a);
            round->rows[piece.start + i] =
                pairs->starts[beyond < 0 ? piece.a + 1 : piece.b] + beyond;
            round->targets[piece.start + i] = beyond < 0 ? -1 : 1;
        }
    }
    struct pool pool = {.ctx = pairs->ctx};
    struct route route;
    bool ok = route_create(&pool, &pairs->sorted, round->count, round->rows, &route) &&
              route_fetch_columns(&route, 1, pairs->members, round->values);
    for (int64_t i = 0; ok && i < round->count; i++)
        round->rows[i] = (int64_t)round->values[i];
    pool_release(&pool);
    return ok;
}

static bool fetch(struct pairs *pairs, struct round *round) {
    const struct dataset *rows = pairs->task->rows;
    struct pool *pool = &round->pool;
    for (int64_t p = 0; p < pairs->piece_count; p++) {
        pairs->pieces[p].start = round->count;
        round->count += pairs->pieces[p].count;
    }
    round->rows = NEW(pool, round->count, int64_t);
    double **arrays[] = {&round->targets, &round->lower, &round->upper, &round->values, NULL};
    pool_allocate_each(pool, round->count, arrays);
    round->folds = pairs->folds ? NEW(pool, round->count, double) : NULL;
    round->weights = pairs->folds && rows->weights ? NEW(pool, round->count, double) : NULL;
    if (!agree(pairs->ctx) || !find_rows(pairs, round))
        return false;
    struct route route;
    if (!route_create(pool, &rows->layout, round->count, round->rows, &route) ||
        !points_fetch(pool, &route, &rows->points, &round->points) ||
        !route_fetch_columns(&route, 1, pairs->costs, round->values) ||
        (round->folds && !route_fetch_columns(&route, 1, pairs->folds, round->folds)) ||
        (round->weights && !route_fetch_columns(&route, 1, rows->weights, round->weights)))
        return false;
    for (int64_t i = 0; i < round->count; i++) {
        round->lower[i] = round->values[i] * fmin(round->targets[i], 0);
        round->upper[i] = round->values[i] * fmax(round->targets[i], 0);
    }
    return !pairs->guess_by_row || fetch_guess(pairs, round);
}

static void solve_piece(const struct pairs *pairs, const struct round *round, struct piece piece,
                        const struct layout *layout, double cache_bytes, context *own) {
    const struct svm_task *task = pairs->task;
    struct points points = points_slice(&round->points, piece.start, piece.count);
    struct qp_problem problem = {.kernel = task->kernel,
                                 .layout = layout,
                                 .points = &points,
                                 .targets = round->targets + piece.start,
                                 .lower = round->lower + piece.start,
                                 .upper = round->upper + piece.start,
                                 .start = round->guess ? round->guess + piece.start : NULL,
                                 .rescales = round->guess != NULL};
    struct qp_settings settings = task->settings;
    struct qp_solution solution = {.coefficients = round->values + piece.start};
    settings.cache_bytes = cache_bytes;
    struct calibration_rows rows = {round->folds ? round->folds + piece.start : NULL,
                                    round->weights ? round->weights + piece.start : NULL};
    struct sigmoid sigmoid = {0};
    if (svm_solve(own, &problem, &settings, rows, &solution, &sigmoid) && own->rank == 0)
        pairs->outcomes[pair_number(task->class_count, piece.a, piece.b)] =
            (struct pair_outcome){1, solution.figures, sigmoid};
}

/* Takes over the error of `own`, which may be the same context, and names the pair in it. */
static void blame(const struct pairs *pairs, struct piece piece, context *own) {
    char cause[MESSAGE_SIZE];
    mercer_status status = own->status;
    memcpy(cause, own->message, sizeof cause);
    clear_error(own);
    if (status != MERCER_OK)
        fail(pairs->ctx, status, "classes %s and %s: %s", pairs->task->class_labels[piece.a],
             pairs->task->class_labels[piece.b], cause);
}

static bool solve_dealt(const struct pairs *pairs, struct round *round) {
    context *ctx = pairs->ctx;
    int64_t largest = 0;
    for (int64_t p = 0; p < pairs->piece_count; p++)
        largest = max64(largest, pairs->pieces[p].count);
    double cache = 0;
    if (!svm_budget(ctx, ctx->threads * qp_bytes(largest, largest, pairs->point_bytes), &cache))
        return false;
    context *contexts = NEW(&round->pool, pairs->piece_count, context);
    int64_t count = contexts ? pairs->piece_count : 0;
#pragma omp parallel for schedule(dynamic)
    for (int64_t p = 0; p < count; p++) {
        omp_set_num_threads(1); /* for this thread's own calls, until the loop ends */
        struct piece piece = pairs->pieces[p];
        contexts[p] = context_alone(ctx);
        solve_piece(pairs, round, piece,
                    &(struct layout){.total = piece.count, .count = piece.count},
                    cache / ctx->threads, &contexts[p]);
    }
    for (int64_t p = 0; p < count; p++)
        blame(pairs, pairs->pieces[p], &contexts[p]);
    return agree(ctx);
}

static bool solve_shared(const struct pairs *pairs, const struct round *round,
                         const struct layout *layout) {
    double cache = 0;
    if (!svm_budget(pairs->ctx, qp_bytes(layout->total, layout->count, pairs->point_bytes), &cache))
        return false;
    solve_piece(pairs, round, pairs->pieces[0], layout, cache, pairs->ctx);
    if (pairs->ctx->status != MERCER_STOPPED)
        blame(pairs, pairs->pieces[0], pairs->ctx);
    return agree(pairs->ctx);
}

/* Sends the coefficients that are not zero to their rows' owners. */
static bool deliver(const struct pairs *pairs, struct round *round) {
    int64_t count = 0;
    for (int64_t p = 0; p < pairs->piece_count; p++) {
        struct piece piece = pairs->pieces[p];
        for (int64_t i = piece.start; i < piece.start + piece.count; i++)
            if (round->values[i] != 0) {
                round->rows[count] = entry_of(pairs, round, piece, i);
                round->values[count++] = round->values[i];
            }
    }
    struct route route;
    return route_create(&round->pool, &pairs->entries, count, round->rows, &route) &&
           route_add_back(&route, 1, round->values, pairs->by_row);
}

bool pairs_play_round(struct pairs *pairs, const struct layout *layout) {
    struct round round = {.pool = {.ctx = pairs->ctx}};
    bool ok = fetch(pairs, &round) &&
              (layout ? solve_shared(pairs, &round, layout) : solve_dealt(pairs, &round)) &&
              deliver(pairs, &round);
    pairs->piece_count = 0;
    pool_release(&round.pool);
    return ok;
}
