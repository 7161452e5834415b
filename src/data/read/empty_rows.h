/* A row of empty cells is skipped, except in a target file that pairs with DATA only with it. */
#ifndef MERCER_DATA_READ_EMPTY_ROWS_H
#define MERCER_DATA_READ_EMPTY_ROWS_H

#include "data/read/input.h"

/* Makes such rows of `targets` missing values, if it then has as many rows as `data`. `rows` is
 * that number, or -1 if it is unknown. Call it before `targets` is read. It looks through the
 * files beforehand, so it does nothing for a pipe. Not collective, and cannot fail. */
void keep_empty_rows_to_pair(struct input *targets, const struct input *data, int64_t rows);

#endif
