/* Moving named columns to a mean of 0 after they were read. The schema keeps the shift, so test
 * rows and saved models follow. Nothing here is collective. */
#ifndef MERCER_DATA_CENTER_H
#define MERCER_DATA_CENTER_H

#include "data/training.h"

/* A feature's mean over the rows to fit; NaN for an indicator, or one that is already moved. */
double center_of_feature(const struct schema *schema, int64_t feature);

/* Subtracts that mean from the features marked in `chosen`, in every row. */
void center_training(struct schema *schema, const bool *chosen, struct training *training);

#endif
