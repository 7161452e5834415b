/* The preconditioners of conjugate gradients. Each is L L^T + E, as in woodbury.h, and they differ
 * in E. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_H

#include "solve/linear/preconditioner/pivoted_cholesky.h"
#include "solve/linear/solver.h"

/* A row is the `struct preconditioner_type` of that name in types.c, and its name for users. */
#define PRECONDITIONERS(ROW) ROW(low_rank, "low-rank") ROW(blocks, "blocks") ROW(rows, "rows")

#define PRECONDITIONER_INDEX(name, text) PRECONDITIONER_##name,
enum { PRECONDITIONERS(PRECONDITIONER_INDEX) PRECONDITIONER_COUNT, MOST_PATTERNS = 8 };
extern const struct preconditioner_type *const preconditioners[PRECONDITIONER_COUNT];

/* NULL for any other name. */
const struct preconditioner_type *preconditioner_named(const char *name);
const char *preconditioner_name(const struct preconditioner_type *type);

/* What is known of the spectrum once L has some rank. */
struct spectrum_hint {
    double rank;
    double gain;  /* what one more column would take from the trace */
    double floor; /* that the eigenvalues are taken to stay above */
};

struct preconditioner_type {
    bool has_low_rank, needs_nearness;
    struct pattern patterns[MOST_PATTERNS]; /* to choose from; the list ends at a block of 0 */

    /* Expected, for a pattern and a precision. */
    double (*iterations)(const struct linear_problem *problem,
                         const struct preconditioner_size *size, struct spectrum_hint hint);
};

/* The share of the floor that K itself provides: near 1 for a rough kernel with little noise. */
static inline double roughness(const struct linear_problem *problem, double floor) {
    return floor > 0 ? 1 - problem->conditioning->smallest_shift / floor : 0;
}

/* The share of the fallback's cost that iterating must be expected to stay under, where D alone
 * vouches for the estimate; and the share that may be lost where the estimate leans on K's own
 * small eigenvalues. */
#define SURE_SHARE 0.8
#define RISKED_SHARE 0.33

/* The same on every rank. */
struct iteration_plan {
    int type; /* in the table */
    struct preconditioner_size size;
    bool worthwhile;   /* expected to cost less than the fallback */
    double iterations; /* expected */
    double affordable; /* iterations, after which to turn to the fallback */
};

/* Collective; NULL on failure. Grows L as far as it takes to know the best plan, and its worth. */
struct pivoted_cholesky *preconditioner_choose(struct pool *pool,
                                               const struct linear_system *system,
                                               const struct linear_problem *problem,
                                               double fallback_cost, struct iteration_plan *plan);

/* The cost of a whole solve at best; and the largest L that fits, up to a rank. */
double preconditioner_least_cost(const struct linear_problem *problem);
struct preconditioner_size preconditioner_largest(const struct linear_problem *problem,
                                                  int64_t rank);

#endif
