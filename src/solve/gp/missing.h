/* Which cells of a dataset's targets are missing. A target's pattern is the set of rows that it has
 * no value on. */
#ifndef MERCER_SOLVE_GP_MISSING_H
#define MERCER_SOLVE_GP_MISSING_H

#include "data/dataset.h"

struct missing_cells {
    int64_t patterns;   /* distinct ones, as their hashes tell */
    int64_t *of_target; /* the rows that it lacks and some other target has */
};

/* Does the row have a value of the target, and a weight? */
bool missing_has_value(const struct dataset *rows, int64_t target, int64_t row);

/* Collective. Has the target a cell on any row, whatever its weight? */
bool missing_has_any_cell(const struct dataset *rows, int64_t target);

/* Collective. */
bool missing_count(struct pool *pool, const struct dataset *rows, struct missing_cells *found);

#endif
