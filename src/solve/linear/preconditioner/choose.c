/* Which preconditioner, and how large: L is grown while some way to finish it would pay. */
#include "core/collective.h"
#include "core/progress.h"
#include "solve/linear/preconditioner/iteration_cost.h"
#include "solve/linear/preconditioner/preconditioner.h"

#include <float.h>
#include <math.h>

/* The share of the fallback's cost that may go into finding out whether iterating pays. */
static const double exploration = 0.08;

/* Of the memory. */
static const double largest_share = 0.8;

/* L is not grown at all where doing without it should take no more than QUICK_ITERATIONS. */
enum { FEWEST_ITERATIONS = 8, QUICK_ITERATIONS = 20, LARGEST_RANK = 6144 };

static bool offered(const struct linear_problem *problem, const struct preconditioner_type *type) {
    return problem->preconditioner ? type == problem->preconditioner
                                   : !type->needs_nearness || problem->traits.dimensions > 0;
}

/* A diagonal E needs more of single precision than a sparse one, which a rough kernel will get. */
static enum precision factor_precision(const struct linear_problem *problem) {
    const struct conditioning *c = problem->conditioning;
    if (!c)
        return DOUBLE;
    bool sparse = problem->preconditioner
                      ? problem->preconditioner->needs_nearness
                      : problem->traits.dimensions > 0 && roughness(problem, c->likely_floor) > 0.3;
    return sparse                                     ? iteration_precision(problem)
           : FLT_EPSILON * c->trace < c->likely_floor ? SINGLE
                                                      : DOUBLE;
}

static bool fits(const struct linear_problem *problem, const struct preconditioner_size *size) {
    return preconditioner_footprint(problem, size).peak <= largest_share * problem->memory;
}

double preconditioner_least_cost(const struct linear_problem *problem) {
    struct preconditioner_size size = {factor_precision(problem), .rank = 128};
    struct iteration_cost cost = iteration_cost(problem, &size, FEWEST_ITERATIONS);
    return growth_cost(problem, size.precision, (double)size.rank) + cost.setup +
           FEWEST_ITERATIONS * cost.step;
}

struct preconditioner_size preconditioner_largest(const struct linear_problem *problem,
                                                  int64_t rank) {
    const struct preconditioner_type *asked = problem->preconditioner;
    struct preconditioner_size size = {factor_precision(problem),
                                       .rank = min64(LARGEST_RANK, rank)};
    if (asked) {
        size.rank = asked->has_low_rank ? size.rank : 0;
        size.pattern = asked->patterns[0];
    }
    while (size.rank > 0 && !fits(problem, &size))
        size.rank -= max64(1, size.rank / 32);
    return size;
}

/* What a plan would cost from here on. */
struct prospect {
    struct iteration_plan plan;
    double cost;
};

struct sizing {
    const struct linear_problem *problem;
    double fallback_cost;
    const struct pivoted_cholesky *factor;
};

static struct prospect weigh(const struct sizing *s, int type, struct preconditioner_size size,
                             double gain) {
    const struct linear_problem *problem = s->problem;
    const struct conditioning *c = problem->conditioning;
    double rank = (double)size.rank;
    double spent = growth_cost(problem, size.precision, (double)s->factor->rank);
    double likely = preconditioners[type]->iterations(
        problem, &size, (struct spectrum_hint){rank, gain, c->likely_floor});
    double at_worst = preconditioners[type]->iterations(
        problem, &size, (struct spectrum_hint){rank, gain, c->smallest_shift});
    struct iteration_cost cost = iteration_cost(problem, &size, likely);
    cost.setup += fmax(growth_cost(problem, size.precision, rank) - spent, 0);
    bool sure = iteration_attainable(problem, c->smallest_shift) &&
                cost.setup + at_worst * cost.step <
                    (size.pattern.neighbors ? RISKED_SHARE : SURE_SHARE) * s->fallback_cost;
    double allowance = sure ? s->fallback_cost : RISKED_SHARE * s->fallback_cost - spent;
    double total = cost.setup + likely * cost.step;
    return (struct prospect){
        {type, size, total < allowance, likely, (allowance - cost.setup) / cost.step}, total};
}

static bool better(struct prospect a, struct prospect b) {
    return a.plan.worthwhile != b.plan.worthwhile ? a.plan.worthwhile : a.cost < b.cost;
}

/* The best way to finish at this rank. The first pattern of the plainest type need not fit. */
static struct prospect best_at(const struct sizing *s, int64_t rank, double gain) {
    struct prospect best = {.plan.type = -1, .cost = INFINITY};
    for (int t = 0; t < PRECONDITIONER_COUNT; t++) {
        const struct preconditioner_type *type = preconditioners[t];
        for (int p = 0; offered(s->problem, type) && p < MOST_PATTERNS && type->patterns[p].block;
             p++) {
            struct preconditioner_size size = {s->factor->precision, type->has_low_rank ? rank : 0,
                                               type->patterns[p]};
            struct prospect next = weigh(s, t, size, gain);
            if (best.plan.type < 0 || (fits(s->problem, &size) && better(next, best)))
                best = next;
        }
    }
    return best;
}

/* The best over all larger ranks, if the gain falls as rank^-decay. */
static struct prospect best_growth(const struct sizing *s, double decay) {
    const struct pivoted_cholesky *factor = s->factor;
    double now = (double)max64(factor->rank, 1);
    struct prospect best = {.cost = INFINITY};
    for (int64_t next = factor->rank + 128; next < 2 * factor->capacity + 128; next += next / 8) {
        int64_t rank = min64(next, factor->capacity);
        struct prospect prospect = best_at(s, rank, factor->gain * pow((double)rank / now, -decay));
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

/* Gives up early where the fallback is out of reach. Rank 0 decides. */
struct pivoted_cholesky *preconditioner_choose(struct pool *pool,
                                               const struct linear_system *system,
                                               const struct linear_problem *problem,
                                               double fallback_cost, struct iteration_plan *plan) {
    context *ctx = pool->ctx;
    struct preconditioner_size largest = preconditioner_largest(problem, problem->traits.order);
    broadcast(ctx, &largest, sizeof largest, 0);
    struct pivoted_cholesky *factor = pivoted_cholesky_create(pool, system, problem->conditioning,
                                                              largest.precision, largest.rank);
    if (!factor)
        return NULL;
    struct sizing s = {problem, fallback_cost, factor};
    struct mark marks[2] = {{1, problem->conditioning->trace}, {1, problem->conditioning->trace}};
    struct prospect stopping = best_at(&s, 0, factor->gain);
    bool ok = true;
    bool grow = !stopping.plan.worthwhile || preconditioners[stopping.plan.type]->has_low_rank ||
                stopping.plan.iterations > QUICK_ITERATIONS * problem_digits(problem) / log(1e8);
    while (ok && any_across(ctx, ctx->rank == 0 && grow && factor->rank < factor->capacity)) {
        int64_t before = factor->rank;
        ok = pivoted_cholesky_grow(factor) &&
             progress_step(ctx, "building the preconditioner",
                           (double)factor->rank / (double)factor->capacity);
        stopping = best_at(&s, factor->rank, fmin(factor->gain, factor->trace));
        struct prospect growing = best_growth(&s, track_decay(factor, marks));
        bool exploring = growth_cost(problem, factor->precision, (double)factor->rank + 128) <
                         exploration * fallback_cost;
        /* The first block's gain is that of the largest eigenvalues, and says little. */
        grow = stopping.plan.worthwhile ? better(growing, stopping) || before == 0
                                        : growing.plan.worthwhile || exploring;
        grow = grow && factor->rank > before;
    }
    *plan = stopping.plan;
    broadcast(ctx, plan, sizeof *plan, 0);
    factor->rank = plan->size.rank;
    return ok ? factor : NULL;
}
