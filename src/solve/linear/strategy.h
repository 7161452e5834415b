/* What each linear solver is expected to cost, and how far to grow the preconditioner of conjugate
 * gradients. Costs are counted in flops of a double-precision GEMM, from fixed ratios and never
 * from a clock, so that a run makes the same choices every time. */
#ifndef MERCER_SOLVE_LINEAR_STRATEGY_H
#define MERCER_SOLVE_LINEAR_STRATEGY_H

#include "solve/linear/pivoted_cholesky.h"

enum { LARGEST_RANK = 6144 };

struct linear_problem {
    const struct linear_system *system;
    const struct diagonal *diagonal;
    int64_t columns;
    double tolerance;
    double likely_floor; /* what most eigenvalues are thought to stay above; D alone is sure */
    double memory;       /* bytes that each rank may use */
};

double cholesky_cost(const struct linear_problem *problem);

/* Infinite where single precision cannot be relied on. */
double mixed_cost(const struct linear_problem *problem);

/* One refinement of a single-precision solution. */
double mixed_step_cost(const struct linear_problem *problem);

/* Could conjugate gradients beat that cost, given a perfect preconditioner? */
bool iteration_may_pay(const struct linear_problem *problem, double fallback_cost);

struct iteration_plan {
    bool worthwhile; /* expected to cost less than the fallback */
    enum precision storage;
    double iterations; /* expected */
    double affordable; /* iterations, after which to turn to the fallback */
};

/* Collective. Grows the preconditioner while that pays, giving up early where `fallback_cost`,
 * which may be infinite, is out of reach. */
bool plan_iteration(const struct linear_problem *problem, double fallback_cost,
                    struct low_rank *factor, struct iteration_plan *plan);

#endif
