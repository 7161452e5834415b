#include "solve/strategy.h"

#include "core/collective.h"
#include "core/progress.h"
#include "solve/cg.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Flops that GEMM does in the time it takes to read a byte from memory, and to fill a fresh one. */
static const double read_cost = 4;
static const double fill_cost = 20;

/* The share of the rival's cost that may go into finding out whether iterating pays. */
static const double exploration = 0.08;

enum { LARGEST_RANK = 6144, FEWEST_ITERATIONS = 8 };

static double order(const struct outlook *outlook) {
    return (double)outlook->system->gram->size;
}

static double triangle(const struct outlook *outlook) {
    return order(outlook) * order(outlook) / 2;
}

static double entry_cost(const struct outlook *outlook) {
    const struct gram *gram = outlook->system->gram;
    double cost = 0;
    for (int64_t t = 0; t < gram->kernel->term_count; t++) {
        const struct term *term = &gram->kernel->terms[t];
        if (term->family->metric == METRIC_LOOKUP || gram->points->kind == POINTS_SPARSE)
            cost += 300;
        else
            cost += 25 + (double)term->width * (term->family->metric == METRIC_CHI2 ? 12 : 2.5);
    }
    return cost;
}

static double batches(const struct outlook *outlook) {
    return (double)ceil_div(outlook->columns, CG_BLOCK);
}

static double direct_cost(const struct outlook *outlook, enum precision precision) {
    double n = order(outlook);
    return n * n * n / 3 * precision / DOUBLE +
           triangle(outlook) * (entry_cost(outlook) + fill_cost * precision);
}

double mixed_step_cost(const struct outlook *outlook) {
    return triangle(outlook) * (batches(outlook) * (entry_cost(outlook) + 4 * SINGLE * read_cost) +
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
    return in_range && single_noise(outlook->system, diagonal) < 0.1 * diagonal->smallest_shift
               ? SINGLE
               : DOUBLE;
}

static enum precision factor_precision(const struct outlook *outlook) {
    return outlook->columns <= FEW_VECTORS &&
                   FLT_EPSILON * outlook->diagonal->trace < outlook->diagonal->smallest_shift
               ? SINGLE
               : DOUBLE;
}

static double factor_bytes(const struct outlook *outlook, double rank) {
    return low_rank_bytes(ceil_div(outlook->system->gram->size, outlook->system->gram->ctx->ranks),
                          (int64_t)rank, factor_precision(outlook));
}

static double stored_share(const struct outlook *outlook, double rank) {
    double bytes = triangle(outlook) * choose_storage(outlook) / outlook->system->gram->ctx->ranks;
    return fmin(1, fmax(0, outlook->memory - factor_bytes(outlook, rank)) / bytes);
}

static double step_cost(const struct outlook *outlook, double rank) {
    double stored = stored_share(outlook, rank);
    double per_entry =
        stored * read_cost * choose_storage(outlook) + (1 - stored) * entry_cost(outlook);
    double ranks = outlook->system->gram->ctx->ranks; /* each solves with the whole core */
    return batches(outlook) *
               (triangle(outlook) * per_entry +
                read_cost * rank *
                    (2 * order(outlook) * factor_precision(outlook) + 8 * rank * ranks)) +
           (double)(outlook->columns - 1) * (5 * triangle(outlook) + 4 * order(outlook) * rank);
}

/* Growing the factor and finishing it take about n r^2 flops each. */
static double growth_cost(const struct outlook *outlook, double rank) {
    double precision = factor_precision(outlook);
    return order(outlook) * rank *
           ((rank + 256) * precision / DOUBLE + entry_cost(outlook) + 3 * fill_cost * precision);
}

static double remaining_cost(const struct outlook *outlook, double rank, double iterations) {
    double ranks = outlook->system->gram->ctx->ranks;
    double finishing =
        rank * rank * (order(outlook) * factor_precision(outlook) / DOUBLE + rank * ranks / 3);
    double storing = stored_share(outlook, rank) * triangle(outlook) *
                     (entry_cost(outlook) + fill_cost * choose_storage(outlook) / 2);
    double checking = 2 * batches(outlook) * triangle(outlook) * entry_cost(outlook);
    return finishing + storing + checking + iterations * step_cost(outlook, rank);
}

/* The preconditioned condition number is 1 + |what is left of K| / D, and that norm is a small
 * multiple of what one more column would remove. */
static double expected_iterations(const struct outlook *outlook, double gain) {
    double floor = fmax(outlook->diagonal->smallest_shift, DBL_EPSILON * outlook->diagonal->trace);
    double iterations = 0.5 * digits(outlook) * sqrt(0.1 + 1.5 * gain / floor);
    return fmin(iterations, order(outlook));
}

bool iteration_may_pay(const struct outlook *outlook, double rival_cost) {
    /* Below about eps |K| / D, no residual can be certified. */
    const struct diagonal *diagonal = outlook->diagonal;
    double attainable =
        0.1 * DBL_EPSILON * diagonal->largest * sqrt(order(outlook)) / diagonal->smallest_shift;
    return attainable < outlook->tolerance &&
           growth_cost(outlook, 128) + remaining_cost(outlook, 128, FEWEST_ITERATIONS) < rival_cost;
}

static int64_t capacity(const struct outlook *outlook) {
    int64_t rank = min64(LARGEST_RANK, outlook->system->gram->size);
    while (rank > 0 && factor_bytes(outlook, (double)rank) > 0.8 * outlook->memory)
        rank -= max64(1, rank / 32);
    return rank;
}

/* The least cost still to come over all larger ranks, if the gain falls as rank^-decay. */
static double best_prospect(const struct outlook *outlook, const struct low_rank *factor,
                            double decay) {
    double now = (double)max64(factor->rank, 1);
    double best = INFINITY;
    for (int64_t next = factor->rank + 128; next < factor->capacity + 128; next += next / 8) {
        double rank = (double)min64(next, factor->capacity);
        double iterations = expected_iterations(outlook, factor->gain * pow(rank / now, -decay));
        best = fmin(best, growth_cost(outlook, rank) - growth_cost(outlook, now) +
                              remaining_cost(outlook, rank, iterations));
    }
    return best;
}

bool plan_iteration(const struct outlook *outlook, double rival_cost, struct low_rank *factor,
                    struct iteration_plan *plan) {
    context *ctx = outlook->system->gram->ctx;
    bool ok = low_rank_create(outlook->system, outlook->diagonal, factor_precision(outlook),
                              capacity(outlook), factor);
    /* The gain at about half the present rank, and at the next such mark. */
    double marks[2][2] = {{1, outlook->diagonal->trace}, {1, outlook->diagonal->trace}};
    double stopping = INFINITY;
    *plan = (struct iteration_plan){.storage = choose_storage(outlook)};
    for (bool grow = true; ok && grow;) {
        int64_t before = factor->rank;
        ok = low_rank_grow(factor) &&
             progress_step(ctx, "building the preconditioner",
                           (double)factor->rank / (double)max64(factor->capacity, 1));
        double rank = (double)factor->rank;
        if (rank >= 1.4 * marks[1][0]) {
            marks[0][0] = marks[1][0];
            marks[0][1] = marks[1][1];
            marks[1][0] = rank;
            marks[1][1] = factor->gain;
        }
        double decay = log(marks[0][1] / factor->gain) / log(rank / marks[0][0]);
        plan->iterations = expected_iterations(outlook, fmin(factor->gain, factor->trace));
        plan->step_cost = step_cost(outlook, rank);
        stopping = remaining_cost(outlook, rank, plan->iterations);
        double growing = best_prospect(outlook, factor, fmax(decay, 0));
        bool exploring = growth_cost(outlook, rank + 128) < exploration * rival_cost;
        grow = factor->rank > before && factor->rank < factor->capacity &&
               (stopping < rival_cost ? growing < stopping || rank < 128
                                      : growing < rival_cost || exploring);
        if (getenv("RANK"))
            grow = factor->rank > before && factor->rank < atoi(getenv("RANK"));
        if (getenv("TRACE"))
            note(ctx,
                 "rank %g gain %.3g trace %.3g decay %.2f its %.0f stop %.3g grow %.3g rival %.3g "
                 "t %.3f",
                 rank, factor->gain, factor->trace, decay, plan->iterations, stopping, growing,
                 rival_cost, wall_seconds() - ctx->started);
        grow = any_across(ctx, ctx->rank == 0 && grow);
    }
    plan->worthwhile = stopping < rival_cost;
    broadcast(ctx, plan, sizeof *plan, 0);
    return ok;
}
