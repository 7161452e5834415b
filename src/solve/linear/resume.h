/* Linear systems as stages of the checkpoint, so that a resumed fit of many solves, such as
 * Newton's method, does not repeat those that it has finished. */
#ifndef MERCER_SOLVE_LINEAR_RESUME_H
#define MERCER_SOLVE_LINEAR_RESUME_H

#include "checkpoint/checkpoint.h"
#include "solve/linear/system.h"

/* Collective. `solver` names the one asked for. If a solution was saved, this loads and checks it,
 * and `*saved_by` names the solver that found it. `*stage` is NULL where nothing is being saved;
 * end it even after a failure. */
bool solution_recall(const struct linear_system *system, const char *solver, int64_t columns,
                     const double *y, struct linear_solution *solution, struct stage **stage,
                     const char **saved_by);

/* Collective. Ends the stage, with this solution saved. */
void solution_keep(struct stage *stage, const struct layout *layout, const char *solver,
                   int64_t columns, const struct linear_solution *solution);

#endif
