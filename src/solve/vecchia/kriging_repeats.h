/* Local kriging sees the rows at one point as one row: their average, weighted by precision, with
 * the noise of that average. Nothing here is collective. */
#ifndef MERCER_SOLVE_VECCHIA_KRIGING_REPEATS_H
#define MERCER_SOLVE_VECCHIA_KRIGING_REPEATS_H

#include "solve/vecchia/kriging_query.h"

/* Given the kriging's `repeats` and records, makes the record of each point's first row that of the
 * average, and takes the keys of the other rows away. `labels` is NULL, or is by place; a point
 * whose rows differ in it gets none. */
bool kriging_pool_repeats(struct kriging *kriging, int64_t *keys, int64_t *labels);

/* For a kriging with labels: the record at a place, of the rows that are not left out. */
void kriging_record_without(const struct kriging *kriging, int64_t place,
                            const struct left_out *left_out, double *record);

#endif
