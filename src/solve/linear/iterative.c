/* The solver that iterates: conjugate gradients, on as many stored tiles as fit. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/report.h"
#include "kernel/cross.h"
#include "operator/gram.h"
#include "solve/linear/linear.h"
#include "solve/linear/preconditioner/iteration_cost.h"
#include "solve/linear/preconditioner/preconditioner.h"

#include <math.h>
#include <stdio.h>

enum { MOST_ITERATIONS = 5000, GUESSED_ITERATIONS = 100 };

static const char *objection(const struct linear_problem *problem, double fallback_cost) {
    const struct conditioning *c = problem->conditioning;
    if (problem->traits.order <= SMALL_ORDER)
        return "the problem is small";
    if (problem->traits.may_be_indefinite && !problem->traits.tabulated)
        return "only a factorisation shows whether this kernel is positive definite";
    if (!c || (iteration_attainable(problem, c->likely_floor) &&
               preconditioner_least_cost(problem) <
                   (iteration_attainable(problem, c->smallest_shift) ? SURE_SHARE : RISKED_SHARE) *
                       fallback_cost))
        return NULL;
    return problem->columns > FEW_VECTORS ? "one factorisation serves many targets"
                                          : "the system may be too ill-conditioned to iterate";
}

/* Only building the preconditioner shows the cost. */
static struct bid bid(const struct linear_problem *problem, double fallback_cost) {
    return (struct bid){true, INFINITY,
                        isfinite(fallback_cost) ? objection(problem, fallback_cost) : NULL};
}

/* Without a look at the spectrum, the most that it is likely to take. */
static struct estimate estimate(const struct linear_problem *problem,
                                const struct linear_choice *seen) {
    int64_t n = problem->traits.order;
    struct linear_choice choice =
        seen ? *seen
             : (struct linear_choice){.size = preconditioner_largest(problem, n / 4),
                                      .precision = DOUBLE,

                                      .iterations = GUESSED_ITERATIONS};
    bool stores = iteration_stores(problem, choice.precision, choice.iterations);
    struct footprint footprint = preconditioner_footprint(problem, &choice.size);
    struct estimate whole = gram_estimate(problem->place, n, choice.precision,
                                          stores ? problem->memory - footprint.kept : 0,
                                          choice.iterations, problem->columns);
    if (seen && seen->precision == SINGLE && (whole.cramped || !stores))
        whole.work.entries *= problem->traits.single_entry_cost / problem->traits.entry_cost;
    whole.bytes = fmax(whole.bytes + footprint.kept, footprint.peak);
    whole.cramped = whole.cramped && stores;
    whole.work =
        work_plus(whole.work, 1, preconditioner_work(problem, &choice.size, choice.iterations));
    whole.assumes = seen ? "the iterations that the spectrum suggests" : "100 iterations";
    whole.bound = !seen;
    whole.saved = (double)n * (double)problem->columns * sizeof(double);
    return whole;
}

/* Tiles that an earlier solve stored are kept if they suit this one. */
static bool store_tiles(struct linear_run *run, enum precision precision, bool any) {
    struct linear_operator *kernel = run->system->kernel;
    struct stored_tiles stored = operator_stored(kernel);
    if (!any_across(run->ctx, stored.precision != precision || (any && stored.share == 0)))
        return true;
    operator_forget(kernel);
    double workspace =
        saddle_point_bytes(run->problem.place, run->problem.traits.order, run->problem.columns);
    return operator_store(kernel, precision, any ? memory_available(run->ctx) - workspace : 0);
}

static void tell(const struct linear_run *run, const struct linear_choice *choice) {
    context *ctx = run->ctx;
    double stored = total_across(ctx, operator_stored(run->system->kernel).share) / ctx->ranks;
    const struct preconditioner_size *size = &choice->size;
    char neighbors[64] = "";
    if (size->pattern.neighbors > 0)
        snprintf(neighbors, sizeof neighbors, " and %lld neighbours a %s",
                 (long long)size->pattern.neighbors, size->pattern.block > 1 ? "block" : "row");
    note(ctx,
         "solver: cg, expecting about %.0f iterations with a preconditioner of rank %lld%s; "
         "%.0f%% of K is stored, in %s precision",
         choice->iterations, (long long)size->rank, neighbors, 100 * stored,
         choice->precision == SINGLE ? "single" : "double");
    report_text(ctx, "preconditioner", preconditioner_name(choice->preconditioner));
    report_integer(ctx, "preconditioner_rank", size->rank);
    report_integer(ctx, "preconditioner_neighbors", size->pattern.neighbors);
    report_number(ctx, "stored_share", stored);
}

/* A true residual that differs much from the estimate costs the directions, so it is found before
 * rounding has come that close. Stored tiles have less of it. */
static double trust(const struct conditioning *c, enum precision precision, bool stored) {
    if (precision == DOUBLE)
        return 0;
    return single_precision_noise(c) < (stored ? 1e-3 : 1e-4) * c->likely_floor ? 1e-4 : 2e-3;
}

static bool iterate(struct linear_run *run, const struct linear_choice *choice,
                    struct attempt attempt, double affordable, double fallback_cost) {
    bool stores = any_across(
        run->ctx, iteration_stores(&run->problem, choice->precision, choice->iterations));
    attempt.trust = trust(run->problem.conditioning, choice->precision, stores);
    broadcast(run->ctx, &attempt.trust, sizeof attempt.trust, 0);
    if (!store_tiles(run, choice->precision, stores))
        return false;
    if (!run->settings->quiet)
        tell(run, choice);
    run->excuse = "iterating did not reach the tolerance in time";
    if (!linear_attempt(run, attempt, MOST_ITERATIONS, affordable))
        return false;
    if (choice->precision == DOUBLE || isfinite(fallback_cost) || run->end == CG_CONVERGED ||
        run->end == CG_TOO_SLOW)
        return true;
    if (!run->settings->quiet)
        note(run->ctx,
             "solver: no convergence with K in single precision; starting again in double");
    attempt.trust = 0;
    return store_tiles(run, DOUBLE, stores) &&
           linear_attempt(run, attempt, MOST_ITERATIONS, INFINITY);
}

/* NULL on failure. */
static struct pivoted_cholesky *prepare(struct pool *pool, struct linear_run *run,
                                        double fallback_cost, struct linear_choice *choice,
                                        struct iteration_plan *plan) {
    const struct linear_problem *problem = &run->problem;
    *plan = (struct iteration_plan){0};
    if (problem->preconditioner && problem->preconditioner->needs_nearness &&
        problem->traits.dimensions == 0) {
        fail_for(run->ctx, MERCER_ERROR_USAGE, BECAUSE(REASON_NO_NEARNESS));
        return NULL;
    }
    /* The plan counts an earlier solve's tiles as free memory, and may grow into it. */
    struct preconditioner_size largest = preconditioner_largest(problem, problem->traits.order);
    largest.precision = DOUBLE;
    if (!memory_fits(run->ctx,
                     saddle_point_bytes(problem->place, problem->traits.order, problem->columns) +
                         preconditioner_footprint(problem, &largest).peak))
        operator_forget(run->system->kernel);
    struct pivoted_cholesky *factor =
        preconditioner_choose(pool, run->system, problem, fallback_cost, plan);
    *choice = (struct linear_choice){plan->worthwhile ? choice->solver : NULL,
                                     preconditioners[plan->type], plan->size,
                                     iteration_precision(problem),

                                     plan->iterations};
    broadcast(run->ctx, &choice->precision, sizeof choice->precision, 0);
    run->end = CG_TOO_SLOW;
    run->excuse = "the spectrum falls too slowly for iterating to pay";
    return factor;
}

static bool foresee(struct linear_run *run, double fallback_cost, struct linear_choice *choice) {
    struct pool pool = {.ctx = run->ctx};
    struct iteration_plan plan;
    bool ok = prepare(&pool, run, fallback_cost, choice, &plan) != NULL;
    pool_release(&pool);
    return ok;
}

/* For what the preconditioner needs beyond L, which it has. Stored tiles give way. */
static bool make_room(struct linear_run *run, const struct preconditioner_size *size) {
    int64_t rows = grid_share(run->problem.place, run->problem.traits.order);
    double bytes = preconditioner_footprint(&run->problem, size).peak -
                   pivoted_cholesky_bytes(rows, size->rank, size->precision);
    if (size->pattern.neighbors == 0 || memory_fits(run->ctx, bytes))
        return true;
    operator_forget(run->system->kernel);
    return memory_require_for(run->ctx, bytes, BECAUSE(REASON_MEMORY_ITERATION));
}

static bool solve(struct linear_run *run, double fallback_cost) {
    struct pool pool = {.ctx = run->ctx};
    struct linear_choice choice = {0};
    struct iteration_plan plan;
    struct pivoted_cholesky *factor = prepare(&pool, run, fallback_cost, &choice, &plan);
    bool ok = factor != NULL;
    if (ok && plan.worthwhile) {
        struct attempt attempt = {.accuracy = AS_STORED};
        ok = make_room(run, &plan.size) &&
             (attempt.inverse = woodbury_create(factor, plan.size.pattern)) != NULL &&
             iterate(run, &choice, attempt, plan.affordable, fallback_cost);
    }
    pool_release(&pool);
    return ok;
}

const struct linear_solver cg_solver = {
    .name = "cg", .bid = bid, .estimate = estimate, .solve = solve, .foresee = foresee};
