#include "solve/linear/strategy.h"

#include "core/collective.h"
#include "core/progress.h"
#include "solve/linear/cg.h"

#include <float.h>
#include <math.h>

/* Flops that GEMM does in the time it takes to read a byte from memory, and to fill a fresh one. */
static const double read_cost = 4;
static const double fill_cost = 20;

/* The share of the fallback's cost that may go into finding out whether iterating pays. */
static const double exploration = 0.08;

/* The share that iterating must be expected to stay under, where D alone vouches for the estimate;
 * and the share that may be lost where the estimate leans on K's own small eigenvalues. */
static const double margin = 0.8;
static const double risked_share = 0.22;

enum { FEWEST_ITERATIONS = 8 };

static double order(const struct linear_problem *problem) {
    return (double)problem->system->gram->size;
}

static double triangle(const struct linear_problem *problem) {
    return order(problem) * order(problem) / 2;
}

static double entry_cost(const struct linear_problem *problem) {
    return gram_entry_cost(problem->system->gram);
}

static double batches(const struct linear_problem *problem) {
    return (double)ceil_div(problem->columns, CG_BLOCK);
}

static double direct_cost(const struct linear_problem *problem, enum precision precision) {
    double n = order(problem);
    return n * n * n / 3 * (double)precision / (double)DOUBLE +
           triangle(problem) * (entry_cost(problem) + fill_cost * (double)precision);
}

double mixed_step_cost(const struct linear_problem *problem) {
    return triangle(problem) *
           (batches(problem) * (entry_cost(problem) + 4 * (double)SINGLE * read_cost) +
            8 * (double)problem->columns);
}

double cholesky_cost(const struct linear_problem *problem) {
    return direct_cost(problem, DOUBLE) + mixed_step_cost(problem);
}

static double digits(const struct linear_problem *problem) {
    return fmax(log(1 / problem->tolerance), 1);
}

double mixed_cost(const struct linear_problem *problem) {
    /* Each step shrinks the error by about the factor's relative error. */
    double shrink =
        8 * single_noise(problem->system, problem->diagonal) / problem->diagonal->smallest_shift;
    if (!(shrink < 1))
        return INFINITY;
    return direct_cost(problem, SINGLE) +
           (2 + digits(problem) / log(4 / shrink)) * mixed_step_cost(problem);
}

static enum precision choose_storage(const struct linear_problem *problem) {
    const struct diagonal *diagonal = problem->diagonal;
    bool in_range = diagonal->largest > 1e-20 && diagonal->largest < 1e20;
    return in_range && single_noise(problem->system, diagonal) < 0.1 * problem->likely_floor
               ? SINGLE
               : DOUBLE;
}

static enum precision factor_precision(const struct linear_problem *problem) {
    return problem->columns <= FEW_VECTORS &&
                   FLT_EPSILON * problem->diagonal->trace < problem->likely_floor
               ? SINGLE
               : DOUBLE;
}

static double factor_bytes(const struct linear_problem *problem, double rank) {
    return low_rank_bytes(ceil_div(problem->system->gram->size, problem->system->gram->ctx->ranks),
                          (int64_t)rank, factor_precision(problem));
}

static double stored_share(const struct linear_problem *problem, double rank) {
    double bytes =
        triangle(problem) * (double)choose_storage(problem) / problem->system->gram->ctx->ranks;
    return fmin(1, fmax(0, problem->memory - factor_bytes(problem, rank)) / bytes);
}

static double step_cost(const struct linear_problem *problem, double rank) {
    double stored = stored_share(problem, rank);
    double per_entry =
        stored * read_cost * (double)choose_storage(problem) + (1 - stored) * entry_cost(problem);
    double ranks = problem->system->gram->ctx->ranks; /* each solves with the whole core */
    return batches(problem) *
               (triangle(problem) * per_entry +
                read_cost * rank *
                    (2 * order(problem) * (double)factor_precision(problem) + 8 * rank * ranks)) +
           (double)(problem->columns - 1) * (5 * triangle(problem) + 4 * order(problem) * rank);
}

/* Growing the factor and finishing it take about n r^2 flops each. */
static double growth_cost(const struct linear_problem *problem, double rank) {
    double precision = factor_precision(problem);
    return order(problem) * rank *
           ((rank + 256) * precision / (double)DOUBLE + entry_cost(problem) +
            3 * fill_cost * precision);
}

static double remaining_cost(const struct linear_problem *problem, double rank, double iterations) {
    double ranks = problem->system->gram->ctx->ranks;
    double finishing =
        rank * rank *
        (order(problem) * (double)factor_precision(problem) / (double)DOUBLE + rank * ranks / 3);
    double storing = stored_share(problem, rank) * triangle(problem) *
                     (entry_cost(problem) + fill_cost * (double)choose_storage(problem) / 2);
    double checking = 2 * batches(problem) * triangle(problem) * entry_cost(problem);
    return finishing + storing + checking + iterations * step_cost(problem, rank);
}

/* The preconditioned condition number is 1 + |what is left of K| / D, and that norm is a small
 * multiple of what one more column would remove. */
static double expected_iterations(const struct linear_problem *problem, double gain, double floor) {
    floor = fmax(floor, DBL_EPSILON * problem->diagonal->trace);
    return 0.5 * digits(problem) * sqrt(0.1 + 1.5 * gain / floor);
}

/* Rounding in K x leaves a residual of about eps sqrt(n) |x|, and |x| may reach 1 / floor. */
static bool attainable(const struct linear_problem *problem, double floor) {
    return DBL_EPSILON * problem->diagonal->largest * sqrt(order(problem)) <
           problem->tolerance * floor;
}

bool iteration_may_pay(const struct linear_problem *problem, double fallback_cost) {
    bool sure = attainable(problem, problem->diagonal->smallest_shift);
    return attainable(problem, problem->likely_floor) &&
           growth_cost(problem, 128) + remaining_cost(problem, 128, FEWEST_ITERATIONS) <
               (sure ? margin : risked_share) * fallback_cost;
}

static int64_t capacity(const struct linear_problem *problem) {
    int64_t rank = min64(LARGEST_RANK, problem->system->gram->size);
    while (rank > 0 && factor_bytes(problem, (double)rank) > 0.8 * problem->memory)
        rank -= max64(1, rank / 32);
    return rank;
}

/* What iterating would cost from here on at some rank, and whether that beats the fallback. */
struct prospect {
    double iterations, cost;
    double allowance; /* what may be spent from here on */
    bool pays;
};

static struct prospect prospect_at(const struct linear_problem *problem, double fallback_cost,
                                   double now, double rank, double gain) {
    double shift = problem->diagonal->smallest_shift;
    double spent = growth_cost(problem, now);
    double growth = growth_cost(problem, rank) - spent;
    double iterations = expected_iterations(problem, gain, problem->likely_floor);
    double cost = growth + remaining_cost(problem, rank, iterations);
    double at_worst =
        growth + remaining_cost(problem, rank, expected_iterations(problem, gain, shift));
    bool sure = attainable(problem, shift) && at_worst < margin * fallback_cost;
    double allowance = sure ? fallback_cost : risked_share * fallback_cost - spent;
    return (struct prospect){iterations, cost, allowance, cost < allowance};
}

static bool better(struct prospect a, struct prospect b) {
    return a.pays != b.pays ? a.pays : a.cost < b.cost;
}

/* The best over all larger ranks, if the gain falls as rank^-decay. */
static struct prospect best_growth(const struct linear_problem *problem, double fallback_cost,
                                   const struct low_rank *factor, double decay) {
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
static double track_decay(const struct low_rank *factor, struct mark marks[2]) {
    double rank = (double)factor->rank;
    if (rank >= 1.4 * marks[1].rank) {
        marks[0] = marks[1];
        marks[1] = (struct mark){rank, factor->gain};
    }
    return fmax(log(marks[0].gain / factor->gain) / log(rank / marks[0].rank), 0);
}

bool plan_iteration(const struct linear_problem *problem, double fallback_cost,
                    struct low_rank *factor, struct iteration_plan *plan) {
    context *ctx = problem->system->gram->ctx;
    bool ok = low_rank_create(problem->system, problem->diagonal, factor_precision(problem),
                              capacity(problem), factor);
    struct mark marks[2] = {{1, problem->diagonal->trace}, {1, problem->diagonal->trace}};
    struct prospect stopping = {0};
    for (bool grow = true; ok && grow;) {
        int64_t before = factor->rank;
        ok = low_rank_grow(factor) &&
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
    *plan = (struct iteration_plan){.worthwhile = stopping.pays,
                                    .storage = choose_storage(problem),
                                    .iterations = stopping.iterations,
                                    .affordable =
                                        (stopping.allowance - remaining_cost(problem, rank, 0)) /
                                        step_cost(problem, rank)};
    broadcast(ctx, plan, sizeof *plan, 0);
    return ok;
}
