/* What preprocessing learns from the rows to fit: levels, means and deviations. */
#ifndef MERCER_DATA_READ_LEARN_H
#define MERCER_DATA_READ_LEARN_H

#include "data/read/encode.h"

/* Collective. `fit` marks rows among this rank's, and `total` counts the marks on all ranks. The
 * results are the same to the last bit on any number of ranks. */
bool learn_columns(const options *opts, struct schema *schema, struct input *input, const bool *fit,
                   int64_t total);

#endif
