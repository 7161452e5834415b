/* Solves the systems of system.h. Every answer is checked against K in double precision. */
#ifndef MERCER_SOLVE_LINEAR_LINEAR_H
#define MERCER_SOLVE_LINEAR_LINEAR_H

#include "solve/linear/solver.h"

/* The surest comes first. A row `name` is the `struct linear_solver name_solver` of some file. */
#define LINEAR_SOLVERS(ROW) ROW(cholesky) ROW(mixed) ROW(cg)

#define DECLARE_LINEAR_SOLVER(name) extern const struct linear_solver name##_solver;
LINEAR_SOLVERS(DECLARE_LINEAR_SOLVER)

#define LINEAR_SOLVER_INDEX(name) LINEAR_SOLVER_##name,
enum { LINEAR_SOLVERS(LINEAR_SOLVER_INDEX) LINEAR_SOLVER_COUNT };
extern const struct linear_solver *const linear_solvers[LINEAR_SOLVER_COUNT];

/* NULL for any other name. */
const struct linear_solver *linear_solver_named(const char *name);

/* The solvers to try in turn. */
struct linear_order {
    int count;
    int solvers[LINEAR_SOLVER_COUNT]; /* in the table */
    double fallback_costs[LINEAR_SOLVER_COUNT];
};

/* The one decision, for a fit and for its plan: `asked` alone, or else each solver that fits and
 * expects to beat all the surer ones. `*why_not` says why the last row is left out, or is NULL. */
struct linear_order linear_choose(const struct linear_problem *problem,
                                  const struct linear_solver *asked, const char **why_not);

/* The problem of a rank that has `room` bytes, without a look at the entries. */
struct linear_problem linear_problem(struct operator_traits traits, struct placement place,
                                     double room, const struct linear_settings *settings,
                                     int64_t columns);

/* Collective. */
bool linear_solve(const struct linear_system *system, const struct linear_settings *settings,
                  int64_t columns, const double *y, struct linear_solution *solution);

/* Collective. Goes as far as linear_solve() would before it commits itself to a solver. */
bool linear_foresee(const struct linear_system *system, const struct linear_settings *settings,
                    int64_t columns, struct linear_choice *choice);

#endif
