/* A plan costs setup + iterations x step. L is grown a block at a time, and what its latest columns
 * gained tells each preconditioner its iterations. Taking the gain to fall as a power of the rank
 * prices the larger ranks too, and L stops growing when none of them would be cheaper. */
#include "solve/linear/preconditioner/choose.h"

#include "core/collective.h"
#include "core/progress.h"
#include "solve/linear/preconditioner/iteration_cost.h"

#include <float.h>
#include <math.h>

/* The share of the fallback's cost that may go into finding out whether iterating pays. */
static const double exploration_share = 0.08;

/* The share of the memory that a preconditioner may take. */
static const double memory_share = 0.8;

/* L is not grown at all where doing without it should take no more than QUICK_ITERATIONS. */
enum { FEWEST_ITERATIONS = 8, QUICK_ITERATIONS = 20, LARGEST_RANK = 6144 };

static bool is_offered(const struct linear_problem *problem,
                       const struct preconditioner_type *type) {
    if (problem->preconditioner)
        return type == problem->preconditioner;
    return preconditioner_serves(type, problem);
}

/* A type without neighbours has the one choice of none. */
static int64_t neighbor_choice(const struct preconditioner_type *type, int k) {
    return type->neighbor_counts ? type->neighbor_counts[k] : 0;
}

static bool expects_neighbors(const struct linear_problem *problem) {
    if (problem->preconditioner)
        return problem->preconditioner->neighbor_counts != NULL;
    return problem->traits.dimensions > 0 && roughness(problem, problem->likely_floor) > 0.3;
}

/* L must be more precise beside a diagonal than beside neighbours, which make up for its errors. */
static enum precision factor_precision(const struct linear_problem *problem) {
    if (!problem->diagonal)
        return DOUBLE;
    if (expects_neighbors(problem))
        return iteration_precision(problem);
    return FLT_EPSILON * problem->diagonal->trace < problem->likely_floor ? SINGLE : DOUBLE;
}

static bool fits(const struct linear_problem *problem, const struct preconditioner_size *size) {
    int64_t rows = grid_share(problem->place, problem->traits.order);
    if (size->rank > 0 &&
        pivoted_cholesky_device_bytes(rows, size->rank, size->precision) > problem->device_memory)
        return false;
    return preconditioner_footprint(problem, size).peak <= memory_share * problem->memory;
}

/* The smallest form of a row of the table, at this rank if it has one. */
static struct preconditioner_size size_of(int type, enum precision precision, int64_t rank) {
    return (struct preconditioner_size){.type = type,
                                        .precision = precision,
                                        .rank = preconditioners[type]->has_low_rank ? rank : 0,
                                        .neighbors = neighbor_choice(preconditioners[type], 0)};
}

double preconditioner_least_cost(const struct linear_problem *problem) {
    struct preconditioner_size size = size_of(0, factor_precision(problem), PIVOT_BLOCK);
    struct iteration_cost cost = iteration_cost(problem, &size, FEWEST_ITERATIONS);
    return growth_cost(problem, size.precision, (double)size.rank) + cost.setup +
           FEWEST_ITERATIONS * cost.step;
}

struct preconditioner_size preconditioner_largest(const struct linear_problem *problem,
                                                  int64_t rank) {
    int type = 0;
    for (int t = 0; t < PRECONDITIONER_COUNT; t++)
        if (preconditioners[t] == problem->preconditioner)
            type = t;
    struct preconditioner_size size =
        size_of(type, factor_precision(problem), min64(LARGEST_RANK, rank));
    while (size.rank > 0 && !fits(problem, &size))
        size.rank -= max64(1, size.rank / 32);
    return size;
}

struct plan_search {
    const struct linear_problem *problem;
    double fallback_cost;
    const struct pivoted_cholesky *factor;
};

struct candidate_plan {
    struct iteration_plan plan;
    double cost; /* from here on */
};

static struct candidate_plan price(const struct plan_search *s, struct preconditioner_size size,
                                   double gain) {
    const struct linear_problem *problem = s->problem;
    const struct preconditioner_type *type = preconditioners[size.type];
    struct spectrum_hint likely = {.gain = gain, .floor = problem->likely_floor};
    struct spectrum_hint worst = {.gain = gain, .floor = problem->diagonal->smallest_shift};
    double iterations = type->iterations(problem, &size, likely);
    double spent = growth_cost(problem, size.precision, (double)tall_columns(s->factor->l));
    struct iteration_cost cost = iteration_cost(problem, &size, iterations);
    cost.setup += fmax(growth_cost(problem, size.precision, (double)size.rank) - spent, 0);

    /* What neighbours gain is only ever estimated, even with D alone as the floor. */
    double sure_share = size.neighbors > 0 ? RISKED_SHARE : SURE_SHARE;
    double at_worst = cost.setup + type->iterations(problem, &size, worst) * cost.step;
    bool sure =
        iteration_attainable(problem, worst.floor) && at_worst < sure_share * s->fallback_cost;
    double allowance = sure ? s->fallback_cost : RISKED_SHARE * s->fallback_cost - spent;
    double total = cost.setup + iterations * cost.step;
    struct iteration_plan plan = {.size = size,
                                  .worthwhile = total < allowance,
                                  .iterations = iterations,
                                  .affordable = (allowance - cost.setup) / cost.step};
    return (struct candidate_plan){.plan = plan, .cost = total};
}

static bool is_better(struct candidate_plan a, struct candidate_plan b) {
    if (a.plan.worthwhile != b.plan.worthwhile)
        return a.plan.worthwhile;
    return a.cost < b.cost;
}

/* The best way to finish at this rank. The first that is offered need not fit. */
static struct candidate_plan best_at(const struct plan_search *s, int64_t rank, double gain) {
    struct candidate_plan best = {.cost = INFINITY};
    bool found = false;
    for (int t = 0; t < PRECONDITIONER_COUNT; t++) {
        if (!is_offered(s->problem, preconditioners[t]))
            continue;
        struct preconditioner_size size = size_of(t, tall_precision(s->factor->l), rank);
        int k = 0;
        do {
            struct candidate_plan next = price(s, size, gain);
            if (!found || (fits(s->problem, &size) && is_better(next, best)))
                best = next;
            found = true;
            k++;
            size.neighbors = neighbor_choice(preconditioners[t], k);
        } while (size.neighbors > 0);
    }
    return best;
}

/* The best over all larger ranks, if the gain falls as rank^-decay. */
static struct candidate_plan best_growth(const struct plan_search *s, double decay) {
    const struct pivoted_cholesky *factor = s->factor;
    int64_t present = tall_columns(factor->l);
    int64_t end = 2 * factor->capacity + PIVOT_BLOCK;
    struct candidate_plan best = {.cost = INFINITY};
    for (int64_t next = present + PIVOT_BLOCK; next < end; next += next / 8) {
        int64_t rank = min64(next, factor->capacity);
        double gain = factor->gain * pow((double)rank / (double)max64(present, 1), -decay);
        struct candidate_plan candidate = best_at(s, rank, gain);
        if (is_better(candidate, best))
            best = candidate;
    }
    return best;
}

/* The gain at two earlier ranks. */
struct gain_history {
    double older_rank, older_gain;
    double newer_rank, newer_gain;
};

/* The exponent of the gain's fall since about half the present rank. */
static double track_decay(const struct pivoted_cholesky *factor, struct gain_history *history) {
    double rank = (double)tall_columns(factor->l);
    if (rank >= 1.4 * history->newer_rank) {
        history->older_rank = history->newer_rank;
        history->older_gain = history->newer_gain;
        history->newer_rank = rank;
        history->newer_gain = factor->gain;
    }
    return fmax(log(history->older_gain / factor->gain) / log(rank / history->older_rank), 0);
}

static bool is_quick_without_factor(const struct linear_problem *problem,
                                    const struct iteration_plan *plan) {
    if (!plan->worthwhile || preconditioners[plan->size.type]->has_low_rank)
        return false;
    return !(plan->iterations > QUICK_ITERATIONS * problem_digits(problem) / log(1e8));
}

/* After a block that began at the rank `before`. `stopping` is the best plan without more. */
static bool should_grow(const struct plan_search *s, struct candidate_plan stopping, int64_t before,
                        double decay) {
    int64_t rank = tall_columns(s->factor->l);
    if (rank == before)
        return false;
    struct candidate_plan growing = best_growth(s, decay);
    /* The first block's gain is that of the largest eigenvalues, and says little. */
    if (stopping.plan.worthwhile)
        return before == 0 || is_better(growing, stopping);
    double spent =
        growth_cost(s->problem, tall_precision(s->factor->l), (double)rank + PIVOT_BLOCK);
    return growing.plan.worthwhile || spent < exploration_share * s->fallback_cost;
}

/* Rank 0 decides, as ranks on different processors round differently. */
bool preconditioner_choose(struct pool *pool, const struct linear_system *system,
                           const struct linear_problem *problem, double fallback_cost,
                           struct pivoted_cholesky *factor, struct iteration_plan *plan) {
    context *ctx = pool->ctx;
    struct preconditioner_size largest = preconditioner_largest(problem, problem->traits.order);
    broadcast(ctx, &largest, sizeof largest, 0);
    if (!pivoted_cholesky_create(pool, system, problem->diagonal, largest.precision, largest.rank,
                                 factor))
        return false;
    struct plan_search s = {.problem = problem, .fallback_cost = fallback_cost, .factor = factor};
    struct gain_history history = {
        .older_rank = 1, .older_gain = factor->gain, .newer_rank = 1, .newer_gain = factor->gain};
    struct candidate_plan stopping = best_at(&s, 0, factor->gain);
    bool grow = !is_quick_without_factor(problem, &stopping.plan);
    int64_t rank = 0;
    while (any_across(ctx, ctx->rank == 0 && grow && rank < factor->capacity)) {
        int64_t before = rank;
        if (!pivoted_cholesky_grow(factor))
            return false;
        rank = tall_columns(factor->l);
        if (!progress_step(ctx, "building the preconditioner",
                           (double)rank / (double)factor->capacity))
            return false;
        stopping = best_at(&s, rank, fmin(factor->gain, factor->trace));
        grow = should_grow(&s, stopping, before, track_decay(factor, &history));
    }
    *plan = stopping.plan;
    broadcast(ctx, plan, sizeof *plan, 0);
    tall_truncate(factor->l, plan->size.rank);
    return true;
}
