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

static void copy(double *to, const double *from, int64_t count) {
    if (count > 0)
        memcpy(to, from, (size_t)count * sizeof *to);
}

static void save_kept(const struct search *search, double *saved) {
    for (int64_t k = 0; k < COUNT_OF(search->kept); k++) {
        copy(saved, search->kept[k].values, search->kept[k].count);
        saved += search->kept[k].count;
    }
}

static void restore_kept(const struct search *search, const double *saved) {
    for (int64_t k = 0; k < COUNT_OF(search->kept); k++) {
        copy(search->kept[k].values, saved, search->kept[k].count);
        saved += search->kept[k].count;
    }
}

static bool make_room(struct replay *replay, int64_t records) {
    if (records <= replay->capacity)
        return true;
    struct pool *pool = &replay->stage->pool;
    double *larger = NEW(pool, 2 * records * replay->layout.total, double);
    if (!agree(pool->ctx))
        return false;
    copy(larger, replay->records, replay->next * replay->layout.total);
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
    struct stage *stage = begin_stage(ctx, replay, start);
    if (!stage)
        return true;
    replay->stage = stage;
    stage->exclusive = true;
    stage->phase = NULL;
    int64_t saved = 0;
    if (search->replayable) {
        stage->phase = "tuning";
        saved = stage_saved_columns(stage);
    }
    replay->count = max64(saved, HEADING);
    if (!make_room(replay, replay->count))
        return false;
    if (saved > 0 && !stage_load(stage, &replay->layout, saved, replay->records))
        return false;
    broadcast(ctx, replay->records, saved * width * (int64_t)sizeof(double), 0);
    double *heading[HEADING] = {start, lower, upper};
    for (int64_t k = 0; k < HEADING; k++) {
        if (saved > 0)
            copy(heading[k], record_at(replay, k), search->count);
        else
            copy(record_at(replay, k), heading[k], search->count);
    }
    replay->next = HEADING;
    if (saved > HEADING) {
        char what[64];
        long long count = saved - HEADING;
        snprintf(what, sizeof what, "%lld evaluation%s of a search", count, count == 1 ? "" : "s");
        stage_resumed(stage, 0, what);
    }
    return true;
}

static bool is_next_in_log(const struct replay *replay, const double *point) {
    if (replay->next >= replay->count)
        return false;
    const double *record = record_at(replay, replay->next);
    for (int64_t i = 0; i < replay->search->count; i++)
        if (record[i] != point[i])
            return false;
    return true;
}

bool replay_recall(struct replay *replay, const double *point, double *outcome) {
    if (!replay->stage || !replay->stage->phase)
        return false;
    int64_t count = replay->search->count;
    double *record = record_at(replay, replay->next);
    if (!is_next_in_log(replay, point)) {
        replay->count = replay->next; /* another build of the optimiser may go another way */
        return !make_room(replay, replay->count + 1);
    }
    replay->next++;
    copy(outcome, record + count, count + 1);
    restore_kept(replay->search, record + 2 * count + 1);
    if (isnan(outcome[0]))
        fail(replay->stage->pool.ctx, MERCER_ERROR_NUMERICAL, "the objective failed at this point");
    return true;
}

void replay_record(struct replay *replay, const double *point, const double *outcome) {
    if (!replay->stage || !replay->stage->phase)
        return;
    mercer_status status = replay->stage->pool.ctx->status;
    bool is_start = replay->next == HEADING;
    bool goes_on = status == MERCER_OK || (status == MERCER_ERROR_NUMERICAL && !is_start);
    if (!goes_on)
        return;
    int64_t count = replay->search->count;
    double *record = record_at(replay, replay->next);
    copy(record, point, count);
    copy(record + count, outcome, count + 1);
    if (status != MERCER_OK)
        record[count] = NAN;
    save_kept(replay->search, record + 2 * count + 1);
    replay->next++;
    replay->count = replay->next;
    stage_offer(replay->stage, &replay->layout, replay->count, replay->records);
}

void replay_end(struct replay *replay, bool finished) {
    if (finished)
        stage_hold(replay->stage);
    else
        stage_end(replay->stage);
}
