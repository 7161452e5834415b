/* Linear systems as stages of the checkpoint, so that a resumed fit of many solves, such as
 * Newton's method, does not repeat those that it has finished. */
#ifndef MERCER_SOLVE_LINEAR_RESUME_H
#define MERCER_SOLVE_LINEAR_RESUME_H

#include "checkpoint/checkpoint.h"
#include "solve/linear/system.h"

/* Collective. `solver` names the one asked for. `*stage` is NULL where nothing is being saved; end
 * it even after a failure. Fills the solution from a saved one and checks it, if there is any, and
 * then
 * `*saved_by` is the name of the solver that found it. */
bool solution_recall(const struct linear_system *system, const char *solver, int64_t columns,
                     const double *y, struct linear_solution *solution, struct stage **stage,
                     const char **saved_by);

/* Collective. Ends the stage, with this solution saved. */
void solution_keep(struct stage *stage, const struct layout *layout, const char *solver,
                   int64_t columns, const struct linear_solution *solution);

#endif
