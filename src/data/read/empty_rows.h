/* Keeps a target file in step with the rows that it pairs with, where either has empty rows. */
#ifndef MERCER_DATA_READ_EMPTY_ROWS_H
#define MERCER_DATA_READ_EMPTY_ROWS_H

#include "data/read/input.h"

/* Collective. Makes the empty rows of `targets` missing values, if it then has as many rows as
 * `data`. `rows` is that number, or -1 if it is unknown. Call it before `targets` is read, and
 * after training rows are. It looks through the files beforehand, which it cannot do with a pipe.
 */
bool keep_empty_rows_to_pair(struct input *targets, const struct input *data, int64_t rows);

#endif
