/* The partial Cholesky factor as a preconditioner: how far to grow it. */
#include "core/collective.h"
#include "core/progress.h"
#include "kernel/cross.h"
#include "solve/linear/pivoted_cholesky.h"
#include "solve/linear/preconditioner.h"

#include <float.h>
#include <math.h>

/* The share of the fallback's cost that may go into finding out whether iterating pays. */
static const double exploration = 0.08;

enum { FEWEST_ITERATIONS = 8, LARGEST_RANK = 6144 };

static double order(const struct linear_problem *problem) {
    return (double)problem->traits.order;
}

static enum precision factor_precision(const struct linear_problem *problem) {
    const struct conditioning *c = problem->conditioning;
    return c && problem->columns <= FEW_VECTORS && FLT_EPSILON * c->trace < c->likely_floor
               ? SINGLE
               : DOUBLE;
}

static double factor_bytes(const struct linear_problem *problem, double rank) {
    return pivoted_cholesky_bytes(grid_share(problem->place, problem->traits.order), (int64_t)rank,
                                  factor_precision(problem));
}

static double step_cost(const struct linear_problem *problem, double rank) {
    double ranks = grid_ranks(problem->place); /* each solves with the whole core */
    return iteration_cost(problem, factor_bytes(problem, rank)).step +
           problem_batches(problem) * READ_COST * rank *
               (2 * order(problem) * (double)factor_precision(problem) + 8 * rank * ranks) +
           (double)(problem->columns - 1) * 4 * order(problem) * rank;
}

/* Growing the factor and finishing it take about n r^2 flops each. */
static double growth_cost(const struct linear_problem *problem, double rank) {
    double precision = factor_precision(problem);
    return order(problem) * rank *
           ((rank + 256) * precision / (double)DOUBLE + problem->traits.entry_cost +
            3 * FILL_COST * precision);
}

static double remaining_cost(const struct linear_problem *problem, double rank, double iterations) {
    double finishing = rank * rank *
                       (order(problem) * (double)factor_precision(problem) / (double)DOUBLE +
                        rank * grid_ranks(problem->place) / 3);
    return finishing + iteration_cost(problem, factor_bytes(problem, rank)).setup +
           iterations * step_cost(problem, rank);
}

/* The preconditioned condition number is 1 + |what is left of K| / D, and that norm is a small
 * multiple of what one more column would remove. */
static double expected_iterations(const struct linear_problem *problem, double gain, double floor) {
    floor = fmax(floor, DBL_EPSILON * problem->conditioning->trace);
    return 0.5 * problem_digits(problem) * sqrt(0.1 + 1.5 * gain / floor);
}

static double least_cost(const struct linear_problem *problem) {
    return growth_cost(problem, 128) + remaining_cost(problem, 128, FEWEST_ITERATIONS);
}

static struct iteration_plan largest(const struct linear_problem *problem, int64_t rank) {
    rank = min64(LARGEST_RANK, rank);
    while (rank > 0 && factor_bytes(problem, (double)rank) > 0.8 * problem->memory)
        rank -= max64(1, rank / 32);
    return (struct iteration_plan){.rank = rank, .precision = factor_precision(problem)};
}

static struct estimate estimate(const struct linear_problem *problem, int64_t rank,
                                enum precision precision) {
    double entries = order(problem) * (double)rank;
    return (struct estimate){
        .bytes = pivoted_cholesky_bytes(grid_share(problem->place, problem->traits.order), rank,
                                        precision),
        .work = {.flops = 2 * entries * (double)rank * (double)precision / DOUBLE,
                 .entries = entries}};
}

/* What iterating would cost from here on at some rank, and whether that beats the fallback. */
struct prospect {
    double iterations, cost;
    double allowance; /* what may be spent from here on */
    bool pays;
};

static struct prospect prospect_at(const struct linear_problem *problem, double fallback_cost,
                                   double now, double rank, double gain) {
    double shift = problem->conditioning->smallest_shift;
    double spent = growth_cost(problem, now);
    double growth = growth_cost(problem, rank) - spent;
    double iterations = expected_iterations(problem, gain, problem->conditioning->likely_floor);
    double cost = growth + remaining_cost(problem, rank, iterations);
    double at_worst =
        growth + remaining_cost(problem, rank, expected_iterations(problem, gain, shift));
    bool sure = iteration_attainable(problem, shift) && at_worst < SURE_SHARE * fallback_cost;
    double allowance = sure ? fallback_cost : RISKED_SHARE * fallback_cost - spent;
    return (struct prospect){iterations, cost, allowance, cost < allowance};
}

static bool better(struct prospect a, struct prospect b) {
    return a.pays != b.pays ? a.pays : a.cost < b.cost;
}

/* The best over all larger ranks, if the gain falls as rank^-decay. */
static struct prospect best_growth(const struct linear_problem *problem, double fallback_cost,
                                   const struct pivoted_cholesky *factor, double decay) {
    double now = (double)max64(factor->rank, 1);
    struct prospect best = {.cost = INFINITY};
    for (int64_t next = factor->rank + 128; next < 2 * factor->capacity + 128; next += next / 8) {
        double rank = (double)min64(next, factor->capacity);
        struct prospect prospect =
            prospect_at(problem, fallback_cost, now, rank, factor->gain * pow(rank / now, -decay));
        best = better(prospect, best) ? prospect : best;
    }
    return best;
}

struct mark {
    double rank, gain;
};

/* The exponent of the gain's fall since about half the present rank. */
static double track_decay(const struct pivoted_cholesky *factor, struct mark marks[2]) {
    double rank = (double)factor->rank;
    if (rank >= 1.4 * marks[1].rank) {
        marks[0] = marks[1];
        marks[1] = (struct mark){rank, factor->gain};
    }
    return fmax(log(marks[0].gain / factor->gain) / log(rank / marks[0].rank), 0);
}

/* Grows the factor while that pays, giving up early where the fallback is out of reach. */
static void *choose(struct pool *pool, const struct linear_system *system,
                    const struct linear_problem *problem, double fallback_cost,
                    struct iteration_plan *plan) {
    context *ctx = pool->ctx;
    int64_t capacity = first_across(ctx, largest(problem, problem->traits.order).rank);
    struct pivoted_cholesky *factor = pivoted_cholesky_create(pool, system, problem->conditioning,
                                                              factor_precision(problem), capacity);
    if (!factor)
        return NULL;
    bool ok = true;
    struct mark marks[2] = {{1, problem->conditioning->trace}, {1, problem->conditioning->trace}};
    struct prospect stopping = {0};
    for (bool grow = true; ok && grow;) {
        int64_t before = factor->rank;
        ok = pivoted_cholesky_grow(factor) &&
             progress_step(ctx, "building the preconditioner",
                           (double)factor->rank / (double)max64(factor->capacity, 1));
        double rank = (double)factor->rank;
        stopping =
            prospect_at(problem, fallback_cost, rank, rank, fmin(factor->gain, factor->trace));
        struct prospect growing =
            best_growth(problem, fallback_cost, factor, track_decay(factor, marks));
        bool exploring = growth_cost(problem, rank + 128) < exploration * fallback_cost;
        /* The first block's gain is that of the largest eigenvalues, and says little. */
        grow = stopping.pays ? better(growing, stopping) || before == 0 : growing.pays || exploring;
        grow = any_across(ctx, ctx->rank == 0 && grow && factor->rank > before &&
                                   factor->rank < factor->capacity);
    }
    double rank = (double)factor->rank;
    *plan = (struct iteration_plan){.rank = factor->rank,
                                    .precision = factor->precision,
                                    .worthwhile = stopping.pays,
                                    .iterations = stopping.iterations,
                                    .affordable =
                                        (stopping.allowance - remaining_cost(problem, rank, 0)) /
                                        step_cost(problem, rank)};
    broadcast(ctx, plan, sizeof *plan, 0);
    return ok ? factor : NULL;
}

const struct preconditioner_type low_rank_preconditioner = {
    least_cost, largest, estimate, choose, pivoted_cholesky_finish, pivoted_cholesky_apply};
