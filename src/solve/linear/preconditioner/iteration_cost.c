#include "solve/linear/preconditioner/iteration_cost.h"

#include "solve/linear/vecchia.h"

#include <float.h>
#include <math.h>

/* Of multiplying an entry by a vector both ways, and by each further one; of a row's part in a
 * neighbour search that prunes well; and how many true residuals a solve usually takes. */
enum { PRODUCT_COST = 8, FURTHER_COST = 5, SEARCH_COST = 100000, CHECKS = 3 };

/* Beyond this many dimensions, a search measures most distances. */
enum { PRUNED_DIMENSIONS = 4 };

static double order(const struct linear_problem *problem) {
    return (double)problem->traits.order;
}

enum precision iteration_precision(const struct linear_problem *problem) {
    const struct conditioning *c = problem->conditioning;
    bool in_range = c->largest > 1e-20 && c->largest < 1e20;
    return in_range && single_precision_noise(c) < 0.1 * c->likely_floor ? SINGLE : DOUBLE;
}

static double entry_cost(const struct linear_problem *problem, enum precision precision) {
    return precision == SINGLE ? problem->traits.single_entry_cost : problem->traits.entry_cost;
}

bool iteration_stores(const struct linear_problem *problem, enum precision precision,
                      double iterations) {
    double bytes = precision;
    double saved = entry_cost(problem, precision) + PRODUCT_COST - READ_COST * bytes;
    return problem->repeated || iterations * problem_batches(problem) * saved >
                                    problem->traits.entry_cost + FILL_COST * bytes;
}

/* Rounding in K x leaves a residual of about eps sqrt(n) |x|, and |x| may reach 1 / floor. */
bool iteration_attainable(const struct linear_problem *problem, double floor) {
    return DBL_EPSILON * problem->conditioning->largest * sqrt(order(problem)) <
           problem->tolerance * floor;
}

struct footprint preconditioner_footprint(const struct linear_problem *problem,
                                          const struct preconditioner_size *size) {
    return woodbury_footprint(grid_share(problem->place, problem->traits.order), size->rank,
                              size->precision, size->pattern, problem->traits.dimensions);
}

/* Growing the factor and finishing it take about n r^2 flops each. */
double growth_cost(const struct linear_problem *problem, enum precision precision, double rank) {
    return order(problem) * rank *
           ((rank + 256) * (double)precision / DOUBLE + problem->traits.entry_cost +
            3.0 * FILL_COST * (double)precision);
}

static double sparse_entries(const struct linear_problem *problem, struct pattern pattern) {
    return pattern.neighbors ? order(problem) * (double)(pattern.block + pattern.neighbors) : 0;
}

/* The small factorisations run at about two thirds of GEMM's rate. */
static double finishing_cost(const struct linear_problem *problem,
                             const struct preconditioner_size *size) {
    double rank = (double)size->rank;
    double speed = (double)size->precision / DOUBLE;
    double core = rank * rank * (order(problem) * speed + rank * grid_ranks(problem->place) / 3);
    if (size->pattern.neighbors == 0)
        return core;
    double entries = sparse_entries(problem, size->pattern);
    double evaluated = entries * entries / order(problem) / (double)size->pattern.block / 2;
    double measured =
        problem->traits.dimensions > PRUNED_DIMENSIONS ? problem_triangle(problem) : 0;
    return core +
           order(problem) * (1.5 * speed * vecchia_flops(size->pattern, size->rank) + SEARCH_COST) +
           (evaluated + measured) * problem->traits.entry_cost +
           entries * FILL_COST * (double)size->precision;
}

static double held_entries(const struct linear_problem *problem,
                           const struct preconditioner_size *size) {
    return order(problem) * (double)size->rank + sparse_entries(problem, size->pattern);
}

struct iteration_cost iteration_cost(const struct linear_problem *problem,
                                     const struct preconditioner_size *size, double iterations) {
    double triangle = problem_triangle(problem);
    double ranks = grid_ranks(problem->place);
    enum precision precision = iteration_precision(problem);
    double bytes = precision;
    double room = fmax(0, problem->memory - preconditioner_footprint(problem, size).kept);
    double stored = iteration_stores(problem, precision, iterations)
                        ? fmin(1, room * ranks / (triangle * bytes))
                        : 0;
    double storing = stored * (problem->traits.entry_cost + FILL_COST * bytes / 2);
    double reading =
        stored * READ_COST * bytes + (1 - stored) * (entry_cost(problem, precision) + PRODUCT_COST);
    double core = 8 * pow((double)size->rank, 2) * ranks; /* each rank solves with all of it */
    double held = held_entries(problem, size);
    double checks = (CHECKS - 1) * problem_batches(problem); /* a factorisation has one too */
    return (struct iteration_cost){
        finishing_cost(problem, size) + triangle * (storing + checks * problem->traits.entry_cost),
        problem_batches(problem) *
                (triangle * reading + READ_COST * (2 * held * (double)size->precision + core)) +
            (double)(problem->columns - 1) * FURTHER_COST * (triangle + held)};
}

struct work preconditioner_work(const struct linear_problem *problem,
                                const struct preconditioner_size *size, double iterations) {
    double entries = order(problem) * (double)size->rank;
    return (struct work){.flops = entries * (double)size->rank * (double)size->precision / DOUBLE +
                                  finishing_cost(problem, size),
                         .entries = entries + CHECKS * problem_triangle(problem),
                         .read = 2 * iterations * held_entries(problem, size) *
                                 (double)size->precision};
}
