/* One against one. Small programmes are dealt whole to ranks and threads, a round at a time; a
 * large one is a round of its own, shared by all ranks. */
#include "core/collective.h"
#include "core/memory.h"
#include "core/progress.h"
#include "methods/svm/svm.h"

#include <math.h>
#include <omp.h>
#include <string.h>

enum {
    SMALL_ROWS = 4096,   /* always dealt */
    MEDIUM_ROWS = 32768, /* dealt if every thread gets */
    PAIRS_TO_BALANCE = 4,
    ROUND_PAIRS = 16 /* at most, for each thread */
};

/* This rank's run of a pair's rows: those of the first class, then those of the second. */
struct piece {
    int64_t a, b;
    int64_t skipped, count;
    int64_t start; /* among the round's rows */
};

struct pairs {
    const struct svm_task *task;
    context *ctx;
    const double *costs;
    struct svm_machine *machine;
    double point_bytes;
    int64_t *members, *starts; /* the rows with a cost, by class; the same on every rank */
    struct layout entries;     /* of the coefficients, row by row */
    double *by_row;
    int64_t piece_count;
    struct piece *pieces;
};

struct round {
    struct pool pool;
    int64_t count;
    int64_t *rows;
    struct points points;
    double *targets, *lower, *upper, *values;
};

static int64_t class_size(const struct pairs *pairs, int64_t c) {
    return pairs->starts[c + 1] - pairs->starts[c];
}

static bool list_members(struct pool *pool, struct pairs *pairs) {
    const struct layout *layout = &pairs->task->rows->layout;
    int64_t classes = pairs->task->class_count;
    double *labels = NEW(pool, layout->total, double); /* from 1; 0 for a row without a cost */
    int64_t *starts = pairs->starts = NEW(pool, classes + 2, int64_t);
    pairs->members = NEW(pool, layout->total, int64_t);
    if (!agree(pairs->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        labels[layout->first + i] = pairs->costs[i] > 0 ? pairs->task->rows->targets[i] + 1 : 0;
    sum_across(pairs->ctx, labels, layout->total);
    for (int64_t row = 0; row < layout->total; row++)
        starts[(int64_t)labels[row] + 1] += labels[row] > 0;
    for (int64_t c = 0; c < classes; c++)
        starts[c + 1] += starts[c];
    for (int64_t row = 0; row < layout->total; row++)
        if (labels[row] > 0)
            pairs->members[starts[(int64_t)labels[row]]++] = row;
    pool_free(pool, labels);
    return true;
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
    if (!agree(pairs->ctx))
        return false;
    for (int64_t p = 0; p < pairs->piece_count; p++) {
        struct piece piece = pairs->pieces[p];
        for (int64_t i = 0; i < piece.count; i++) {
            int64_t beyond = piece.skipped + i - class_size(pairs, piece.a);
            round->rows[piece.start + i] =
                pairs->members[pairs->starts[beyond < 0 ? piece.a + 1 : piece.b] + beyond];
            round->targets[piece.start + i] = beyond < 0 ? -1 : 1;
        }
    }
    struct route route;
    if (!route_create(pool, &rows->layout, round->count, round->rows, &route) ||
        !points_fetch(pool, &route, &rows->points, &round->points) ||
        !route_fetch_columns(&route, 1, pairs->costs, round->values))
        return false;
    for (int64_t i = 0; i < round->count; i++) {
        round->lower[i] = round->values[i] * fmin(round->targets[i], 0);
        round->upper[i] = round->values[i] * fmax(round->targets[i], 0);
    }
    return true;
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
                                 .upper = round->upper + piece.start};
    struct qp_settings settings = task->settings;
    struct qp_solution solution = {.coefficients = round->values + piece.start};
    settings.cache_bytes = cache_bytes;
    if (qp_solve(own, &problem, &settings, &solution) && own->rank == 0)
        pairs->machine->figures[pair_number(task->class_count, piece.a, piece.b)] =
            solution.figures;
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
                int64_t column = round->targets[i] < 0 ? piece.b - 1 : piece.a;
                round->rows[count] = round->rows[i] * pairs->machine->width + column;
                round->values[count++] = round->values[i];
            }
    }
    struct route route;
    return route_create(&round->pool, &pairs->entries, count, round->rows, &route) &&
           route_add_back(&route, 1, round->values, pairs->by_row);
}

/* Solves the waiting pieces, which have a layout if the ranks share them. */
static bool play_round(struct pairs *pairs, const struct layout *layout) {
    struct round round = {.pool = {.ctx = pairs->ctx}};
    bool ok = fetch(pairs, &round) &&
              (layout ? solve_shared(pairs, &round, layout) : solve_dealt(pairs, &round)) &&
              deliver(pairs, &round);
    pairs->piece_count = 0;
    pool_release(&round.pool);
    return ok;
}

static bool share_pair(struct pairs *pairs, int64_t a, int64_t b, int64_t size) {
    struct pool pool = {.ctx = pairs->ctx};
    struct layout layout = {0};
    bool ok = layout_even(&pool, size, &layout);
    pairs->pieces[pairs->piece_count++] = (struct piece){a, b, layout.first, layout.count, 0};
    ok = ok && play_round(pairs, &layout);
    pool_release(&pool);
    return ok;
}

/* Takes the pairs of at most `most` rows, `hand` to a rank and round, and then the rest. */
static bool play(struct pairs *pairs, int64_t most, int64_t hand) {
    context *ctx = pairs->ctx;
    int64_t classes = pairs->task->class_count;
    int64_t done = 0;
    bool ok = true;
    for (int shared = 0; ok && shared < 2; shared++) {
        for (int64_t a = 0; ok && a < classes; a++)
            for (int64_t b = a + 1; ok && b < classes; b++) {
                int64_t size = class_size(pairs, a) + class_size(pairs, b);
                if ((size > most) != shared)
                    continue;
                if (!shared && done % ctx->ranks == ctx->rank)
                    pairs->pieces[pairs->piece_count++] = (struct piece){a, b, 0, size, 0};
                if (++done % (hand * ctx->ranks) == 0 || shared)
                    ok = (shared ? share_pair(pairs, a, b, size) : play_round(pairs, NULL)) &&
                         progress_step(ctx, "solving pairs of classes",
                                       (double)done / (double)pairs->machine->count);
            }
        ok = ok && (shared || play_round(pairs, NULL));
    }
    return ok;
}

/* The most rows of a pair that is dealt, where a rank's solvers may take `room`. */
static int64_t most_dealt(int64_t pairs, int64_t ranks, int64_t threads, double point_bytes,
                          double room) {
    int64_t most = pairs >= PAIRS_TO_BALANCE * threads * ranks ? MEDIUM_ROWS : SMALL_ROWS;
    while (most > 0 && (double)threads * qp_bytes(most, most, point_bytes) > room)
        most /= 2;
    return most;
}

/* The pairs of a round, which a rank fetches together. */
static int64_t hand_size(int64_t most, int64_t threads, double point_bytes, double room) {
    double hand = room / ((double)max64(most, 1) * (point_bytes + 8 * sizeof(double)));
    return (int64_t)fmax(1, fmin(hand, (double)(ROUND_PAIRS * threads)));
}

/* As if every dealt pair were as large as the largest may be. Each row is in a pair with each other
 * class, which is what bounds a round's points. */
struct estimate svm_pairs_estimate(const struct forecast *f, int64_t rows) {
    const struct workload *w = f->workload;
    int64_t ranks = grid_ranks(f->place);
    int64_t pairs = pair_count(w->columns);
    int64_t largest = min64(rows, w->pair_rows);
    double point = w->point_bytes + w->packed_bytes;
    int64_t most = most_dealt(pairs, ranks, f->threads, point, f->room / 4);
    int64_t size = min64(largest, most);
    int64_t hand = min64(ceil_div(pairs, ranks), hand_size(most, f->threads, point, f->room / 4));
    double fetched =
        (double)min64(hand * size, rows * (w->columns - 1)) * (w->point_bytes + 8 * sizeof(double));
    double busy = (double)min64(hand, f->threads);
    struct estimate estimate =
        qp_estimate(w->kernel, w->kind, (struct placement){.rows = 1, .columns = 1}, size, point,
                    (f->room - fetched) / f->threads);
    estimate.bytes = fetched + fmax(2 * route_buffer_bytes(fetched), busy * estimate.bytes);
    estimate.spare *= busy;
    if (largest > most)
        estimate.bytes =
            fmax(estimate.bytes,
                 qp_estimate(w->kernel, w->kind, f->place, largest, point, f->room).bytes);
    estimate.work = qp_estimate(w->kernel, w->kind, f->place, rows, point, f->room).work;
    return estimate;
}

/* A quarter of the memory is for the threads' solvers, and a quarter for a round's points. */
static bool plan_and_play(struct pairs *pairs) {
    context *ctx = pairs->ctx;
    int64_t threads = (int64_t)largest_across(ctx, ctx->threads);
    double room = memory_available(ctx) / 4;
    int64_t most = most_dealt(pairs->machine->count, ctx->ranks, threads, pairs->point_bytes, room);
    return play(pairs, most, hand_size(most, threads, pairs->point_bytes, room));
}

bool svm_train_pairs(const struct svm_task *task, const double *costs,
                     struct svm_machine *machine) {
    context *ctx = task->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t rows = task->rows->layout.count;
    int64_t threads = (int64_t)largest_across(ctx, ctx->threads);
    struct pairs pairs = {
        .task = task,
        .ctx = ctx,
        .costs = costs,
        .machine = machine,
        .point_bytes = largest_across(ctx, qp_point_bytes(task->kernel, &task->rows->points)),
        .by_row = NEW(&pool, machine->width * rows, double),
        .pieces = NEW(&pool, ROUND_PAIRS * threads, struct piece)};
    bool ok = layout_from_count(&pool, machine->width * rows, &pairs.entries) &&
              list_members(&pool, &pairs) && plan_and_play(&pairs);
    for (int64_t i = 0; ok && i < rows; i++)
        for (int64_t j = 0; j < machine->width; j++)
            machine->coefficients[i + j * rows] = pairs.by_row[i * machine->width + j];
    if (ok) /* one rank has each pair's figures, which are all doubles */
        sum_across(ctx, (double *)machine->figures,
                   machine->count * (int64_t)(sizeof(struct qp_figures) / sizeof(double)));
    pool_release(&pool);
    return ok;
}
