/* The solver that iterates: preconditioned conjugate gradients, on as many stored tiles as fit.
 * Products between the checks of the true residual are in single precision where that will do. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/report.h"
#include "kernel/tile_product.h"
#include "solve/linear/linear.h"
#include "solve/linear/preconditioner/choose.h"
#include "solve/linear/preconditioner/iteration_cost.h"

#include <math.h>
#include <stdio.h>

enum { MOST_ITERATIONS = 5000, GUESSED_ITERATIONS = 100 };

static bool may_beat(const struct linear_problem *problem, double fallback_cost) {
    if (!iteration_attainable(problem, problem->likely_floor))
        return false;
    bool sure = iteration_attainable(problem, problem->diagonal->smallest_shift);
    return preconditioner_least_cost(problem) < (sure ? SURE_SHARE : RISKED_SHARE) * fallback_cost;
}

static const char *why_not(const struct linear_problem *problem, double fallback_cost) {
    if (!isfinite(fallback_cost))
        return NULL;
    if (problem->traits.order <= SMALL_ORDER)
        return "the problem is small";
    if (problem->traits.may_be_indefinite && !problem->traits.tabulated)
        return "only a factorisation shows whether this kernel is positive definite";
    if (!problem->diagonal || may_beat(problem, fallback_cost))
        return NULL;
    if (problem->columns > FEW_VECTORS)
        return "one factorisation serves many targets";
    return "the system may be too ill-conditioned to iterate";
}

/* Only building the preconditioner shows the cost. */
static struct linear_bid bid(const struct linear_problem *problem, double fallback_cost) {
    return (struct linear_bid){
        .fits = true, .cost = INFINITY, .why_not = why_not(problem, fallback_cost)};
}

/* Without a look at the spectrum, the most that it is likely to take. */
static struct linear_choice guess_choice(const struct linear_problem *problem) {
    return (struct linear_choice){.preconditioner =
                                      preconditioner_largest(problem, problem->traits.order / 4),
                                  .precision = DOUBLE,
                                  .iterations = GUESSED_ITERATIONS};
}

static struct estimate estimate(const struct linear_problem *problem,
                                const struct linear_choice *seen) {
    int64_t n = problem->traits.order;
    struct linear_choice choice = seen ? *seen : guess_choice(problem);
    bool stores = iteration_stores(problem, choice.precision, choice.iterations);
    struct footprint footprint = preconditioner_footprint(problem, &choice.preconditioner);
    double room = stores ? problem->memory - footprint.kept : 0;
    struct estimate whole = product_estimate(&problem->traits, problem->place, choice.precision,
                                             room, choice.iterations, problem->columns);
    if (choice.precision == SINGLE && (whole.short_of_memory || !stores))
        whole.work.entries *= problem->traits.single_entry_cost / problem->traits.entry_cost;
    whole.bytes = fmax(whole.bytes + footprint.kept, footprint.peak);
    whole.short_of_memory = whole.short_of_memory && stores;
    whole.work = work_plus(whole.work, 1,
                           preconditioner_work(problem, &choice.preconditioner, choice.iterations));
    whole.assumes = seen ? "the iterations that the spectrum suggests" : "100 iterations";
    whole.bound = !seen;
    whole.saved = (double)n * (double)problem->columns * sizeof(double);
    return whole;
}

/* Tiles that an earlier solve stored are kept if they suit this one. */
static bool store_tiles(struct linear_run *run, enum precision precision, bool stores) {
    struct linear_operator *kernel = run->system->kernel;
    struct stored_tiles stored = operator_stored(kernel);
    bool unsuited = stored.precision != precision || (stores && stored.share == 0);
    if (!any_across(run->ctx, unsuited))
        return true;
    operator_forget(kernel);
    double workspace =
        saddle_point_bytes(run->problem.place, run->problem.traits.order, run->problem.columns);
    return operator_store(kernel, precision, stores ? memory_available(run->ctx) - workspace : 0);
}

static void report_choice(const struct linear_run *run, const struct linear_choice *choice) {
    context *ctx = run->ctx;
    double stored = total_across(ctx, operator_stored(run->system->kernel).share) / ctx->ranks;
    const struct preconditioner_size *size = &choice->preconditioner;
    char neighbors[64] = "";
    if (size->neighbors > 0)
        snprintf(neighbors, sizeof neighbors, " and %lld neighbours a %s",
                 (long long)size->neighbors, preconditioners[size->type]->neighbors_of);
    note(ctx,
         "solver: cg, expecting about %.0f iterations with a preconditioner of rank %lld%s; "
         "%.0f%% of K is stored, in %s precision",
         choice->iterations, (long long)size->rank, neighbors, 100 * stored,
         choice->precision == SINGLE ? "single" : "double");
    report_text(ctx, "preconditioner", preconditioner_names[size->type]);
    report_integer(ctx, "preconditioner_rank", size->rank);
    report_integer(ctx, "preconditioner_neighbors", size->neighbors);
    report_number(ctx, "stored_share", stored);
}

/* A true residual that differs much from the estimate costs the directions, so it is found before
 * rounding has come that close. Stored tiles have less of it. */
static double check_factor(const struct linear_problem *problem, enum precision precision,
                           bool stored) {
    if (precision == DOUBLE)
        return 0;
    double harmless = stored ? 1e-3 : 1e-4;
    if (single_precision_noise(problem->diagonal) < harmless * problem->likely_floor)
        return 1e-4;
    return 2e-3;
}

static bool iterate(struct linear_run *run, const struct linear_choice *choice,
                    struct linear_operator *preconditioner, double affordable,
                    double fallback_cost) {
    bool stores = any_across(
        run->ctx, iteration_stores(&run->problem, choice->precision, choice->iterations));
    struct saddle_point_method method = {.inverse = preconditioner, .accuracy = AS_STORED};
    method.stopping.check_factor = check_factor(&run->problem, choice->precision, stores);
    broadcast(run->ctx, &method.stopping.check_factor, sizeof(double), 0);
    if (!store_tiles(run, choice->precision, stores))
        return false;
    if (!run->settings->quiet)
        report_choice(run, choice);
    run->why_not = "iterating did not reach the tolerance in time";
    if (!linear_attempt(run, method, MOST_ITERATIONS, affordable))
        return false;

    bool rounding = run->end == CG_STALLED || run->end == CG_INDEFINITE;
    if (!rounding || choice->precision == DOUBLE || isfinite(fallback_cost))
        return true;
    if (!run->settings->quiet)
        note(run->ctx,
             "solver: no convergence with K in single precision; starting again in double");
    method.stopping.check_factor = 0;
    return store_tiles(run, DOUBLE, stores) &&
           linear_attempt(run, method, MOST_ITERATIONS, INFINITY);
}

static bool make_plan(struct pool *pool, struct linear_run *run, double fallback_cost,
                      struct pivoted_cholesky *factor, struct iteration_plan *plan) {
    const struct linear_problem *problem = &run->problem;
    if (problem->preconditioner && !preconditioner_serves(problem->preconditioner, problem)) {
        fail_for(run->ctx, MERCER_ERROR_USAGE, BECAUSE(REASON_NO_NEARNESS));
        return false;
    }
    /* The plan counts an earlier solve's tiles as free memory, and may grow into it. */
    struct preconditioner_size largest = preconditioner_largest(problem, problem->traits.order);
    largest.precision = DOUBLE;
    double vectors = saddle_point_bytes(problem->place, problem->traits.order, problem->columns);
    if (!memory_fits(run->ctx, vectors + preconditioner_footprint(problem, &largest).peak))
        operator_forget(run->system->kernel);
    return preconditioner_choose(pool, run->system, problem, fallback_cost, factor, plan);
}

/* Collective. It has no solver unless the plan is worthwhile. */
static struct linear_choice choice_from(const struct linear_run *run,
                                        const struct iteration_plan *plan) {
    struct linear_choice choice = {.solver = plan->worthwhile ? &cg_solver : NULL,
                                   .preconditioner = plan->size,
                                   .precision = iteration_precision(&run->problem),
                                   .iterations = plan->iterations};
    broadcast(run->ctx, &choice.precision, sizeof choice.precision, 0);
    return choice;
}

static bool foresee(struct linear_run *run, double fallback_cost, struct linear_choice *choice) {
    struct pool pool = {.ctx = run->ctx};
    struct pivoted_cholesky factor;
    struct iteration_plan plan;
    bool ok = make_plan(&pool, run, fallback_cost, &factor, &plan);
    if (ok)
        *choice = choice_from(run, &plan);
    pool_release(&pool);
    return ok;
}

/* Stored tiles give way to the preconditioner. */
static bool make_room(struct linear_run *run, const struct preconditioner_size *size) {
    double bytes = preconditioner_footprint(&run->problem, size).extra;
    if (!any_across(run->ctx, bytes > 0) || memory_fits(run->ctx, bytes))
        return true;
    operator_forget(run->system->kernel);
    return memory_require_for(run->ctx, bytes, BECAUSE(REASON_MEMORY_ITERATION));
}

static bool plan_and_iterate(struct pool *pool, struct linear_run *run, double fallback_cost) {
    struct pivoted_cholesky factor;
    struct iteration_plan plan;
    if (!make_plan(pool, run, fallback_cost, &factor, &plan))
        return false;
    if (!plan.worthwhile) {
        run->end = CG_TOO_SLOW;
        run->why_not = "the spectrum falls too slowly for iterating to pay";
        return true;
    }
    if (!make_room(run, &plan.size))
        return false;
    struct linear_choice choice = choice_from(run, &plan);
    struct preconditioner_request request = {
        .system = run->system, .problem = &run->problem, .size = plan.size, .factor = &factor};
    struct linear_operator *preconditioner = preconditioner_build(pool, &request);
    return preconditioner && iterate(run, &choice, preconditioner, plan.affordable, fallback_cost);
}

static bool solve(struct linear_run *run, double fallback_cost) {
    struct pool pool = {.ctx = run->ctx};
    bool ok = plan_and_iterate(&pool, run, fallback_cost);
    pool_release(&pool);
    return ok;
}

const struct linear_solver cg_solver = {
    .name = "cg", .bid = bid, .estimate = estimate, .solve = solve, .foresee = foresee};
