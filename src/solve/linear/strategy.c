#include "solve/linear/strategy.h"

#include "core/collective.h"
#include "core/progress.h"
#include "solve/linear/cg.h"

#include <float.h>
#include <math.h>

/* Flops that GEMM does in the time it takes to read a byte from memory, and to fill a fresh one. */
static const double read_cost = 4;
static const double fill_cost = 20;

/* The share of the rival's cost that may go into finding out whether iterating pays. */
static const double exploration = 0.08;

/* The share that iterating must be expected to stay under, where D alone vouches for the estimate;
 * and the share that may be lost where the estimate leans on K's own small eigenvalues. */
static const double margin = 0.8;
static const double stake = 0.22;

enum { FEWEST_ITERATIONS = 8 };

static double order(const struct outlook *outlook) {
    return (double)outlook->system->gram->size;
}

static double triangle(const struct outlook *outlook) {
    return order(outlook) * order(outlook) / 2;
}

static double entry_cost(const struct outlook *outlook) {
    return gram_entry_cost(outlook->system->gram);
}

static double batches(const struct outlook *outlook) {
    return (double)ceil_div(outlook->columns, CG_BLOCK);
}

static double direct_cost(const struct outlook *outlook, enum precision precision) {
    double n = order(outlook);
    return n * n * n / 3 * (double)precision / (double)DOUBLE +
           triangle(outlook) * (entry_cost(outlook) + fill_cost * (double)precision);
}

double mixed_step_cost(const struct outlook *outlook) {
    return triangle(outlook) *
           (batches(outlook) * (entry_cost(outlook) + 4 * (double)SINGLE * read_cost) +
            8 * (double)outlook->columns);
}

double cholesky_cost(const struct outlook *outlook) {
    return direct_cost(outlook, DOUBLE) + mixed_step_cost(outlook);
}

static double digits(const struct outlook *outlook) {
    return fmax(log(1 / outlook->tolerance), 1);
}

double mixed_cost(const struct outlook *outlook) {
    /* Each step shrinks the error by about the factor's relative error. */
    double shrink =
        8 * single_noise(outlook->system, outlook->diagonal) / outlook->diagonal->smallest_shift;
    if (!(shrink < 1))
        return INFINITY;
    return direct_cost(outlook, SINGLE) +
           (2 + digits(outlook) / log(4 / shrink)) * mixed_step_cost(outlook);
}

static enum precision choose_storage(const struct outlook *outlook) {
    const struct diagonal *diagonal = outlook->diagonal;
    bool in_range = diagonal->largest > 1e-20 && diagonal->largest < 1e20;
    return in_range && single_noise(outlook->system, diagonal) < 0.1 * outlook->likely_floor
               ? SINGLE
               : DOUBLE;
}

static enum precision factor_precision(const struct outlook *outlook) {
    return outlook->columns <= FEW_VECTORS &&
                   FLT_EPSILON * outlook->diagonal->trace < outlook->likely_floor
               ? SINGLE
               : DOUBLE;
}

static double factor_bytes(const struct outlook *outlook, double rank) {
    return low_rank_bytes(ceil_div(outlook->system->gram->size, outlook->system->gram->ctx->ranks),
                          (int64_t)rank, factor_precision(outlook));
}

static double stored_share(const struct outlook *outlook, double rank) {
    double bytes =
        triangle(outlook) * (double)choose_storage(outlook) / outlook->system->gram->ctx->ranks;
    return fmin(1, fmax(0, outlook->memory - factor_bytes(outlook, rank)) / bytes);
}

static double step_cost(const struct outlook *outlook, double rank) {
    double stored = stored_share(outlook, rank);
    double per_entry =
        stored * read_cost * (double)choose_storage(outlook) + (1 - stored) * entry_cost(outlook);
    double ranks = outlook->system->gram->ctx->ranks; /* each solves with the whole core */
    return batches(outlook) *
               (triangle(outlook) * per_entry +
                read_cost * rank *
                    (2 * order(outlook) * (double)factor_precision(outlook) + 8 * rank * ranks)) +
           (double)(outlook->columns - 1) * (5 * triangle(outlook) + 4 * order(outlook) * rank);
}

/* Growing the factor and finishing it take about n r^2 flops each. */
static double growth_cost(const struct outlook *outlook, double rank) {
    double precision = factor_precision(outlook);
    return order(outlook) * rank *
           ((rank + 256) * precision / (double)DOUBLE + entry_cost(outlook) +
            3 * fill_cost * precision);
}

static double remaining_cost(const struct outlook *outlook, double rank, double iterations) {
    double ranks = outlook->system->gram->ctx->ranks;
    double finishing =
        rank * rank *
        (order(outlook) * (double)factor_precision(outlook) / (double)DOUBLE + rank * ranks / 3);
    double storing = stored_share(outlook, rank) * triangle(outlook) *
                     (entry_cost(outlook) + fill_cost * (double)choose_storage(outlook) / 2);
    double checking = 2 * batches(outlook) * triangle(outlook) * entry_cost(outlook);
    return finishing + storing + checking + iterations * step_cost(outlook, rank);
}

/* The preconditioned condition number is 1 + |what is left of K| / D, and that norm is a small
 * multiple of what one more column would remove. */
static double expected_iterations(const struct outlook *outlook, double gain, double floor) {
    floor = fmax(floor, DBL_EPSILON * outlook->diagonal->trace);
    return 0.5 * digits(outlook) * sqrt(0.1 + 1.5 * gain / floor);
}

/* Rounding in K x leaves a residual of about eps sqrt(n) |x|, and |x| may reach 1 / floor. */
static bool attainable(const struct outlook *outlook, double floor) {
    return DBL_EPSILON * outlook->diagonal->largest * sqrt(order(outlook)) <
           outlook->tolerance * floor;
}

bool iteration_may_pay(const struct outlook *outlook, double rival_cost) {
    bool sure = attainable(outlook, outlook->diagonal->smallest_shift);
    return attainable(outlook, outlook->likely_floor) &&
           growth_cost(outlook, 128) + remaining_cost(outlook, 128, FEWEST_ITERATIONS) <
               (sure ? margin : stake) * rival_cost;
}

static int64_t capacity(const struct outlook *outlook) {
    int64_t rank = min64(LARGEST_RANK, outlook->system->gram->size);
    while (rank > 0 && factor_bytes(outlook, (double)rank) > 0.8 * outlook->memory)
        rank -= max64(1, rank / 32);
    return rank;
}

/* What iterating would cost from here on at some rank, and whether that beats the rival. */
struct prospect {
    double iterations, cost;
    double allowance; /* what may be spent from here on */
    bool pays;
};

static struct prospect prospect_at(const struct outlook *outlook, double rival_cost, double now,
                                   double rank, double gain) {
    double shift = outlook->diagonal->smallest_shift;
    double spent = growth_cost(outlook, now);
    double growth = growth_cost(outlook, rank) - spent;
    double iterations = expected_iterations(outlook, gain, outlook->likely_floor);
    double cost = growth + remaining_cost(outlook, rank, iterations);
    double at_worst =
        growth + remaining_cost(outlook, rank, expected_iterations(outlook, gain, shift));
    bool sure = attainable(outlook, shift) && at_worst < margin * rival_cost;
    double allowance = sure ? rival_cost : stake * rival_cost - spent;
    return (struct prospect){iterations, cost, allowance, cost < allowance};
}

static bool better(struct prospect a, struct prospect b) {
    return a.pays != b.pays ? a.pays : a.cost < b.cost;
}

/* The best over all larger ranks, if the gain falls as rank^-decay. */
static struct prospect best_growth(const struct outlook *outlook, double rival_cost,
                                   const struct low_rank *factor, double decay) {
    double now = (double)max64(factor->rank, 1);
    struct prospect best = {.cost = INFINITY};
    for (int64_t next = factor->rank + 128; next < 2 * factor->capacity + 128; next += next / 8) {
        double rank = (double)min64(next, factor->capacity);
        struct prospect prospect =
            prospect_at(outlook, rival_cost, now, rank, factor->gain * pow(rank / now, -decay));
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

bool plan_iteration(const struct outlook *outlook, double rival_cost, struct low_rank *factor,
                    struct iteration_plan *plan) {
    context *ctx = outlook->system->gram->ctx;
    bool ok = low_rank_create(outlook->system, outlook->diagonal, factor_precision(outlook),
                              capacity(outlook), factor);
    struct mark marks[2] = {{1, outlook->diagonal->trace}, {1, outlook->diagonal->trace}};
    struct prospect stopping = {0};
    for (bool grow = true; ok && grow;) {
        int64_t before = factor->rank;
        ok = low_rank_grow(factor) &&
             progress_step(ctx, "building the preconditioner",
                           (double)factor->rank / (double)max64(factor->capacity, 1));
        double rank = (double)factor->rank;
        stopping = prospect_at(outlook, rival_cost, rank, rank, fmin(factor->gain, factor->trace));
        struct prospect growing =
            best_growth(outlook, rival_cost, factor, track_decay(factor, marks));
        bool exploring = growth_cost(outlook, rank + 128) < exploration * rival_cost;
        /* The first block's gain is that of the largest eigenvalues, and says little. */
        grow = stopping.pays ? better(growing, stopping) || before == 0 : growing.pays || exploring;
        grow = any_across(ctx, ctx->rank == 0 && grow && factor->rank > before &&
                                   factor->rank < factor->capacity);
    }
    double rank = (double)factor->rank;
    *plan = (struct iteration_plan){.worthwhile = stopping.pays,
                                    .storage = choose_storage(outlook),
                                    .iterations = stopping.iterations,
                                    .affordable =
                                        (stopping.allowance - remaining_cost(outlook, rank, 0)) /
                                        step_cost(outlook, rank)};
    broadcast(ctx, plan, sizeof *plan, 0);
    return ok;
}
