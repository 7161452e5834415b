/* Chooses a preconditioner from the table, and its size, by what the whole solve would cost. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_CHOOSE_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_CHOOSE_H

#include "solve/linear/preconditioner/preconditioner.h"

/* The share of the fallback's cost that iterating must be expected to stay under, where D alone
 * vouches for the estimate; and the share that may be lost where the estimate leans on K's own
 * small eigenvalues. */
#define SURE_SHARE 0.8
#define RISKED_SHARE 0.33

/* The same on every rank. */
struct iteration_plan {
    struct preconditioner_size size;
    bool worthwhile;   /* expected to cost less than the fallback */
    double iterations; /* expected */
    double affordable; /* iterations, after which to turn to the fallback */
};

/* Collective. Grows L as far as it takes to know the best plan and its worth, and leaves it with
 * the plan's rank. */
bool preconditioner_choose(struct pool *pool, const struct linear_system *system,
                           const struct linear_problem *problem, double fallback_cost,
                           struct pivoted_cholesky *factor, struct iteration_plan *plan);

/* The cost of a whole solve at best. */
double preconditioner_least_cost(const struct linear_problem *problem);

/* The preconditioner asked for, or else the first, with the largest L that fits, up to a rank. */
struct preconditioner_size preconditioner_largest(const struct linear_problem *problem,
                                                  int64_t rank);

#endif
