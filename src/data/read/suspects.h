/* Values that look like a code for a missing value, though --missing-code does not list them. */
#ifndef MERCER_DATA_READ_SUSPECTS_H
#define MERCER_DATA_READ_SUSPECTS_H

#include "data/read/input.h"

/* Collective. Warns if a customary code repeats far from all the other values of its column.
 * The extremes are over all ranks, one per number in a row; they say which columns to look at. */
bool warn_of_codes(struct input *input, enum missing_policy missing, const double *highest,
                   const double *negated_lowest);

/* Collective. The same within the batch of test rows at hand, until it has warned once. */
bool warn_of_codes_in_batch(struct input *input, enum missing_policy missing);

#endif
