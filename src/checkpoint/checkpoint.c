/* The stages, and when they are written. Every rank decides alike, as all go by one agreed time. */
#include "checkpoint/checkpoint.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double DEFAULT_INTERVAL = 30;
static const double DEFAULT_SHARE = 0.03;    /* of the time, for writing at the default interval */
static const double ASSUMED_RATE = 100e6;    /* bytes a second, until a write has been timed */
static const double LEAST_TIMED_BYTES = 4e6; /* a smaller write shows latency, and not the rate */
static const double SAFETY = 1.5;            /* on the expected length of a step or a write */

struct scheduler {
    struct checkpoint hook; /* first, so that the context's pointer is also this one */
    context *ctx;
    struct checkpoint_settings settings;
    struct store store;
    struct stage *newest; /* those running or held */
    json_t *begun;        /* the entries of this launch's stages, in order */
    json_t *announced;    /* what notes have said, so that each comes once */
    double spared_flops;
    bool has_saved; /* this launch has saved something */
    bool failing;   /* its last attempt failed */

    /* Seconds since `opened`. */
    double opened, limit;
    double now, last_step, last_save;

    double step, writing;  /* the seconds of a recent step, and of all writes */
    char phase[64];        /* of the last step */
    bool within;           /* that step was inside an exclusive stage */
    double rate;           /* of writing, in bytes a second */
    double unsaved_before; /* bytes, as the last step began */
    double growth;         /* the bytes that it added */
};

static struct scheduler *scheduler_of(const context *ctx) {
    return (struct scheduler *)ctx->checkpoint;
}

struct store *checkpoint_store(const context *ctx) {
    return &scheduler_of(ctx)->store;
}

double checkpoint_spared_flops(const context *ctx) {
    return ctx->checkpoint ? scheduler_of(ctx)->spared_flops : 0;
}

static bool is_within_exclusive(const struct scheduler *scheduler) {
    for (const struct stage *stage = scheduler->newest; stage; stage = stage->older)
        if (stage->exclusive && !stage->held)
            return true;
    return false;
}

bool checkpoint_active(const context *ctx) {
    return ctx->checkpoint && ctx->phase != PHASE_PREDICT &&
           !is_within_exclusive(scheduler_of(ctx));
}

bool checkpoint_has_label(const context *ctx, const char *label) {
    if (!ctx->checkpoint)
        return false;
    const json_t *stages = checkpoint_store(ctx)->stages;
    for (size_t i = 0; i < json_array_size(stages); i++) {
        const char *saved = json_string_value(json_object_get(json_array_get(stages, i), "label"));
        if (saved && strcmp(saved, label) == 0)
            return true;
    }
    return false;
}

/* The list's size if it is not there. */
static size_t index_of(const json_t *list, const json_t *entry) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_array_get(list, i) == entry)
            return i;
    return json_array_size(list);
}

static void remove_from_manifest(struct scheduler *scheduler, const json_t *entry) {
    json_array_remove(scheduler->store.stages, index_of(scheduler->store.stages, entry));
}

/* An entry that a migration has left without figures is known by its label alone, until a
 * stage takes it. */
static bool same_figures(const json_t *entry, const struct stage_key *key) {
    const json_t *saved = json_object_get(entry, "figures");
    if (!saved)
        return true;
    double figures[KEY_FIGURES];
    if (!json_to_numbers(saved, figures, key->count))
        return false;
    for (int k = 0; k < key->count; k++)
        if (!(fabs(figures[k] - key->figures[k]) <= key->slacks[k]))
            return false;
    return true;
}

/* The first saved entry with that key which no stage of this launch has taken. */
static json_t *find_saved(const struct scheduler *scheduler, const struct stage_key *key,
                          const json_t *fresh) {
    for (size_t i = 0; i < json_array_size(scheduler->store.stages); i++) {
        json_t *entry = json_array_get(scheduler->store.stages, i);
        bool same = same_field(entry, fresh, "kind") && same_field(entry, fresh, "label") &&
                    same_figures(entry, key);
        bool taken = index_of(scheduler->begun, entry) < json_array_size(scheduler->begun);
        if (same && !taken)
            return entry;
    }
    return NULL;
}

/* That of the innermost open stage that encloses others; empty if there is none. */
static const char *enclosing_label(const struct scheduler *scheduler) {
    for (const struct stage *stage = scheduler->newest; stage; stage = stage->older)
        if (stage->encloses && !stage->held)
            return json_string_value(json_object_get(stage->entry, "label"));
    return "";
}

struct stage *stage_begin(context *ctx, const struct stage_key *key) {
    if (!checkpoint_active(ctx))
        return NULL;
    struct scheduler *scheduler = scheduler_of(ctx);
    struct stage_key agreed = *key;
    broadcast(ctx, agreed.figures, sizeof agreed.figures, 0);
    broadcast(ctx, agreed.slacks, sizeof agreed.slacks, 0);
    struct stage *stage = calloc(1, sizeof *stage);
    json_t *fresh =
        json_pack("{s:s, s:s+, s:o, s:[]}", "kind", key->kind, "label", enclosing_label(scheduler),
                  key->label, "figures", json_from_numbers(agreed.figures, key->count), "parts");
    if (any_across(ctx, !stage || !fresh) || !stage) {
        free(stage);
        json_decref(fresh);
        return NULL;
    }
    json_t *saved = find_saved(scheduler, &agreed, fresh);
    json_t *entry = saved ? saved : fresh;
    json_object_update_missing(entry, fresh);
    *stage = (struct stage){.pool = {.ctx = ctx},
                            .entry = entry,
                            .parts = json_object_get(entry, "parts"),
                            .order = json_array_size(scheduler->begun),
                            .older = scheduler->newest};
    json_array_append(scheduler->begun, entry);
    json_decref(fresh);
    if (stage->older)
        stage->older->newer = stage;
    scheduler->newest = stage;
    return stage;
}

static bool is_first_mention(struct scheduler *scheduler, const char *text) {
    bool said = json_object_get(scheduler->announced, text) != NULL;
    json_object_set_new(scheduler->announced, text, json_true());
    return !said;
}

void stage_resumed(struct stage *stage, double spared_flops, const char *what) {
    context *ctx = stage->pool.ctx;
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    scheduler_of(ctx)->spared_flops += spared_flops;
    report_set(ctx, "resumed", json_true());
    if (is_first_mention(scheduler_of(ctx), what))
        note(ctx, "resumed: %s", what);
    phase_leave(ctx, outer);
}

void stage_end(struct stage *stage) {
    if (!stage)
        return;
    if (stage->newer)
        stage->newer->older = stage->older;
    else
        scheduler_of(stage->pool.ctx)->newest = stage->older;
    if (stage->older)
        stage->older->newer = stage->newer;
    pool_release(&stage->pool);
    free(stage);
}

/* Ends all that began later than `last`; or all, for NULL. */
static void end_stages_after(struct scheduler *scheduler, const struct stage *last) {
    struct stage *stage = scheduler->newest;
    while (stage != last) {
        struct stage *older = stage->older;
        stage_end(stage);
        stage = older;
    }
}

void stage_hold(struct stage *stage) {
    if (!stage)
        return;
    struct scheduler *scheduler = scheduler_of(stage->pool.ctx);
    end_stages_after(scheduler, stage);
    for (size_t i = stage->order + 1; i < json_array_size(scheduler->begun); i++)
        remove_from_manifest(scheduler, json_array_get(scheduler->begun, i));
    stage->held = true;
}

/* Puts the stage last in the manifest, in place of the oldest of its kind beyond the limit. */
static void add_to_manifest(struct scheduler *scheduler, const struct stage *stage) {
    json_t *stages = scheduler->store.stages;
    remove_from_manifest(scheduler, stage->entry);
    json_array_append(stages, stage->entry);
    if (stage->most_kept == 0)
        return;
    int of_kind = 0;
    for (size_t i = json_array_size(stages); i > 0; i--) {
        if (!same_field(json_array_get(stages, i - 1), stage->entry, "kind"))
            continue;
        of_kind++;
        if (of_kind > stage->most_kept)
            json_array_remove(stages, i - 1);
    }
}

static double unsaved_bytes(const struct scheduler *scheduler) {
    double bytes = 0;
    for (const struct stage *stage = scheduler->newest; stage; stage = stage->older)
        bytes += stage->unsaved;
    return bytes;
}

/* Oldest first, so that stages with equal keys are found again in their order. */
static bool write_stages(struct scheduler *scheduler, double most_bytes) {
    struct stage *oldest = scheduler->newest;
    while (oldest && oldest->older)
        oldest = oldest->older;
    for (struct stage *stage = oldest, *newer = NULL; stage; stage = newer) {
        newer = stage->newer;
        if (stage->unsaved > 0) {
            if (!stage->write(stage, most_bytes))
                return false;
            add_to_manifest(scheduler, stage);
        }
        if (stage->held)
            stage_end(stage);
    }
    return true;
}

static void read_clock(struct scheduler *scheduler) {
    scheduler->now = largest_across(scheduler->ctx, wall_seconds() - scheduler->opened);
}

/* A failure costs the run nothing but this checkpoint. */
static void save(struct scheduler *scheduler, double most_bytes) {
    context *ctx = scheduler->ctx;
    double bytes = unsaved_bytes(scheduler);
    if (bytes == 0 && !scheduler->failing)
        return;
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    double started = scheduler->now;
    bool ok = write_stages(scheduler, most_bytes) && store_publish(&scheduler->store);
    if (!ok && !scheduler->failing)
        warning(ctx, "no checkpoint was saved%s: %s",
                scheduler->store.published ? ", and the last one stands" : "", ctx->message);
    clear_error(ctx);
    scheduler->failing = !ok;
    scheduler->has_saved = scheduler->has_saved || ok;
    read_clock(scheduler);
    scheduler->last_save = scheduler->now;
    scheduler->writing += scheduler->now - started;
    bytes -= unsaved_bytes(scheduler);
    if (ok && bytes >= LEAST_TIMED_BYTES)
        scheduler->rate = bytes / fmax(scheduler->now - started, 1e-6);
    phase_leave(ctx, outer);
}

/* At the default interval a slow disk falls behind, rather than hold up the fit. The first round
 * may go by a rate that is only assumed. */
static void save_if_due(struct scheduler *scheduler) {
    double elapsed = scheduler->now - scheduler->last_save;
    if (scheduler->settings.interval > 0) {
        if (elapsed >= scheduler->settings.interval)
            save(scheduler, INFINITY);
        return;
    }
    if (elapsed < DEFAULT_INTERVAL)
        return;
    for (int round = 0; round < 2; round++) {
        double allowed = DEFAULT_SHARE * scheduler->now - scheduler->writing;
        if (allowed > 0 && (round == 0 || !scheduler->failing))
            save(scheduler, allowed * scheduler->rate / SAFETY);
    }
}

/* Might one more step, and writing all that is unsaved by then, overrun the limit? */
static bool is_late(const struct scheduler *scheduler) {
    double writing = (unsaved_bytes(scheduler) + scheduler->growth) / scheduler->rate;
    return scheduler->now + SAFETY * (scheduler->step + writing) >= scheduler->limit;
}

/* The time between two phases says nothing about a step of either, unless they take turns. */
static void measure_step(struct scheduler *scheduler, const char *what) {
    if (strncmp(what, scheduler->phase, sizeof scheduler->phase - 1) == 0 ||
        (scheduler->within && is_within_exclusive(scheduler)))
        scheduler->step = fmax(scheduler->now - scheduler->last_step, 0.9 * scheduler->step);
    scheduler->within = is_within_exclusive(scheduler);
    snprintf(scheduler->phase, sizeof scheduler->phase, "%s", what);
    scheduler->growth = fmax(unsaved_bytes(scheduler) - scheduler->unsaved_before, 0);
}

static bool is_saved(const struct scheduler *scheduler, const char *what) {
    for (const struct stage *stage = scheduler->newest; stage; stage = stage->older)
        if (!stage->held && stage->phase && (stage->exclusive || strcmp(stage->phase, what) == 0))
            return true;
    return false;
}

static void note_unsaved_phase(struct scheduler *scheduler, const char *what) {
    if (is_saved(scheduler, what) || !is_first_mention(scheduler, what))
        return;
    enum phase outer = phase_enter(scheduler->ctx, PHASE_CHECKPOINT);
    note(scheduler->ctx,
         "checkpoint: the phase '%s' is not saved; a resumed run goes through it anew", what);
    phase_leave(scheduler->ctx, outer);
}

/* The directory's name follows these words. */
static const char *describe_next_run(const struct scheduler *scheduler) {
    bool published = scheduler->store.published;
    if (published && scheduler->failing)
        return "saving failed, so the next run resumes from the earlier checkpoint in";
    if (published)
        return "run the same command to resume from the checkpoint in";
    if (scheduler->failing)
        return "saving failed, so the next run starts afresh: nothing is in";
    return "the next run starts afresh, as there was nothing to save in";
}

static bool stop(const struct scheduler *scheduler, const char *what) {
    mercer_reason reason = MERCER_REASON_TIME_LIMIT;
    const char *cause = "ahead of the time limit";
    const char *advice = "";
    if (scheduler->ctx->stop_requested) {
        reason = MERCER_REASON_STOP_REQUEST;
        cause = "on request";
    } else if (!scheduler->has_saved && !scheduler->failing) {
        advice = ". This launch saved nothing new: give it more time or more ranks";
    }
    return fail_because(scheduler->ctx, reason, "stopped %s in the phase '%s'%s; %s %s%s", cause,
                        what, is_saved(scheduler, what) ? "" : ", which is not itself saved",
                        describe_next_run(scheduler), scheduler->settings.directory, advice);
}

static bool safe_point(context *ctx, const char *what) {
    struct scheduler *scheduler = scheduler_of(ctx);
    enum { NOW, STOP_REQUESTED, FAILED };
    double agreed[] = {[NOW] = wall_seconds() - scheduler->opened,
                       [STOP_REQUESTED] = ctx->stop_requested,
                       [FAILED] = ctx->status != MERCER_OK};
    max_across(ctx, agreed, COUNT_OF(agreed));
    if (agreed[FAILED] > 0) /* an error that a failed save must not clear */
        return agree(ctx);
    scheduler->now = agreed[NOW];
    ctx->stop_requested = agreed[STOP_REQUESTED] > 0;
    measure_step(scheduler, what);
    note_unsaved_phase(scheduler, what);
    if (ctx->stop_requested || is_late(scheduler))
        save(scheduler, INFINITY);
    else
        save_if_due(scheduler);
    scheduler->last_step = scheduler->now;
    scheduler->unsaved_before = unsaved_bytes(scheduler);
    if (ctx->stop_requested || is_late(scheduler))
        return stop(scheduler, what);
    return true;
}

/* Late in a launch, what follows may well be cut short, and would then never get further. */
bool stage_last_step(struct stage *stage) {
    if (!stage)
        return true;
    struct scheduler *scheduler = scheduler_of(stage->pool.ctx);
    if (!progress_step(scheduler->ctx, stage->phase, 1))
        return false;
    if (scheduler->now > scheduler->limit / 3)
        save(scheduler, INFINITY);
    return true;
}

bool checkpoint_open(context *ctx, const struct checkpoint_settings *settings) {
    struct scheduler *scheduler = calloc(1, sizeof *scheduler);
    if (any_across(ctx, !scheduler) || !scheduler) {
        free(scheduler);
        return fail(ctx, MERCER_ERROR_RESOURCE, "out of memory");
    }
    double now = wall_seconds();
    *scheduler = (struct scheduler){
        .hook = {.safe_point = safe_point},
        .ctx = ctx,
        .settings = *settings,
        .begun = json_array(),
        .announced = json_object(),
        .opened = now,
        .limit = -largest_across(ctx, now + settings->margin - settings->deadline),
        .rate = ASSUMED_RATE};
    ctx->checkpoint = &scheduler->hook;
    report_set(ctx, "resumed", json_false());
    return store_open(ctx, settings->directory, &scheduler->store);
}

void checkpoint_close(context *ctx, bool finished) {
    struct scheduler *scheduler = scheduler_of(ctx);
    if (!scheduler)
        return;
    end_stages_after(scheduler, NULL);
    if (finished)
        store_clear(&scheduler->store);
    store_close(&scheduler->store);
    json_decref(scheduler->begun);
    json_decref(scheduler->announced);
    free(scheduler);
    ctx->checkpoint = NULL;
}
