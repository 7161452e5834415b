/* Choosing the rows to fit: those that can be, less --holdout, cut down to --train-rows. */
#ifndef MERCER_DATA_READ_SPLIT_H
#define MERCER_DATA_READ_SPLIT_H

#include "data/training.h"

/* Collective. Marks them among the local observations, counts them over all ranks, and sets
 * `training->held_out`. Fails if there is none. `records` are a join's counts, or NULL. */
bool split_rows(const options *opts, struct training *training, const int64_t *records, bool *fit,
                int64_t *total);

#endif
