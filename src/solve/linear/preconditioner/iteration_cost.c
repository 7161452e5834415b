/* A solve costs setup + iterations x step. The operator prices its products and the preconditioner
 * itself, and this adds them up. */
#include "solve/linear/preconditioner/iteration_cost.h"

#include "solve/linear/preconditioner/preconditioner.h"

#include <float.h>
#include <math.h>

/* Of multiplying one of the preconditioner's entries by each column past the first. */
enum { FURTHER_COLUMN_COST = 5 };

/* The true residuals that a solve usually takes. */
enum { CHECKS = 3 };

/* For which a GPU waits while the host draws a block of pivots, and decomposes it. */
static const double pivoting_seconds = 3e-3;

static double order(const struct linear_problem *problem) {
    return (double)problem->traits.order;
}

enum precision iteration_precision(const struct linear_problem *problem) {
    const struct system_diagonal *diagonal = problem->diagonal;
    bool in_range = diagonal->largest > 1e-20 && diagonal->largest < 1e20;
    bool accurate = single_precision_noise(diagonal) < 0.1 * problem->likely_floor;
    return in_range && accurate ? SINGLE : DOUBLE;
}

bool iteration_stores(const struct linear_problem *problem, enum precision precision,
                      double iterations) {
    return problem->repeated ||
           product_storing_pays(&problem->traits, precision, iterations * problem_batches(problem));
}

/* Rounding in K x leaves a residual of about eps sqrt(n) |x|, and |x| may reach 1 / floor. */
bool iteration_attainable(const struct linear_problem *problem, double floor) {
    return DBL_EPSILON * problem->diagonal->largest * sqrt(order(problem)) <
           problem->tolerance * floor;
}

/* Growing the factor and finishing it take about n r^2 flops each. */
double growth_cost(const struct linear_problem *problem, enum precision precision, double rank) {
    struct low_rank_shares shares = low_rank_shares(problem, precision);
    double each = shares.flops * (rank + 256) * (double)precision / DOUBLE +
                  entry_cost(&problem->traits) + shares.bytes * 3.0 * FILL_COST * (double)precision;
    double cost = order(problem) * rank * each;
    if (problem->place.device)
        cost += rank / PIVOT_BLOCK * pivoting_seconds * problem->place.device->host_flops *
                grid_ranks(problem->place);
    return cost;
}

struct iteration_cost iteration_cost(const struct linear_problem *problem,
                                     const struct preconditioner_size *size, double iterations) {
    enum precision precision = iteration_precision(problem);
    double room = 0; /* for tiles, on a rank */
    if (iteration_stores(problem, precision, iterations))
        room = fmax(0, problem->memory - preconditioner_footprint(problem, size).kept);
    struct product_cost k =
        product_cost(&problem->traits, precision, room * grid_ranks(problem->place));
    struct preconditioner_cost own = preconditioners[size->type]->cost(problem, size);
    double batches = problem_batches(problem);
    double checks = (CHECKS - 1) * batches; /* a factorisation has one too */
    double applying = READ_COST * (2 * own.entries * (double)size->precision + own.other_bytes);
    double further = k.further + FURTHER_COLUMN_COST * own.entries;
    return (struct iteration_cost){.setup = own.build + k.storing + checks * k.exact,
                                   .step = batches * (k.product + applying) +
                                           (double)(problem->columns - 1) * further};
}

struct work preconditioner_work(const struct linear_problem *problem,
                                const struct preconditioner_size *size, double iterations) {
    struct preconditioner_cost own = preconditioners[size->type]->cost(problem, size);
    double entries = order(problem) * (double)size->rank;
    double growing = entries * (double)size->rank * (double)size->precision / DOUBLE;
    struct work checks =
        product_estimate(&problem->traits, problem->place, DOUBLE, 0, CHECKS, 1).work;
    struct low_rank_shares shares = low_rank_shares(problem, size->precision);
    struct work work = {.flops = shares.flops * growing + own.build +
                                 CHECKS * problem->traits.product.others.product,
                        .entries = checks.entries,
                        .read = 2 * iterations * own.entries * (double)size->precision};
    return work_plus(work, 1, entries_work(&problem->traits, entries));
}
