/* What a linear solver provides. Each is a row of LINEAR_SOLVERS in linear.h.
 *
 * Costs are counted in flops of a double-precision GEMM, from fixed ratios and never from a clock,
 * so that a run makes the same choices every time. */
#ifndef MERCER_SOLVE_LINEAR_SOLVER_H
#define MERCER_SOLVE_LINEAR_SOLVER_H

#include "core/memory/estimate.h"
#include "kernel/neighbors/conditioning.h"
#include "solve/linear/saddle_point.h"

#include <math.h>

/* Flops that GEMM does in the time it takes to read a byte from memory, and to fill a fresh one. */
enum { READ_COST = 4, FILL_COST = 20 };

/* Up to this order, an exact factor takes no time, and nothing else is worth a look. */
enum { SMALL_ORDER = 2500 };

/* All that a choice of solver depends on. */
struct linear_problem {
    struct operator_traits traits;
    struct placement place;
    int64_t columns;
    double tolerance;
    double memory;                           /* bytes that each rank may use */
    double addresses;                        /* that it may map, touched or not */
    const struct conditioning *conditioning; /* NULL in a plan that has not seen the entries */
    const struct preconditioner_type *preconditioner; /* the one asked for, or NULL */
    bool repeated;                                    /* more systems in this kernel will follow */
};

struct bid {
    bool fits;
    double cost;           /* for later rows to beat; infinite if it cannot tell */
    const char *objection; /* why it should not be tried ahead of the earlier rows, or NULL */
};

struct preconditioner_size {
    enum precision precision;
    int64_t rank;
    struct pattern pattern;
};

/* The solver that a look at the system led to, and what an iterative one settled on. */
struct linear_choice {
    const struct linear_solver *solver;
    const struct preconditioner_type *preconditioner;
    struct preconditioner_size size;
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
    enum cg_end end;    /* of the last attempt */
    const char *excuse; /* why that attempt gave no answer */
};

/* `fallback_cost` is that of the cheapest solver to turn to afterwards, and infinite for none. */
struct linear_solver {
    const char *name;
    bool exact;   /* gives what rounding allows, whatever the tolerance */
    bool factors; /* needs the matrix assembled */

    /* Neither is collective. `seen` may be NULL. */
    struct bid (*bid)(const struct linear_problem *problem, double fallback_cost);
    struct estimate (*estimate)(const struct linear_problem *problem,
                                const struct linear_choice *seen);

    /* Collective. Giving up is no error: it leaves `end` and `excuse`. */
    bool (*solve)(struct linear_run *run, double fallback_cost);

    /* Collective, and optional. Goes as far as solve() would before it commits itself, and then
     * fills in the choice, or clears its solver. */
    bool (*foresee)(struct linear_run *run, double fallback_cost, struct linear_choice *choice);
};

/* Collective, for solve(). `most` is the solver's own limit on iterations, and `affordable` the
 * number after which the fallback is cheaper. */
static inline bool linear_attempt(struct linear_run *run, struct attempt attempt, int64_t most,
                                  double affordable) {
    most = run->settings->max_iterations ? run->settings->max_iterations : most;
    attempt.tolerance = run->settings->tolerance;
    attempt.give_up_early = isfinite(affordable);
    attempt.most = (int64_t)fmin((double)most, fmax(affordable, 4));
    attempt.overtime = min64(attempt.most, most - attempt.most);
    return attempt.inverse && saddle_point_solve(run->system, &attempt, run->problem.columns,
                                                 run->y, run->solution, &run->end);
}

static inline double problem_triangle(const struct linear_problem *problem) {
    return (double)problem->traits.order * (double)problem->traits.order / 2;
}

static inline double problem_batches(const struct linear_problem *problem) {
    return (double)ceil_div(problem->columns, CG_BLOCK);
}

static inline double problem_digits(const struct linear_problem *problem) {
    return fmax(log(1 / problem->tolerance), 1);
}

#endif
