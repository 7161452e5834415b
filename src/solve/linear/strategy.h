/* What each linear solver is expected to cost, and how far to grow the preconditioner of conjugate
 * gradients. Costs are counted in flops of a double-precision GEMM, from fixed ratios and never
 * from a clock, so that a run makes the same choices every time. */
#ifndef MERCER_SOLVE_LINEAR_STRATEGY_H
#define MERCER_SOLVE_LINEAR_STRATEGY_H

#include "solve/linear/pivoted_cholesky.h"

enum { LARGEST_RANK = 6144 };

struct outlook {
    const struct linear_system *system;
    const struct diagonal *diagonal;
    int64_t columns;
    double tolerance;
    double likely_floor; /* what most eigenvalues are thought to stay above; D alone is sure */
    double memory;       /* bytes that each rank may use */
};

double cholesky_cost(const struct outlook *outlook);

/* Infinite where single precision cannot be relied on. */
double mixed_cost(const struct outlook *outlook);

/* One refinement of a single-precision solution. */
double mixed_step_cost(const struct outlook *outlook);

/* Could conjugate gradients beat that cost, given a perfect preconditioner? */
bool iteration_may_pay(const struct outlook *outlook, double rival_cost);

struct iteration_plan {
    bool worthwhile; /* expected to cost less than the rival */
    enum precision storage;
    double iterations; /* expected */
    double affordable; /* iterations, after which to turn to the rival */
};

/* Collective. Grows the preconditioner while that pays, giving up early where `rival_cost`, which
 * may be infinite, is out of reach. */
bool plan_iteration(const struct outlook *outlook, double rival_cost, struct low_rank *factor,
                    struct iteration_plan *plan);

#endif
