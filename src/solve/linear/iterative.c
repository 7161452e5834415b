/* The solver that iterates: conjugate gradients, on as many stored tiles as fit. */
#include "core/collective.h"
#include "core/memory.h"
#include "core/report.h"
#include "kernel/cross.h"
#include "operator/gram.h"
#include "solve/linear/linear.h"
#include "solve/linear/preconditioner.h"

#include <math.h>

enum { MOST_ITERATIONS = 5000, GUESSED_ITERATIONS = 100 };

static const struct preconditioner_type *const preconditioners[] = {&low_rank_preconditioner};

static const struct preconditioner_type *most_promising(const struct linear_problem *problem) {
    const struct preconditioner_type *best = preconditioners[0];
    for (int64_t i = 1; problem->conditioning && i < COUNT_OF(preconditioners); i++)
        best = preconditioners[i]->least_cost(problem) < best->least_cost(problem)
                   ? preconditioners[i]
                   : best;
    return best;
}

static const char *objection(const struct linear_problem *problem, double fallback_cost) {
    const struct conditioning *c = problem->conditioning;
    if (problem->traits.order <= SMALL_ORDER)
        return "the problem is small";
    if (problem->traits.may_be_indefinite && !problem->traits.tabulated)
        return "only a factorisation shows whether this kernel is positive definite";
    if (!c || (iteration_attainable(problem, c->likely_floor) &&
               most_promising(problem)->least_cost(problem) <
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
    const struct preconditioner_type *type = seen ? seen->preconditioner : most_promising(problem);
    struct iteration_plan largest = type->largest(problem, n / 4);
    struct linear_choice choice = seen ? *seen
                                       : (struct linear_choice){.storage = DOUBLE,
                                                                .precision = largest.precision,
                                                                .rank = largest.rank,
                                                                .iterations = GUESSED_ITERATIONS};
    struct estimate building = type->estimate(problem, choice.rank, choice.precision);
    struct estimate whole =
        gram_estimate(problem->place, n, choice.storage, problem->memory - building.bytes,
                      choice.iterations, problem->columns);
    whole.bytes += building.bytes;
    whole.work = work_plus(whole.work, 1, building.work);
    whole.work.entries += 2 * problem_triangle(problem); /* the checks */
    whole.assumes = seen ? "the iterations that the spectrum suggests" : "100 iterations";
    whole.bound = !seen;
    return whole;
}

/* Tiles that an earlier solve stored are kept if they suit this one. */
static bool store_tiles(struct linear_run *run, enum precision precision) {
    struct linear_operator *kernel = run->system->kernel;
    if (!any_across(run->ctx, operator_stored(kernel).precision != precision))
        return true;
    operator_forget(kernel);
    double workspace =
        saddle_point_bytes(run->problem.place, run->problem.traits.order, run->problem.columns);
    return operator_store(kernel, precision, memory_available(run->ctx) - workspace);
}

static void tell(const struct linear_run *run, const struct linear_choice *choice) {
    context *ctx = run->ctx;
    double stored = total_across(ctx, operator_stored(run->system->kernel).share) / ctx->ranks;
    note(ctx,
         "solver: cg, expecting about %.0f iterations with a preconditioner of rank %lld; "
         "%.0f%% of K is stored, in %s precision",
         choice->iterations, (long long)choice->rank, 100 * stored,
         choice->storage == SINGLE ? "single" : "double");
    report_integer(ctx, "preconditioner_rank", choice->rank);
    report_number(ctx, "stored_share", stored);
}

static bool iterate(struct linear_run *run, const struct linear_choice *choice,
                    struct attempt attempt, double affordable, double fallback_cost) {
    if (!store_tiles(run, choice->storage))
        return false;
    if (!run->settings->quiet)
        tell(run, choice);
    run->excuse = "iterating did not reach the tolerance in time";
    if (!linear_attempt(run, attempt, MOST_ITERATIONS, affordable))
        return false;
    if (choice->storage == DOUBLE || isfinite(fallback_cost) || run->end == CG_CONVERGED ||
        run->end == CG_TOO_SLOW)
        return true;
    if (!run->settings->quiet)
        note(run->ctx,
             "solver: no convergence with K in single precision; starting again in double");
    return store_tiles(run, DOUBLE) && linear_attempt(run, attempt, MOST_ITERATIONS, INFINITY);
}

/* Returns the preconditioner's state, or NULL on failure. */
static void *prepare(struct pool *pool, struct linear_run *run, double fallback_cost,
                     struct linear_choice *choice, struct iteration_plan *plan) {
    const struct linear_problem *problem = &run->problem;
    const struct preconditioner_type *type = most_promising(problem);
    /* The plan counts an earlier solve's tiles as free memory, and may grow into it. */
    struct iteration_plan largest = type->largest(problem, problem->traits.order);
    if (!memory_fits(run->ctx,
                     saddle_point_bytes(problem->place, problem->traits.order, problem->columns) +
                         type->estimate(problem, largest.rank, DOUBLE).bytes))
        operator_forget(run->system->kernel);
    *plan = (struct iteration_plan){0};
    void *state = type->choose(pool, run->system, problem, fallback_cost, plan);
    *choice = (struct linear_choice){plan->worthwhile ? choice->solver : NULL,
                                     type,
                                     iteration_storage(problem),
                                     plan->precision,
                                     plan->rank,
                                     plan->iterations};
    broadcast(run->ctx, &choice->storage, sizeof choice->storage, 0);
    run->end = CG_TOO_SLOW;
    run->excuse = "the spectrum falls too slowly for iterating to pay";
    return state;
}

static bool foresee(struct linear_run *run, double fallback_cost, struct linear_choice *choice) {
    struct pool pool = {.ctx = run->ctx};
    struct iteration_plan plan;
    bool ok = prepare(&pool, run, fallback_cost, choice, &plan) != NULL;
    pool_release(&pool);
    return ok;
}

static bool solve(struct linear_run *run, double fallback_cost) {
    struct pool pool = {.ctx = run->ctx};
    struct linear_choice choice = {0};
    struct iteration_plan plan;
    void *state = prepare(&pool, run, fallback_cost, &choice, &plan);
    bool ok = state != NULL;
    if (ok && plan.worthwhile) {
        struct attempt attempt = {
            .inverse = operator_from_product(&pool, operator_layout(run->system->kernel),
                                             choice.preconditioner->apply, state),
            .accuracy = AS_STORED};
        ok = attempt.inverse && choice.preconditioner->finish(state) &&
             iterate(run, &choice, attempt, plan.affordable, fallback_cost);
    }
    pool_release(&pool);
    return ok;
}

const struct linear_solver cg_solver = {
    .name = "cg", .bid = bid, .estimate = estimate, .solve = solve, .foresee = foresee};
