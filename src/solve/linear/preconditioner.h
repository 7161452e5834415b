/* What a preconditioner of conjugate gradients provides, and what iterating costs apart from it.
 * Each is a row of the table in iterative.c. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_H

#include "solve/linear/solver.h"

/* The share of the fallback's cost that iterating must be expected to stay under, where D alone
 * vouches for the estimate; and the share that may be lost where the estimate leans on K's own
 * small eigenvalues. */
#define SURE_SHARE 0.8
#define RISKED_SHARE 0.22

/* The same on every rank. */
struct iteration_plan {
    int64_t rank;
    enum precision precision;
    bool worthwhile;   /* expected to cost less than the fallback */
    double iterations; /* expected */
    double affordable; /* iterations, after which to turn to the fallback */
};

struct preconditioner_type {
    /* None of these is collective. The cost of a whole solve at best; the largest plan that fits,
     * up to a rank; and building one. */
    double (*least_cost)(const struct linear_problem *problem);
    struct iteration_plan (*largest)(const struct linear_problem *problem, int64_t rank);
    struct estimate (*estimate)(const struct linear_problem *problem, int64_t rank,
                                enum precision precision);

    /* Collective. Builds it in the pool as far as it takes to know its size and its worth, and
     * returns its state, or NULL on failure. Only then does `finish` make it ready to apply. */
    void *(*choose)(struct pool *pool, const struct linear_system *system,
                    const struct linear_problem *problem, double fallback_cost,
                    struct iteration_plan *plan);
    bool (*finish)(void *state);
    operator_product *apply;
};

extern const struct preconditioner_type low_rank_preconditioner;

/* The precision in which K's tiles are kept. */
enum precision iteration_storage(const struct linear_problem *problem);

/* Of storing tiles and checking the answer, and of one product, beside a preconditioner of this
 * size. */
struct iteration_cost {
    double setup, step;
};

struct iteration_cost iteration_cost(const struct linear_problem *problem,
                                     double preconditioner_bytes);

/* Can the tolerance be reached if the eigenvalues stay above `floor`? */
bool iteration_attainable(const struct linear_problem *problem, double floor);

#endif
