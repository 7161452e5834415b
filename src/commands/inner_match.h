/* Finds the centres that two models share, in whatever order they hold them. */
#ifndef MERCER_COMMANDS_INNER_MATCH_H
#define MERCER_COMMANDS_INNER_MATCH_H

#include "model/model.h"

/* Collective. Where a centre of `from` equals one of `to`, its row of `values` is added to the
 * first such centre's row of `sums`, and becomes zeros. */
bool move_to_equal_centres(const model *from, const model *to, int64_t columns, double *values,
                           double *sums);

#endif
