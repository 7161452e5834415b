/* One against one. Small programmes are dealt whole to ranks and threads, a round at a time; a
 * large one is a round of its own, shared by all ranks. */
#include "methods/svm/pairs.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "solve/qp/resume.h"
#include "solve/qp/store.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A pair of up to SMALL_ROWS is dealt. So is one of up to MEDIUM_ROWS, if there are
 * PAIRS_TO_BALANCE pairs for every thread. A round has at most ROUND_PAIRS for each thread. */
enum { SMALL_ROWS = 4096, MEDIUM_ROWS = 32768, PAIRS_TO_BALANCE = 4, ROUND_PAIRS = 16 };

static const char phase[] = "solving pairs of classes";

/* A counting sort of the rows with a cost, whose result stays spread over the ranks. */
static bool list_members(struct pool *pool, struct pairs *pairs) {
    context *ctx = pairs->ctx;
    const struct dataset *rows = pairs->task->rows;
    int64_t classes = pairs->task->class_count;
    struct pool scratch = {.ctx = ctx};
    int64_t *starts = NEW(pool, classes + 1, int64_t);
    pairs->starts = starts;
    double *sizes = NEW(&scratch, classes, double);
    double *next = NEW(&scratch, classes, double);
    double *numbers = NEW(&scratch, rows->layout.count, double);
    int64_t *places = NEW(&scratch, rows->layout.count, int64_t);
    bool ok = agree(ctx);
    int64_t count = 0;
    if (ok) {
        for (int64_t i = 0; i < rows->layout.count; i++)
            next[(int64_t)rows->targets[i]] += pairs->costs[i] > 0;
        memcpy(sizes, next, (size_t)classes * sizeof *sizes);
        sum_before(ctx, next, classes);
        sum_across(ctx, sizes, classes);
        for (int64_t c = 0; c < classes; c++)
            starts[c + 1] = starts[c] + (int64_t)sizes[c];
        for (int64_t i = 0; i < rows->layout.count; i++)
            if (pairs->costs[i] > 0) {
                int64_t c = (int64_t)rows->targets[i];
                places[count] = starts[c] + (int64_t)next[c]++;
                numbers[count++] = (double)(rows->layout.first + i);
            }
    }
    struct route route;
    ok = ok && layout_even(pool, starts[classes], &pairs->sorted);
    pairs->members = NEW(pool, pairs->sorted.count, double);
    ok = ok && route_create(&scratch, &pairs->sorted, count, places, &route) &&
         route_add_back(&route, 1, numbers, pairs->members);
    pool_release(&scratch);
    return ok;
}

static int64_t outcome_values(const struct pairs *pairs) {
    return pairs->machine->count * (int64_t)(sizeof(struct pair_outcome) / sizeof(double));
}

/* What a checkpoint holds: all ranks' coefficients, and then the last rank's outcomes. */
static struct layout saved_layout(const struct pairs *pairs) {
    struct layout layout = {.total = pairs->entries.total + outcome_values(pairs),
                            .first = pairs->entries.first,
                            .count = pairs->entries.count};
    if (pairs->ctx->rank == pairs->ctx->ranks - 1)
        layout.count += outcome_values(pairs);
    return layout;
}

static void merge_outcomes(const struct pairs *pairs) {
    overlay_across(pairs->ctx, pairs->outcomes, outcome_values(pairs) * (int64_t)sizeof(double));
}

static bool write_pairs(struct stage *stage, double most_bytes) {
    const struct pairs *pairs = stage->state;
    struct layout layout = saved_layout(pairs);
    (void)most_bytes;
    merge_outcomes(pairs);
    return qp_stage_write(stage, &layout, 1, pairs->by_row);
}

static bool resume(struct pairs *pairs) {
    context *ctx = pairs->ctx;
    const struct svm_task *task = pairs->task;
    const struct layout *rows = &task->rows->layout;
    if (!checkpoint_active(ctx))
        return true;
    struct stage_key key = {.kind = "pairs"};
    snprintf(key.label, sizeof key.label, "%lld rows, %lld classes%s", (long long)rows->total,
             (long long)task->class_count, pairs->folds ? ", calibrated" : "");
    key_add_array(ctx, &key, rows, 1, task->rows->targets, QP_KEY_TOLERANCE);
    key_add_array(ctx, &key, rows, 1, pairs->costs, QP_KEY_TOLERANCE);
    if (!qp_key_add_solver(ctx, &key, task->kernel, &task->settings))
        return false;
    struct stage *stage = stage_begin(ctx, &key);
    if (!stage)
        return true;
    pairs->stage = stage;
    stage->phase = phase;
    stage->write = write_pairs;
    stage->state = pairs;
    struct layout layout = saved_layout(pairs);
    if (stage_saved_columns(stage) != 1)
        return true;
    if (!stage_load(stage, &layout, 1, pairs->by_row))
        return false;
    merge_outcomes(pairs);
    for (int64_t p = 0; p < pairs->machine->count; p++) {
        pairs->resumed[p] = pairs->outcomes[p].solved != 0;
        if (pairs->resumed[p])
            pairs->done++;
    }
    stage_resumed(stage, 0, "the pairs of classes that were solved before");
    return true;
}

/* Solves the waiting pairs, of which all the ranks have `count`. */
static bool finish_round(struct pairs *pairs, int64_t count, const struct layout *layout) {
    if (!pairs_solve_round(pairs, layout))
        return false;
    pairs->done += count;
    if (pairs->stage)
        pairs->stage->unsaved = (double)saved_layout(pairs).total * sizeof(double);
    return progress_step(pairs->ctx, phase, (double)pairs->done / (double)pairs->machine->count);
}

static bool share_pair(struct pairs *pairs, struct piece piece) {
    struct pool pool = {.ctx = pairs->ctx};
    struct layout layout = {0};
    bool ok = layout_even(&pool, piece.count, &layout);
    pairs->pieces[pairs->piece_count++] =
        (struct piece){.a = piece.a, .b = piece.b, .skipped = layout.first, .count = layout.count};
    ok = ok && finish_round(pairs, 1, &layout);
    pool_release(&pool);
    return ok;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b > 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Near the golden section of the classes, and with no factor in common with their number. */
static int64_t scattering_stride(int64_t classes) {
    int64_t stride = (int64_t)(0.618 * (double)classes);
    while (greatest_common_divisor(classes, stride) != 1)
        stride++;
    return stride;
}

/* With the classes on a circle, neighbours pair first, then those two apart, and so on. Any run of
 * turns thus draws on all classes alike, and no rank has to send its rows to all the others. */
static struct piece pair_in_turn(const struct pairs *pairs, int64_t stride, int64_t turn) {
    int64_t classes = pairs->task->class_count;
    int64_t gap = turn / classes + 1;
    int64_t pairs_at_gap = 2 * gap == classes ? gap : classes;
    int64_t a = turn % classes * stride % pairs_at_gap;
    int64_t b = (a + gap) % classes;
    return (struct piece){
        .a = min64(a, b), .b = max64(a, b), .count = class_size(pairs, a) + class_size(pairs, b)};
}

static bool was_resumed(const struct pairs *pairs, struct piece piece) {
    return pairs->resumed[pair_number(pairs->task->class_count, piece.a, piece.b)];
}

/* Those of at most `most` rows, `each` to a rank and round. */
static bool deal_small_pairs(struct pairs *pairs, int64_t most, int64_t each) {
    context *ctx = pairs->ctx;
    int64_t stride = scattering_stride(pairs->task->class_count);
    int64_t waiting = 0;
    for (int64_t turn = 0; turn < pairs->machine->count; turn++) {
        struct piece piece = pair_in_turn(pairs, stride, turn);
        if (piece.count > most || was_resumed(pairs, piece))
            continue;
        if (waiting % ctx->ranks == ctx->rank)
            pairs->pieces[pairs->piece_count++] = piece;
        waiting++;
        if (waiting < each * ctx->ranks)
            continue;
        if (!finish_round(pairs, waiting, NULL))
            return false;
        waiting = 0;
    }
    return waiting == 0 || finish_round(pairs, waiting, NULL);
}

static bool share_large_pairs(struct pairs *pairs, int64_t most) {
    int64_t stride = scattering_stride(pairs->task->class_count);
    for (int64_t turn = 0; turn < pairs->machine->count; turn++) {
        struct piece piece = pair_in_turn(pairs, stride, turn);
        if (piece.count <= most || was_resumed(pairs, piece))
            continue;
        if (!share_pair(pairs, piece))
            return false;
    }
    return true;
}

/* The most rows of a pair that is dealt, where a rank's solvers may take `room`. */
static int64_t most_dealt(int64_t pairs, int64_t ranks, int64_t threads, double point_bytes,
                          double room) {
    int64_t most = pairs >= PAIRS_TO_BALANCE * threads * ranks ? MEDIUM_ROWS : SMALL_ROWS;
    while (most > 0 && (double)threads * qp_bytes(most, most, point_bytes) > room)
        most /= 2;
    return most;
}

/* In one round, as a rank fetches their points together. */
static int64_t pairs_per_rank(int64_t most, int64_t threads, double point_bytes, double room) {
    double fitting = room / ((double)max64(most, 1) * (point_bytes + 8 * sizeof(double)));
    return (int64_t)fmax(1, fmin(fitting, (double)(ROUND_PAIRS * threads)));
}

/* Of K among so many rows, if all their pairs are to share it on one rank; or else 0. */
static double shared_matrix_bytes(const struct kernel *kernel, const struct point_kind *kind,
                                  int64_t rows) {
    return rows <= SMALL_ROWS ? qp_store_bytes(kernel, kind, rows, false) : 0;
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
    int64_t each =
        min64(ceil_div(pairs, ranks), pairs_per_rank(most, f->threads, point, f->room / 4));
    double fetched =
        (double)min64(each * size, rows * (w->columns - 1)) * (w->point_bytes + 8 * sizeof(double));
    double busy = (double)min64(each, f->threads);
    struct estimate estimate =
        qp_estimate(w->kernel, w->kind, (struct placement){.rows = 1, .columns = 1}, size, point,
                    (f->room - fetched) / f->threads);
    estimate.bytes = fetched + fmax(2 * route_buffer_bytes(grid_ranks(f->place), fetched),
                                    busy * estimate.bytes);
    estimate.spare *= busy;
    double shared = shared_matrix_bytes(w->kernel, w->kind, rows);
    if (ranks == 1 && 4 * shared <= f->room)
        estimate.bytes += shared;
    estimate.saved += (double)rows * (double)(w->columns - 1) * sizeof(double);
    if (largest > most)
        estimate.bytes =
            fmax(estimate.bytes,
                 qp_estimate(w->kernel, w->kind, f->place, largest, point, f->room).bytes);
    estimate.work = qp_estimate(w->kernel, w->kind, f->place, rows, point, f->room).work;
    return estimate;
}

/* Pairs that each evaluated their own entries would do four times the work. */
static bool share_matrix(struct pool *pool, struct pairs *pairs) {
    const struct svm_task *task = pairs->task;
    int64_t count = pairs->sorted.total;
    double bytes = shared_matrix_bytes(task->kernel, task->rows->points.kind, count);
    if (pairs->ctx->ranks > 1 || bytes == 0 || !memory_fits(pairs->ctx, 4 * bytes))
        return true;
    struct pool scratch = {.ctx = pairs->ctx};
    double *matrix = NEW(pool, count * count, double);
    int64_t *rows = NEW(&scratch, count, int64_t);
    for (int64_t i = 0; rows && i < count; i++)
        rows[i] = (int64_t)pairs->members[i];
    struct points sorted;
    if (matrix && rows && points_pick(&scratch, &task->rows->points, count, rows, &sorted))
        cross_fill(cross_among(&scratch, task->kernel, &sorted), matrix, count);
    pairs->matrix = matrix;
    pool_release(&scratch);
    return agree(pairs->ctx);
}

/* A quarter of the memory is for the threads' solvers, and a quarter for a round's points. */
static bool solve_all_pairs(struct pairs *pairs) {
    context *ctx = pairs->ctx;
    int64_t threads = (int64_t)largest_across(ctx, ctx->threads);
    double room = memory_available(ctx) / 4;
    int64_t most = most_dealt(pairs->machine->count, ctx->ranks, threads, pairs->point_bytes, room);
    return deal_small_pairs(pairs, most, pairs_per_rank(most, threads, pairs->point_bytes, room)) &&
           share_large_pairs(pairs, most);
}

static void fill_machine(const struct pairs *pairs) {
    struct svm_machine *machine = pairs->machine;
    int64_t rows = pairs->task->rows->layout.count;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < machine->width; j++)
            machine->coefficients[i + j * rows] = pairs->by_row[i * machine->width + j];
    merge_outcomes(pairs);
    for (int64_t p = 0; p < machine->count; p++) {
        machine->figures[p] = pairs->outcomes[p].figures;
        if (machine->sigmoids)
            machine->sigmoids[p] = pairs->outcomes[p].sigmoid;
    }
}

/* A row-major copy; NULL on failure. */
static double *transposed(struct pool *pool, int64_t rows, int64_t columns, const double *values) {
    double *copy = NEW(pool, rows * columns, double);
    if (!copy)
        return NULL;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++)
            copy[i * columns + j] = values[i + j * rows];
    return copy;
}

bool svm_train_pairs(const struct svm_task *task, const double *costs, const double *folds,
                     struct svm_machine *machine) {
    context *ctx = task->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t rows = task->rows->layout.count;
    int64_t entries = machine->width * rows;
    int64_t threads = (int64_t)largest_across(ctx, ctx->threads);
    struct pairs pairs = {
        .task = task,
        .ctx = ctx,
        .costs = costs,
        .folds = folds,
        .machine = machine,
        .point_bytes = largest_across(ctx, qp_point_bytes(task->kernel, &task->rows->points)),
        .resumed = NEW(&pool, machine->count, bool),
        .pieces = NEW(&pool, ROUND_PAIRS * threads, struct piece)};
    pairs.by_row = NEW(&pool, entries + outcome_values(&pairs), double);
    if (pairs.by_row)
        pairs.outcomes = (struct pair_outcome *)(pairs.by_row + entries);
    if (task->guess)
        pairs.guess_by_row = transposed(&pool, rows, machine->width, task->guess);
    bool ok = layout_from_count(&pool, entries, &pairs.entries) && list_members(&pool, &pairs) &&
              resume(&pairs) && share_matrix(&pool, &pairs) && solve_all_pairs(&pairs);
    if (ok)
        fill_machine(&pairs);
    struct layout saved = saved_layout(&pairs);
    qp_stage_leave(pairs.stage, ok, &saved, 1, pairs.by_row);
    pool_release(&pool);
    return ok;
}
