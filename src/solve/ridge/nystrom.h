/* Ridge regression with f confined to M of the rows as centres. The normal equations
 *
 *     (K_mn W K_nm + lambda K_mm) a = K_mn W y
 *
 * are solved by conjugate gradients, preconditioned as in the Falkon method (Rudi, Carratino and
 * Rosasco 2017). Everything here is collective. */
#ifndef MERCER_SOLVE_RIDGE_NYSTROM_H
#define MERCER_SOLVE_RIDGE_NYSTROM_H

#include "solve/linear/solver.h"
#include "solve/ridge/nystrom_basis.h"
#include "solve/ridge/ridge.h"

/* The default for the residual of the preconditioned equations, which is about the error of the
 * fitted values relative to the targets. */
#define NYSTROM_TOLERANCE 1e-5

/* Not collective. */
struct estimate nystrom_estimate(struct placement place, const struct operator_traits *traits,
                                 double packed_point_bytes, int64_t rows, int64_t centers);

/* Not collective. The solver that a fit reports, unless rounding stops it. The settings may ask
 * for an exact one, but for no other that factors. */
const struct linear_solver *nystrom_solver(const struct linear_settings *settings);

/* The problem's arrays are over the rows, and the solution's over `basis->centers`. */
bool nystrom_solve(struct nystrom *basis, const struct linear_settings *settings,
                   const struct ridge_problem *problem, struct ridge_solution *solution);

#endif
