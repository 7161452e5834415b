/* The log's first records are the start and the two bounds. Each later one is a point, the value
 * (NaN for a numerical failure), the gradient, and what the objective keeps. */
#include "select/replay.h"

#include "core/collective.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { HEADING = 3 };
static const double KEY_TOLERANCE = 1e-9;

static double *record_at(const struct replay *replay, int64_t index) {
    return replay->records + index * replay->layout.total;
}

static void copy(double *saved, double *live, int64_t count, bool restore) {
    if (count > 0)
        memcpy(restore ? live : saved, restore ? saved : live, (size_t)count * sizeof *live);
}

static void copy_kept(const struct replay *replay, double *record, bool restore) {
    const struct search *search = replay->search;
    double *saved = record + 2 * search->count + 1;
    for (int64_t k = 0; k < COUNT_OF(search->kept); saved += search->kept[k++].count)
        copy(saved, search->kept[k].values, search->kept[k].count, restore);
}

static bool make_room(struct replay *replay, int64_t records) {
    if (records <= replay->capacity)
        return true;
    struct pool *pool = &replay->stage->pool;
    double *larger = NEW(pool, 2 * records * replay->layout.total, double);
    if (!agree(pool->ctx))
        return false;
    copy(larger, replay->records, replay->next * replay->layout.total, false);
    pool_free(pool, replay->records);
    replay->records = larger;
    replay->capacity = 2 * records;
    if (replay->stage->unsaved > 0)
        stage_offer(replay->stage, &replay->layout, replay->count, larger);
    return true;
}

static struct stage *begin_stage(context *ctx, const struct replay *replay, const double *start) {
    const struct search *search = replay->search;
    struct stage_key key = {.kind = "search", .count = 1};
    snprintf(key.label, sizeof key.label, "method %d, %lld parameters, records of %lld",
             (int)search->kind, (long long)search->count, (long long)replay->layout.total);
    size_t used = strlen(key.label);
    if (search->number > 0)
        snprintf(key.label + used, sizeof key.label - used, ", number %lld",
                 (long long)search->number);
    for (int64_t i = 0; i < search->count; i++) {
        key.figures[0] += log(start[i]) * sqrt((double)i + 2);
        key.slacks[0] += KEY_TOLERANCE * sqrt((double)i + 2);
    }
    return stage_begin(ctx, &key);
}

bool replay_begin(context *ctx, const struct search *search, double *start, double *lower,
                  double *upper, struct replay *replay) {
    int64_t width = 2 * search->count + 1;
    for (int64_t k = 0; k < COUNT_OF(search->kept); k++)
        width += search->kept[k].count;
    *replay = (struct replay){.search = search,
                              .layout = {.total = width, .count = ctx->rank == 0 ? width : 0}};
    struct stage *stage = replay->stage = begin_stage(ctx, replay, start);
    if (!stage)
        return true;
    stage->exclusive = true;
    stage->phase = search->replayable ? "tuning" : NULL;
    int64_t saved = search->replayable ? stage_saved_columns(stage) : 0;
    replay->count = max64(saved, HEADING);
    if (!make_room(replay, replay->count) ||
        (saved > 0 && !stage_load(stage, &replay->layout, saved, replay->records)))
        return false;
    broadcast(ctx, replay->records, saved * width * (int64_t)sizeof(double), 0);
    double *heading[HEADING] = {start, lower, upper};
    for (; replay->next < HEADING; replay->next++)
        copy(record_at(replay, replay->next), heading[replay->next], search->count, saved > 0);
    if (saved > HEADING) {
        char what[64];
        long long count = saved - HEADING;
        snprintf(what, sizeof what, "%lld evaluation%s of a search", count, count == 1 ? "" : "s");
        stage_resumed(stage, 0, what);
    }
    return true;
}

bool replay_recall(struct replay *replay, const double *point, double *outcome) {
    if (!replay->stage || !replay->stage->phase)
        return false;
    int64_t count = replay->search->count;
    double *record = record_at(replay, replay->next);
    bool logged = replay->next < replay->count;
    for (int64_t i = 0; logged && i < count; i++)
        logged = record[i] == point[i];
    if (!logged) {
        replay->count = replay->next; /* another build of the optimiser may go another way */
        return !make_room(replay, replay->count + 1);
    }
    replay->next++;
    copy(record + count, outcome, count + 1, true);
    copy_kept(replay, record, true);
    if (isnan(outcome[0]))
        fail(replay->stage->pool.ctx, MERCER_ERROR_NUMERICAL, "the objective failed at this point");
    return true;
}

void replay_record(struct replay *replay, const double *point, const double *outcome) {
    if (!replay->stage || !replay->stage->phase)
        return;
    mercer_status status = replay->stage->pool.ctx->status;
    if (status != MERCER_OK && (status != MERCER_ERROR_NUMERICAL || replay->next == HEADING))
        return;
    int64_t count = replay->search->count;
    double *record = record_at(replay, replay->next);
    memcpy(record, point, (size_t)count * sizeof *point);
    memcpy(record + count, outcome, (size_t)(count + 1) * sizeof *outcome);
    if (status != MERCER_OK)
        record[count] = NAN;
    copy_kept(replay, record, false);
    replay->count = ++replay->next;
    stage_offer(replay->stage, &replay->layout, replay->count, replay->records);
}

void replay_end(struct replay *replay, bool finished) {
    if (finished)
        stage_hold(replay->stage);
    else
        stage_end(replay->stage);
}
