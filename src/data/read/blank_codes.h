/* Turning the codes of --missing-code into missing values, as rows are read. */
#ifndef MERCER_DATA_READ_BLANK_CODES_H
#define MERCER_DATA_READ_BLANK_CODES_H

#include "data/read/input.h"

/* Changes the block that the input's source has just given, in the source's own buffers. Numbers,
 * classes, levels and folds can be codes; dates, truth values and plain ids cannot. */
void blank_codes(const struct input *input, const struct row_block *block);

#endif
