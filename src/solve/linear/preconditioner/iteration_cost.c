#include "solve/linear/preconditioner/iteration_cost.h"

#include "solve/linear/preconditioner/preconditioner.h"

#include <float.h>
#include <math.h>

/* Of multiplying an entry by a vector both ways, and by each further one. */
enum { PRODUCT_COST = 8, FURTHER_COST = 5 };

/* The true residuals that a solve usually takes. */
enum { CHECKS = 3 };

static double order(const struct linear_problem *problem) {
    return (double)problem->traits.order;
}

enum precision iteration_precision(const struct linear_problem *problem) {
    const struct conditioning *diagonal = problem->diagonal;
    bool in_range = diagonal->largest > 1e-20 && diagonal->largest < 1e20;
    bool accurate = single_precision_noise(diagonal) < 0.1 * problem->likely_floor;
    return in_range && accurate ? SINGLE : DOUBLE;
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
    return DBL_EPSILON * problem->diagonal->largest * sqrt(order(problem)) <
           problem->tolerance * floor;
}

/* Growing the factor and finishing it take about n r^2 flops each. */
double growth_cost(const struct linear_problem *problem, enum precision precision, double rank) {
    return order(problem) * rank *
           ((rank + 256) * (double)precision / DOUBLE + problem->traits.entry_cost +
            3.0 * FILL_COST * (double)precision);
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
    struct preconditioner_cost own = preconditioners[size->type]->cost(problem, size);
    double checks = (CHECKS - 1) * problem_batches(problem); /* a factorisation has one too */
    double applying = READ_COST * (2 * own.entries * (double)size->precision + own.other_bytes);
    double further = (double)(problem->columns - 1) * FURTHER_COST * (triangle + own.entries);
    return (struct iteration_cost){
        .setup = own.build + triangle * (storing + checks * problem->traits.entry_cost),
        .step = problem_batches(problem) * (triangle * reading + applying) + further};
}

struct work preconditioner_work(const struct linear_problem *problem,
                                const struct preconditioner_size *size, double iterations) {
    struct preconditioner_cost own = preconditioners[size->type]->cost(problem, size);
    double entries = order(problem) * (double)size->rank;
    double growing = entries * (double)size->rank * (double)size->precision / DOUBLE;
    return (struct work){.flops = growing + own.build,
                         .entries = entries + CHECKS * problem_triangle(problem),
                         .read = 2 * iterations * own.entries * (double)size->precision};
}
