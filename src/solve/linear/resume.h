/* Linear systems as stages of the checkpoint, so that a resumed fit of many solves, such as
 * Newton's method, does not repeat those that it has finished. */
#ifndef MERCER_SOLVE_LINEAR_RESUME_H
#define MERCER_SOLVE_LINEAR_RESUME_H

#include "solve/linear/linear.h"

typedef bool linear_solver(const struct linear_system *system,
                           const struct linear_settings *settings, int64_t columns, const double *y,
                           struct linear_solution *solution);

/* Collective. Takes a saved solution if its true residual meets the tolerance, and otherwise calls
 * `solve` and keeps what that finds. */
bool resume_or_solve(linear_solver *solve, const struct linear_system *system,
                     const struct linear_settings *settings, int64_t columns, const double *y,
                     struct linear_solution *solution);

#endif
