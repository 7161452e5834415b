#include "solve/linear/resume.h"

#include "checkpoint/checkpoint.h"
#include "core/progress.h"
#include "solve/linear/saddle_point.h"

#include <stdio.h>
#include <string.h>

/* Loose, because a system may be built from earlier solutions. The residual has the last word. */
static const double KEY_TOLERANCE = 1e-9;

/* The kernel shows in the first column of K. */
static bool begin(const struct linear_system *system, const struct linear_settings *settings,
                  int64_t columns, const double *y, struct stage **stage) {
    context *ctx = system->gram->ctx;
    const struct layout *layout = system->gram->layout;
    struct pool pool = {.ctx = ctx};
    struct stage_key key = {.kind = "solution"};
    snprintf(key.label, sizeof key.label, "%lld x %lld, basis %lld, solver %s",
             (long long)layout->total, (long long)columns, (long long)system->basis_count,
             solver_names[settings->solver]);
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    double *column = NEW(&pool, layout->count, double);
    bool ok = agree(ctx) && gram_columns(system->gram, 1, &(int64_t){0}, column);
    if (ok) {
        key_add_array(ctx, &key, layout, 1, column, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, 1, system->form.scale, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, 1, system->form.shift, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, system->basis_count, system->basis, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, columns, y, KEY_TOLERANCE);
        *stage = stage_begin(ctx, &key);
    }
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}

static bool check_saved(struct stage *stage, const struct linear_system *system, int64_t columns,
                        const double *y, struct linear_solution *solution) {
    const char *saved = json_string_value(json_object_get(stage->entry, "solver"));
    enum cg_end end = CG_CONVERGED;
    enum phase outer = phase_enter(stage->pool.ctx, PHASE_SOLVE);
    bool ok =
        stage_load(stage, system->gram->layout, columns, solution->x) &&
        saddle_point_solve(system, &(struct attempt){.exact = true}, columns, y, solution, &end);
    phase_leave(stage->pool.ctx, outer);
    solution->solver = SOLVER_CHOLESKY;
    for (enum solver solver = SOLVER_MIXED; saved && solver <= SOLVER_CG; solver++)
        if (strcmp(saved, solver_names[solver]) == 0)
            solution->solver = solver;
    solution->iterations = json_field(stage->entry, "iterations");
    solution->flops = 0;
    return ok;
}

bool resume_or_solve(linear_solver *solve, const struct linear_system *system,
                     const struct linear_settings *settings, int64_t columns, const double *y,
                     struct linear_solution *solution) {
    if (system->factor || !checkpoint_active(system->gram->ctx))
        return solve(system, settings, columns, y, solution);
    struct stage *stage = NULL;
    bool ok = begin(system, settings, columns, y, &stage);
    bool saved = stage && stage_saved_columns(stage) == columns;
    ok = ok && (!saved || check_saved(stage, system, columns, y, solution));
    if (ok && saved && solution->residual <= settings->tolerance) {
        stage_resumed(stage, 0, "linear systems that were solved");
        stage_end(stage);
        return true;
    }
    ok = ok && solve(system, settings, columns, y, solution);
    if (ok && stage && solution->residual <= settings->tolerance) {
        json_object_set_new(stage->entry, "solver", json_string(solver_names[solution->solver]));
        json_object_set_new(stage->entry, "iterations", json_integer(solution->iterations));
        stage_finish(stage, system->gram->layout, columns, solution->x);
    } else {
        stage_end(stage);
    }
    return ok;
}
