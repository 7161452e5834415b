#include "solve/linear/resume.h"

#include "core/progress.h"
#include "solve/linear/saddle_point.h"

#include <stdio.h>

/* Loose, because a system may be built from earlier solutions. The residual has the last word. */
static const double KEY_TOLERANCE = 1e-9;

/* The first column of K stands for the kernel in the key. */
static bool begin_stage(const struct linear_system *system, const char *solver, int64_t columns,
                        const double *y, struct stage **stage) {
    context *ctx = operator_context(system->kernel);
    const struct layout *layout = operator_layout(system->kernel);
    struct pool pool = {.ctx = ctx};
    struct stage_key key = {.kind = "solution"};
    snprintf(key.label, sizeof key.label, "%lld x %lld, basis %lld, solver %s",
             (long long)layout->total, (long long)columns, (long long)system->basis_count, solver);
    enum phase outer = phase_enter(ctx, PHASE_CHECKPOINT);
    double *column = NEW(&pool, layout->count, double);
    bool ok = agree(ctx) && operator_columns(system->kernel, 1, &(int64_t){0}, column);
    if (ok) {
        key_add_array(ctx, &key, layout, 1, column, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, 1, system->scale, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, 1, system->shift, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, system->basis_count, system->basis, KEY_TOLERANCE);
        key_add_array(ctx, &key, layout, columns, y, KEY_TOLERANCE);
        *stage = stage_begin(ctx, &key);
    }
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}

bool solution_recall(const struct linear_system *system, const char *solver, int64_t columns,
                     const double *y, struct linear_solution *solution, struct stage **stage,
                     const char **saved_by) {
    if (system->factor || !checkpoint_active(operator_context(system->kernel)))
        return true;
    if (!begin_stage(system, solver, columns, y, stage))
        return false;
    if (!*stage || stage_saved_columns(*stage) != columns)
        return true;
    enum cg_end end = CG_CONVERGED;
    struct saddle_point_method check_only = {.exact = true};
    bool ok = stage_load(*stage, operator_layout(system->kernel), columns, solution->x) &&
              saddle_point_solve(system, &check_only, columns, y, solution, &end);
    *saved_by = json_string_value(json_object_get((*stage)->entry, "solver"));
    solution->effort.iterations = json_field((*stage)->entry, "iterations");
    return ok;
}

void solution_keep(struct stage *stage, const struct layout *layout, const char *solver,
                   int64_t columns, const struct linear_solution *solution) {
    json_object_set_new(stage->entry, "solver", json_string(solver));
    json_object_set_new(stage->entry, "iterations", json_integer(solution->effort.iterations));
    stage_finish(stage, layout, columns, solution->x);
}
