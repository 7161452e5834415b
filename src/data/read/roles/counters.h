/* Columns that number the rows. As a feature, one tells of the file's order, which leaks the target
 * if the file is sorted; as a target, it is hardly ever meant. */
#ifndef MERCER_DATA_READ_ROLES_COUNTERS_H
#define MERCER_DATA_READ_ROLES_COUNTERS_H

#include "data/read/input.h"

/* Collective. Refuses such a column if it is a feature or a target only by default. The input's
 * rows must be loaded over `layout`, and still be in the file's order. */
bool counters_check(const options *opts, const struct schema *schema, struct input *input,
                    const struct layout *layout);

#endif
