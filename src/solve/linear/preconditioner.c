#include "solve/linear/preconditioner.h"

#include <float.h>
#include <math.h>

enum precision iteration_storage(const struct linear_problem *problem) {
    const struct conditioning *c = problem->conditioning;
    bool in_range = c->largest > 1e-20 && c->largest < 1e20;
    return in_range && single_precision_noise(c) < 0.1 * c->likely_floor ? SINGLE : DOUBLE;
}

struct iteration_cost iteration_cost(const struct linear_problem *problem,
                                     double preconditioner_bytes) {
    double triangle = problem_triangle(problem);
    double entry = problem->traits.entry_cost;
    double storage = iteration_storage(problem);
    double stored = fmin(1, fmax(0, problem->memory - preconditioner_bytes) /
                                (triangle * storage / grid_ranks(problem->place)));
    double storing = stored * (entry + FILL_COST * storage / 2);
    double reading = stored * READ_COST * storage + (1 - stored) * entry;
    return (struct iteration_cost){
        triangle * (storing + 2 * problem_batches(problem) * entry),
        triangle * (problem_batches(problem) * reading + 5 * (double)(problem->columns - 1))};
}

/* Rounding in K x leaves a residual of about eps sqrt(n) |x|, and |x| may reach 1 / floor. */
bool iteration_attainable(const struct linear_problem *problem, double floor) {
    return DBL_EPSILON * problem->conditioning->largest * sqrt((double)problem->traits.order) <
           problem->tolerance * floor;
}
