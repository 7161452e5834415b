/* Standardising named columns after they were read, with the result that --standardize would have
 * had. It needs `may_standardize` in the training request. Nothing here is collective. */
#ifndef MERCER_DATA_STANDARDIZE_H
#define MERCER_DATA_STANDARDIZE_H

#include "data/training.h"

/* The least and the largest deviation among the features that vary and may still be standardised.
 * Both are 0 if there are none. */
struct deviation_range {
    double least, largest;
};
struct deviation_range standardize_range(const struct schema *schema);

/* `view` borrows all of `rows` but its points, which are standardised copies from the pool. */
bool standardize_view(struct pool *pool, const struct schema *schema, const struct dataset *rows,
                      struct dataset *view);

/* Standardises every row. The schema keeps the change, so test rows and saved models follow. */
void standardize_training(struct schema *schema, struct training *training);

#endif
