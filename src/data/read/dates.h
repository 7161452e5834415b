/* A date is read as a count of days, which a year or a number such as 20240131 would pass for. So a
 * column holds dates or plain numbers, and the model remembers which. */
#ifndef MERCER_DATA_READ_DATES_H
#define MERCER_DATA_READ_DATES_H

#include "data/read/input.h"

/* Refuses a column that has had both, up to the block that the input's source has just given. */
bool dates_check_block(struct input *input, const struct row_block *block);

/* Collective. Marks the schema's columns that the training rows have dates in. */
bool dates_mark_columns(struct input *input);

/* Holds the test rows read so far to those marks. */
void dates_compare_columns(const struct input *input);

#endif
