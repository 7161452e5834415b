/* A round of pairs of classes: brings a rank their rows, solves them, and sends back the result. */
#include "core/collective.h"
#include "methods/svm/pairs.h"
#include "solve/qp/store.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* Arrays are over this rank's rows of all the round's pieces. */
struct round {
    struct pool pool;
    int64_t count;
    int64_t *rows; /* their global numbers */
    struct points points;
    double *signs; /* -1 for a pair's earlier class, and +1 for its later one */
    double *lower, *upper;
    double *coefficients;
    double *guess;           /* optional */
    double *folds, *weights; /* for calibrating; the weights may be NULL */
};

/* The place of a row's coefficient in a pair, among all coefficients. */
static int64_t entry_of(const struct pairs *pairs, const struct round *round, struct piece piece,
                        int64_t i) {
    int64_t column = round->signs[i] < 0 ? piece.b - 1 : piece.a;
    return round->rows[i] * pairs->machine->width + column;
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

/* Lists each piece's rows and their signs. */
static bool find_rows(const struct pairs *pairs, struct round *round) {
    struct pool scratch = {.ctx = pairs->ctx};
    int64_t *places = NEW(&scratch, round->count, int64_t); /* among the rows sorted by class */
    double *numbers = NEW(&scratch, round->count, double);
    round->rows = NEW(&round->pool, round->count, int64_t);
    round->signs = NEW(&round->pool, round->count, double);
    bool ok = agree(pairs->ctx);
    for (int64_t p = 0; ok && p < pairs->piece_count; p++) {
        struct piece piece = pairs->pieces[p];
        int64_t earlier_rows = class_size(pairs, piece.a);
        for (int64_t i = 0; i < piece.count; i++) {
            int64_t in_pair = piece.skipped + i;
            if (in_pair < earlier_rows) {
                places[piece.start + i] = pairs->starts[piece.a] + in_pair;
                round->signs[piece.start + i] = -1;
            } else {
                places[piece.start + i] = pairs->starts[piece.b] + in_pair - earlier_rows;
                round->signs[piece.start + i] = 1;
            }
        }
    }
    struct route route;
    ok = ok && route_create(&scratch, &pairs->sorted, round->count, places, &route) &&
         route_fetch_columns(&route, 1, pairs->members, numbers);
    for (int64_t i = 0; ok && i < round->count; i++)
        round->rows[i] = (int64_t)numbers[i];
    pool_release(&scratch);
    return ok;
}

/* A coefficient lies between 0 and its row's cost, on the side of its sign. */
static bool fetch_bounds(const struct pairs *pairs, const struct route *route,
                         struct round *round) {
    double *costs = NEW(&round->pool, round->count, double);
    round->lower = NEW(&round->pool, round->count, double);
    round->upper = NEW(&round->pool, round->count, double);
    if (!agree(pairs->ctx) || !route_fetch_columns(route, 1, pairs->costs, costs))
        return false;
    for (int64_t i = 0; i < round->count; i++) {
        round->lower[i] = costs[i] * fmin(round->signs[i], 0);
        round->upper[i] = costs[i] * fmax(round->signs[i], 0);
    }
    pool_free(&round->pool, costs);
    return true;
}

/* Leaves `*fetched` NULL where `values` is. */
static bool fetch_optional(const struct route *route, const double *values, struct round *round,
                           double **fetched) {
    if (!values)
        return true;
    *fetched = NEW(&round->pool, round->count, double);
    return agree(round->pool.ctx) && route_fetch_columns(route, 1, values, *fetched);
}

static bool fetch(struct pairs *pairs, struct round *round) {
    const struct dataset *rows = pairs->task->rows;
    struct pool *pool = &round->pool;
    for (int64_t p = 0; p < pairs->piece_count; p++) {
        pairs->pieces[p].start = round->count;
        round->count += pairs->pieces[p].count;
    }
    const double *weights = pairs->folds ? rows->weights : NULL;
    struct route route;
    if (!find_rows(pairs, round) ||
        !route_create(pool, &rows->layout, round->count, round->rows, &route) ||
        !points_fetch(pool, &route, &rows->points, &round->points) ||
        !fetch_bounds(pairs, &route, round) ||
        !fetch_optional(&route, pairs->folds, round, &round->folds) ||
        !fetch_optional(&route, weights, round, &round->weights))
        return false;
    round->coefficients = NEW(pool, round->count, double);
    if (pairs->guess_by_row)
        return fetch_guess(pairs, round);
    return agree(pairs->ctx);
}

/* A piece's part of one of the round's optional arrays. */
static const double *part_of(const double *values, struct piece piece) {
    return values ? values + piece.start : NULL;
}

static void solve_piece(const struct pairs *pairs, const struct round *round, struct piece piece,
                        const struct layout *layout, double cache_bytes, context *own) {
    const struct svm_task *task = pairs->task;
    struct points points = points_slice(&round->points, piece.start, piece.count);
    struct qp_problem problem = {.kernel = task->kernel,
                                 .layout = layout,
                                 .points = &points,
                                 .targets = round->signs + piece.start,
                                 .lower = round->lower + piece.start,
                                 .upper = round->upper + piece.start,
                                 .start = part_of(round->guess, piece),
                                 .rescales = round->guess != NULL};
    struct pool pool = {.ctx = own};
    if (pairs->matrix)
        problem.store = qp_store_within(
            &pool,
            (struct qp_known){.matrix = pairs->matrix,
                              .stride = pairs->sorted.total,
                              .firsts = {pairs->starts[piece.a], pairs->starts[piece.b]},
                              .counts = {class_size(pairs, piece.a), class_size(pairs, piece.b)}});
    struct qp_settings settings = task->settings;
    settings.cache_bytes = cache_bytes;
    struct calibration_rows calibration = {.folds = part_of(round->folds, piece),
                                           .weights = part_of(round->weights, piece)};
    struct qp_solution solution = {.coefficients = round->coefficients + piece.start};
    struct sigmoid sigmoid = {0};
    if (svm_solve(own, &problem, &settings, calibration, &solution, &sigmoid) && own->rank == 0)
        pairs->outcomes[pair_number(task->class_count, piece.a, piece.b)] =
            (struct pair_outcome){.solved = 1, .figures = solution.figures, .sigmoid = sigmoid};
    pool_release(&pool);
}

/* Takes over the error of `own`, which may be the same context, and names the pair in it. */
static void name_pair_in_error(const struct pairs *pairs, struct piece piece, context *own) {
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
        name_pair_in_error(pairs, pairs->pieces[p], &contexts[p]);
    return agree(ctx);
}

static bool solve_shared(const struct pairs *pairs, const struct round *round,
                         const struct layout *layout) {
    double cache = 0;
    if (!svm_budget(pairs->ctx, qp_bytes(layout->total, layout->count, pairs->point_bytes), &cache))
        return false;
    solve_piece(pairs, round, pairs->pieces[0], layout, cache, pairs->ctx);
    if (pairs->ctx->status != MERCER_STOPPED)
        name_pair_in_error(pairs, pairs->pieces[0], pairs->ctx);
    return agree(pairs->ctx);
}

/* Sends the coefficients that are not zero to their rows' owners. */
static bool deliver(const struct pairs *pairs, struct round *round) {
    pool_free(&round->pool, round->lower); /* makes room for the two below */
    pool_free(&round->pool, round->upper);
    int64_t *entries = NEW(&round->pool, round->count, int64_t);
    double *values = NEW(&round->pool, round->count, double);
    if (!agree(pairs->ctx))
        return false;
    int64_t count = 0;
    for (int64_t p = 0; p < pairs->piece_count; p++) {
        struct piece piece = pairs->pieces[p];
        for (int64_t i = piece.start; i < piece.start + piece.count; i++) {
            if (round->coefficients[i] == 0)
                continue;
            entries[count] = entry_of(pairs, round, piece, i);
            values[count] = round->coefficients[i];
            count++;
        }
    }
    struct route route;
    return route_create(&round->pool, &pairs->entries, count, entries, &route) &&
           route_add_back(&route, 1, values, pairs->by_row);
}

bool pairs_solve_round(struct pairs *pairs, const struct layout *layout) {
    struct round round = {.pool = {.ctx = pairs->ctx}};
    bool ok = fetch(pairs, &round);
    if (layout)
        ok = ok && solve_shared(pairs, &round, layout);
    else
        ok = ok && solve_dealt(pairs, &round);
    ok = ok && deliver(pairs, &round);
    pairs->piece_count = 0;
    pool_release(&round.pool);
    return ok;
}
