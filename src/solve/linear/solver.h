/* What a linear solver provides. Each is a row of LINEAR_SOLVERS in linear.h.
 *
 * Costs are counted in flops of a double-precision GEMM, from fixed ratios and never from a clock,
 * so that a run makes the same choices every time. */
#ifndef MERCER_SOLVE_LINEAR_SOLVER_H
#define MERCER_SOLVE_LINEAR_SOLVER_H

#include "operator/cost.h"
#include "solve/linear/saddle_point.h"

#include <math.h>

/* Up to this order, an exact factor takes no time, and nothing else is worth a look. */
enum { SMALL_ORDER = 2500 };

/* All that a choice of solver depends on. */
struct linear_problem {
    struct operator_traits traits;
    struct placement place;
    int64_t columns;
    double tolerance;
    double memory;        /* bytes that each rank may use */
    double addresses;     /* that it may map, touched or not */
    double device_memory; /* that it may use on its GPU; infinite without one */
    bool repeated;        /* more systems in this kernel will follow */

    /* The one asked for, or NULL. */
    const struct preconditioner_type *preconditioner;

    /* NULL in a plan that has not seen the entries. */
    const struct system_diagonal *diagonal;

    /* With that: what most eigenvalues are thought to stay above. Only D's least entry is sure. */
    double likely_floor;
};

struct linear_bid {
    bool fits;
    double cost;         /* for later rows to beat; infinite if it cannot tell */
    const char *why_not; /* it should be tried ahead of the earlier rows; NULL if it should */
};

/* A preconditioner as it is to be built. */
struct preconditioner_size {
    int type; /* its row in the table */
    enum precision precision;
    int64_t rank, neighbors; /* 0 where it has none */
};

/* The solver that a look at the system led to, and what an iterative one settled on. */
struct linear_choice {
    const struct linear_solver *solver;
    struct preconditioner_size preconditioner;
    enum precision precision; /* of K's tiles */
    double iterations;        /* expected */
};

/* One call of linear_solve(). */
struct linear_run {
    context *ctx;
    const struct linear_system *system;
    const struct linear_settings *settings;
    struct linear_problem problem;
    const double *y;
    struct linear_solution *solution;
    enum cg_end end;     /* of the last attempt */
    const char *why_not; /* the last solver gave no answer, or was passed over */
};

/* `fallback_cost` is that of the cheapest solver to turn to afterwards, and infinite for none. */
struct linear_solver {
    const char *name;
    bool exact;   /* gives what rounding allows, whatever the tolerance */
    bool factors; /* needs the matrix assembled */

    /* Neither is collective. `seen` may be NULL. */
    struct linear_bid (*bid)(const struct linear_problem *problem, double fallback_cost);
    struct estimate (*estimate)(const struct linear_problem *problem,
                                const struct linear_choice *seen);

    /* Collective. Giving up is no error: it leaves `end` and `why_not`. */
    bool (*solve)(struct linear_run *run, double fallback_cost);

    /* Collective, and optional. Goes as far as solve() would before it commits itself, and then
     * fills in the choice, or clears its solver. */
    bool (*foresee)(struct linear_run *run, double fallback_cost, struct linear_choice *choice);
};

/* Collective, for solve(): saddle_point_solve() with the run's tolerance and limits. `usual_limit`
 * is the solver's own on iterations, and `affordable` the number after which the fallback is
 * cheaper. */
bool linear_attempt(struct linear_run *run, struct saddle_point_method method, int64_t usual_limit,
                    double affordable);

/* The blocks of columns that are iterated on in turn. */
static inline double problem_batches(const struct linear_problem *problem) {
    return (double)ceil_div(problem->columns, CG_BLOCK);
}

/* In natural logarithms. */
static inline double problem_digits(const struct linear_problem *problem) {
    return fmax(log(1 / problem->tolerance), 1);
}

#endif
