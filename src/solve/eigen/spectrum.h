/* Eigenpairs of an operator, checked against the operator itself. */
#ifndef MERCER_SOLVE_EIGEN_SPECTRUM_H
#define MERCER_SOLVE_EIGEN_SPECTRUM_H

#include "solve/eigen/solver.h"

/* The surest comes first, and always competes. A row `name` is the `struct eigen_solver
 * name_eigensolver` of some file. */
#define EIGEN_SOLVERS(ROW) ROW(dense) ROW(krylov) ROW(lobpcg)

#define DECLARE_EIGEN_SOLVER(name) extern const struct eigen_solver name##_eigensolver;
EIGEN_SOLVERS(DECLARE_EIGEN_SOLVER)

/* Ends with NULL. */
extern const struct eigen_solver *const eigen_solvers[];

struct eigen_choice {
    struct spectrum_settings first;
    const struct eigen_solver *fallback; /* if that does not converge; or NULL */
};

/* The one decision, for a fit and for its plan: the solver asked for, or else the last that
 * competes, with the cheapest before it to fall back on. */
struct eigen_choice spectrum_choose(struct eigenproblem problem, struct spectrum_settings asked);

/* Collective. The leading `count` pairs, up to n of them; for 0, values[0] and `lowest` alone. */
bool spectrum_find(struct pool *pool, struct linear_operator *op,
                   const struct spectrum_settings *settings, int64_t count,
                   struct spectrum *spectrum);

/* Collective. Makes each column's entry of largest magnitude positive: the first, among those
 * within 1e-6 of it. */
void orient_columns(context *ctx, const struct layout *layout, int64_t columns, double *values);

/* Collective. Keeps K now, if spectrum_find() is going to and there is ample room, so that the
 * passes before it need not evaluate K too. */
bool spectrum_store_ahead(struct linear_operator *op, const struct spectrum_settings *settings,
                          int64_t count);

#endif
