/* Each solver of the table bids against the cheapest before it. Those that expect to win are tried
 * from the last to the first, so that the surest is the last resort. */
#include "solve/linear/linear.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "linalg/cost.h"
#include "operator/basis.h"
#include "solve/intercept.h"
#include "solve/linear/factor.h"
#include "solve/linear/preconditioner/conditional_variance.h"
#include "solve/linear/resume.h"
#include "solve/residual.h"

#include <math.h>
#include <string.h>

#define LINEAR_SOLVER_ADDRESS(name) &name##_solver,
const struct linear_solver *const linear_solvers[] = {LINEAR_SOLVERS(LINEAR_SOLVER_ADDRESS)};

const struct linear_solver *linear_solver_named(const char *name) {
    if (!name)
        return NULL;
    for (int i = 0; i < LINEAR_SOLVER_COUNT; i++)
        if (strcmp(linear_solvers[i]->name, name) == 0)
            return linear_solvers[i];
    return NULL;
}

static void put_first(struct linear_order *order, int solver, double fallback_cost) {
    for (int k = order->count; k > 0; k--) {
        order->solvers[k] = order->solvers[k - 1];
        order->fallback_costs[k] = order->fallback_costs[k - 1];
    }
    order->solvers[0] = solver;
    order->fallback_costs[0] = fallback_cost;
    order->count++;
}

struct linear_order linear_choose(const struct linear_problem *problem,
                                  const struct linear_solver *asked, const char **why_not) {
    struct linear_order order = {0};
    double cheapest = INFINITY;
    *why_not = NULL;
    for (int i = 0; i < LINEAR_SOLVER_COUNT; i++) {
        struct linear_bid bid = {.cost = INFINITY};
        if (asked)
            bid.fits = linear_solvers[i] == asked;
        else
            bid = linear_solvers[i]->bid(problem, cheapest);
        if (!bid.fits)
            continue;
        *why_not = bid.why_not;
        if (!bid.why_not)
            put_first(&order, i, cheapest);
        cheapest = fmin(cheapest, bid.cost);
    }
    return order;
}

struct linear_problem linear_problem(struct operator_traits traits, struct placement place,
                                     double room, const struct linear_settings *settings,
                                     int64_t columns) {
    return (struct linear_problem){
        .traits = traits,
        .place = place,
        .columns = columns,
        .tolerance = settings->tolerance,
        .memory = room - saddle_point_bytes(place, traits.order, columns),
        .addresses = INFINITY,
        .device_memory = place.device ? device_usable_bytes(place.device) : INFINITY,
        .repeated = settings->quiet,
        .preconditioner = settings->preconditioner};
}

/* Measures the system, and orders the solvers. Tiles that an earlier solve stored count as free. */
static bool survey(struct pool *pool, struct linear_run *run, int64_t columns,
                   struct system_diagonal *diagonal, struct linear_order *order) {
    context *ctx = run->ctx;
    struct linear_operator *kernel = run->system->kernel;
    struct placement place = operator_placement(kernel);
    int64_t n = operator_traits(kernel).order;
    const struct linear_solver *asked =
        run->system->factor ? &cholesky_solver : run->settings->solver;
    if (!system_diagonal_create(pool, run->system, diagonal) ||
        !memory_require_for(ctx, saddle_point_bytes(place, n, columns),
                            BECAUSE(REASON_MEMORY_ITERATION)))
        return false;
    double stored = -largest_across(ctx, -operator_stored(kernel).bytes);
    double room = memory_available(ctx) + stored;
    run->problem = linear_problem(operator_traits(kernel), place, room, run->settings, columns);
    run->problem.diagonal = diagonal;
    if (place.device)
        run->problem.device_memory = -largest_across(ctx, -device_room(ctx));
    run->problem.addresses = memory_mappable(ctx) + stored - (room - run->problem.memory);

    /* The smallest eigenvalues lie some way below the typical conditional variance. */
    bool may_iterate = asked ? !asked->factors : n > SMALL_ORDER;
    double share = 0;
    if (may_iterate && !conditional_variance_share(kernel, &share))
        return false;
    run->problem.likely_floor = diagonal->smallest_shift + share / 4 * diagonal->trace / (double)n;

    /* Ranks on different processors round differently, so rank 0 decides. */
    *order = linear_choose(&run->problem, asked, &run->why_not);
    broadcast(ctx, order, sizeof *order, 0);
    return true;
}

static bool refuse_unconverged(const struct linear_run *run) {
    const struct linear_effort *effort = &run->solution->effort;
    double bytes = dense_factor.estimate(run->problem.place, run->problem.traits.order).bytes;
    struct reason reason = {.code = REASON_LINEAR_STOPPED,
                            .solver = effort->solver->name,
                            .iterations = effort->iterations,
                            .residual = effort->residual,
                            .tolerance = run->settings->tolerance,
                            .bytes = total_across(run->ctx, bytes)};
    if (run->end == CG_INDEFINITE)
        reason.code = REASON_INDEFINITE_SYSTEM;
    else if (run->end == CG_STALLED)
        reason.code = REASON_LINEAR_STALLED;
    return fail_for(run->ctx, MERCER_ERROR_NUMERICAL, reason);
}

/* Without a basis, the residual is relative to all of y, so a large mean could hide errors that are
 * large beside y's spread. This finds the smallest ratio of a target's spread to its norm. Where
 * the misfit D x is larger than the spread, it counts instead. */
static bool find_varying_share(const struct linear_run *run, double *share) {
    const struct linear_system *system = run->system;
    int64_t rows = operator_layout(system->kernel)->count;
    struct pool pool = {.ctx = run->ctx};
    double *work = NEW(&pool, rows, double);
    struct basis constant;
    bool ok = agree(run->ctx);
    if (ok)
        intercept_column(system_points(system->kernel), system->scale, work);
    ok = ok && basis_create(&pool, rows, 1, work, &constant);
    for (int64_t c = 0; ok && c < run->problem.columns; c++) {
        double whole = 0;
        double spread = 0;
        double misfit = 0;
        memcpy(work, run->y + c * rows, (size_t)rows * sizeof *work);
        column_norms(run->ctx, rows, 1, work, &whole);
        basis_project(&constant, 2, 1, work, NULL);
        column_norms(run->ctx, rows, 1, work, &spread);
        for (int64_t i = 0; i < rows; i++)
            work[i] = system_shift(system, i) * run->solution->x[i + c * rows];
        column_norms(run->ctx, rows, 1, work, &misfit);
        if (whole > 0)
            *share = fmin(*share, fmax(spread, misfit) / whole);
    }
    pool_release(&pool);
    return ok;
}

static bool accept_direct(const struct linear_run *run) {
    const struct linear_settings *settings = run->settings;
    double residual = run->solution->effort.residual;
    double share = 1;
    if (residual <= settings->tolerance)
        return true;
    if (run->system->basis_count == 0 && !find_varying_share(run, &share))
        return false;
    struct finished_solve solve = {.residual = residual,
                                   .limit =
                                       fmax(settings->tolerance, share * settings->rounding_limit),
                                   .shift = run->problem.diagonal->smallest_shift,
                                   .trace = run->problem.diagonal->trace};
    return residual_accept(run->ctx, solve);
}

static bool try_in_turn(struct linear_run *run, const struct linear_order *order) {
    const struct linear_settings *settings = run->settings;
    struct linear_effort *effort = &run->solution->effort;
    run->end = CG_TOO_SLOW;
    for (int k = 0; k < order->count; k++) {
        const struct linear_solver *solver = linear_solvers[order->solvers[k]];
        *effort = (struct linear_effort){.solver = solver};
        if (solver->factors)
            operator_forget(run->system->kernel);
        if (run->why_not && !settings->quiet)
            note(run->ctx, "solver: %s, as %s", solver->name, run->why_not);
        if (!solver->solve(run, order->fallback_costs[k]))
            return false;
        if (run->end != CG_CONVERGED)
            continue;
        if (solver->exact && !settings->quiet)
            return accept_direct(run);
        return true;
    }
    return refuse_unconverged(run);
}

static bool solve_afresh(struct linear_run *run, int64_t columns) {
    struct pool pool = {.ctx = run->ctx};
    struct system_diagonal diagonal;
    struct linear_order order;
    bool ok = survey(&pool, run, columns, &diagonal, &order) && try_in_turn(run, &order);
    run->problem.diagonal = NULL;
    pool_release(&pool);
    return ok;
}

bool linear_solve(const struct linear_system *system, const struct linear_settings *settings,
                  int64_t columns, const double *y, struct linear_solution *solution) {
    struct linear_run run = {.ctx = operator_context(system->kernel),
                             .system = system,
                             .settings = settings,
                             .y = y,
                             .solution = solution};
    struct linear_effort *effort = &solution->effort;
    struct stage *stage = NULL;
    const char *saved_by = NULL;
    enum phase outer = phase_enter(run.ctx, PHASE_SOLVE);
    *effort = (struct linear_effort){0};
    const char *asked = settings->solver ? settings->solver->name : "auto";
    bool ok = solution_recall(system, asked, columns, y, solution, &stage, &saved_by);
    effort->solver = linear_solver_named(saved_by);
    bool recalled = ok && effort->solver && effort->residual <= settings->tolerance;
    if (recalled)
        stage_resumed(stage, 0, "linear systems that were solved");
    else
        ok = ok && solve_afresh(&run, columns);
    phase_leave(run.ctx, outer);
    if (ok && stage && !recalled && effort->residual <= settings->tolerance)
        solution_keep(stage, operator_layout(system->kernel), effort->solver->name, columns,
                      solution);
    else
        stage_end(stage);
    return ok;
}

bool linear_foresee(const struct linear_system *system, const struct linear_settings *settings,
                    int64_t columns, struct linear_choice *choice) {
    struct linear_run run = {
        .ctx = operator_context(system->kernel), .system = system, .settings = settings};
    struct pool pool = {.ctx = run.ctx};
    struct system_diagonal diagonal;
    struct linear_order order;
    bool ok = survey(&pool, &run, columns, &diagonal, &order);
    *choice = (struct linear_choice){0};
    for (int k = 0; ok && k < order.count; k++) {
        const struct linear_solver *solver = linear_solvers[order.solvers[k]];
        choice->solver = solver;
        if (solver->foresee)
            ok = solver->foresee(&run, order.fallback_costs[k], choice);
        if (choice->solver)
            break;
    }
    pool_release(&pool);
    return ok;
}
