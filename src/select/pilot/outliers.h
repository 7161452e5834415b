/* Finds the outliers of a robust pilot search, and takes their weight in the sample. A row is not
 * one for being far from the other targets, as on a narrow peak, but for being far from the fit.
 * Nothing here is collective. */
#ifndef MERCER_SELECT_PILOT_OUTLIERS_H
#define MERCER_SELECT_PILOT_OUTLIERS_H

#include "select/pilot/sample.h"

/* By the held-out residuals of the first `count` rows. Returns how many it finds. */
int64_t outliers_drop(struct pilot_sample *sample, int64_t count, const double *residuals);

/* Among the rows from `first` up to `count`, those whose targets lie far beyond the range of the
 * earlier rows that were kept. They would spoil their neighbours' residuals. */
void outliers_drop_new(struct pilot_sample *sample, int64_t first, int64_t count);

/* What the outliers among the first `count` rows add to the logarithm of a column's error, once the
 * method fits them too. */
double outliers_damage(const struct pilot_sample *sample, int64_t count, int64_t column,
                       double error, double slack);

#endif
