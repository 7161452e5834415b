/* All that steers the solver is saved, so a resumed solve takes the same path on any ranks, and
 * computes no kernel value again but those of its cache. */
#include "solve/qp/resume.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/report.h"
#include "solve/qp/smo.h"

#include <stdio.h>

enum { SOLVED_COLUMNS = 2 };

/* Checkpoints record the figures in this order. */
enum {
    STEP,
    FIRST_VIOLATION,
    GOAL,
    SQUARED_LENGTH,
    DONE,
    ITERATIONS,
    LARGEST_ENTRY,
    STATE_FIGURES
};

/* The last saved column. A row that stays for the next working set adds its place among those. */
enum { ROW_ASIDE, ROW_ACTIVE, ROW_KEPT };

bool qp_key_add_solver(context *ctx, struct stage_key *key, const struct kernel *kernel,
                       const struct qp_settings *settings) {
    struct pool pool = {.ctx = ctx};
    struct kernel view = *kernel; /* only read */
    double **values = NEW(&pool, kernel_tunables(&view, NULL), double *);
    int64_t count = values ? kernel_tunables(&view, values) : 0;
    key->figures[key->count] = log(settings->tolerance);
    for (int64_t k = 0; k < count; k++)
        key->figures[key->count] += log(*values[k]) * sqrt((double)k + 2);
    key->slacks[key->count++] = QP_KEY_TOLERANCE * pow((double)count + 2, 1.5);
    pool_release(&pool);
    return agree(ctx);
}

bool qp_stage_write(struct stage *stage, const struct layout *layout, int64_t columns,
                    const double *values) {
    json_t *listing = array_write(stage->pool.ctx, layout, columns, values);
    if (!listing)
        return false;
    json_array_clear(stage->parts);
    json_array_append_new(stage->parts, listing);
    stage->unsaved = 0;
    return true;
}

void qp_stage_leave(struct stage *stage, bool solved, const struct layout *layout, int64_t columns,
                    const double *values) {
    if (!stage || !solved) {
        stage_end(stage);
        return;
    }
    stage->state = NULL; /* the owner's is about to go */
    stage_finish(stage, layout, columns, values);
}

static bool write_state(struct stage *stage, double most_bytes) {
    (void)most_bytes;
    const struct smo *s = stage->state;
    memset(s->change, 0, (size_t)s->count * sizeof *s->change);
    for (int64_t k = 0; k < s->columns.count; k++)
        s->change[s->columns.active[k]] = ROW_ACTIVE;
    for (int64_t k = 0; k < s->set.kept_count; k++)
        if (layout_owns(s->problem->layout, s->set.kept[k]))
            s->change[s->set.kept[k] - s->first] = (double)(ROW_KEPT + k);
    if (!qp_stage_write(stage, s->problem->layout, SMO_COLUMNS, s->values))
        return false;
    double figures[STATE_FIGURES] = {[STEP] = s->step,
                                     [FIRST_VIOLATION] = s->first_violation,
                                     [GOAL] = s->goal,
                                     [SQUARED_LENGTH] = s->squared_length,
                                     [DONE] = s->done,
                                     [ITERATIONS] = (double)s->iterations,
                                     [LARGEST_ENTRY] = s->largest_entry};
    json_object_set_new(stage->entry, "state", json_from_numbers(figures, STATE_FIGURES));
    return true;
}

static bool restore_rows(struct smo *s) {
    int64_t active = 0;
    int64_t kept = 0;
    for (int64_t i = 0; i < s->count; i++) {
        double place = s->change[i] - ROW_KEPT;
        if (s->change[i] != ROW_ASIDE)
            s->positions[active++] = i;
        if (place >= 0 && place < (double)s->set.capacity) {
            s->set.kept[(int64_t)place] = s->first + i;
            kept++;
        }
    }
    s->set.kept_count = min64(count_across(s->ctx, kept), s->set.capacity);
    overlay_across(s->ctx, s->set.kept, s->set.kept_count * (int64_t)sizeof *s->set.kept);
    if (active < s->count)
        qp_columns_shrink(&s->columns, active, s->positions);
    return agree(s->ctx);
}

static bool take_state(struct smo *s, const double *figures) {
    s->step = (enum smo_step)figures[STEP];
    s->first_violation = figures[FIRST_VIOLATION];
    s->goal = figures[GOAL];
    s->squared_length = figures[SQUARED_LENGTH];
    s->done = figures[DONE];
    s->iterations = (int64_t)figures[ITERATIONS];
    s->largest_entry = figures[LARGEST_ENTRY];
    stage_resumed(s->stage, 0, "the coefficients of an unfinished fit");
    return smo_grow_set(s) && restore_rows(s);
}

static void take_solution(struct smo *s) {
    memcpy(s->checked_values, s->values, SOLVED_COLUMNS * (size_t)s->count * sizeof *s->values);
    s->step = SMO_CHECKED;
    s->iterations = json_field(s->stage->entry, "iterations");
    stage_resumed(s->stage, 0, "the coefficients of a finished fit");
}

/* A value that was on a bound must be on it still. */
static void snap_to_bounds(struct smo *s) {
    for (int64_t i = 0; i < s->count; i++) {
        double bound = qp_bound_beyond(s->problem, i, s->values[i]);
        if (fabs(s->values[i]) * (1 + QP_KEY_TOLERANCE) >= fabs(bound))
            s->values[i] = bound;
    }
}

bool smo_resume(struct smo *s) {
    const struct qp_problem *p = s->problem;
    if (!checkpoint_active(s->ctx))
        return true;
    struct stage_key key = {
        .kind = "programme",
        .count = 2,
        .figures = {p->epsilon, p->sum},
        .slacks = {QP_KEY_TOLERANCE * p->epsilon, QP_KEY_TOLERANCE * fabs(p->sum)}};
    snprintf(key.label, sizeof key.label, "%lld rows", (long long)s->total);
    key_add_array(s->ctx, &key, p->layout, 1, p->targets, QP_KEY_TOLERANCE);
    key_add_array(s->ctx, &key, p->layout, 1, p->lower, QP_KEY_TOLERANCE);
    key_add_array(s->ctx, &key, p->layout, 1, p->upper, QP_KEY_TOLERANCE);
    if (!qp_key_add_solver(s->ctx, &key, p->kernel, s->settings))
        return false;
    struct stage *stage = stage_begin(s->ctx, &key);
    s->stage = stage;
    if (!stage)
        return true;
    stage->phase = "solving";
    stage->write = write_state;
    stage->state = s;
    int64_t saved = stage_saved_columns(stage);
    double figures[STATE_FIGURES];
    bool unfinished =
        saved == SMO_COLUMNS &&
        json_to_numbers(json_object_get(stage->entry, "state"), figures, STATE_FIGURES);
    if (!unfinished && saved != SOLVED_COLUMNS)
        return true;
    if (!stage_load(stage, p->layout, saved, s->values))
        return false;
    snap_to_bounds(s);
    if (unfinished)
        return take_state(s, figures);
    take_solution(s);
    return true;
}

bool smo_safe_point(struct smo *s) {
    if (s->stage)
        s->stage->unsaved = (double)s->total * SMO_COLUMNS * sizeof *s->values;
    return progress_step(s->ctx, "solving", s->done);
}

void smo_leave(struct smo *s, bool solved) {
    if (s->stage && solved)
        json_object_set_new(s->stage->entry, "iterations", json_integer(s->iterations));
    qp_stage_leave(s->stage, solved, s->problem->layout, SOLVED_COLUMNS, s->values);
}
