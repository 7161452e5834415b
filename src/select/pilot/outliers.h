/* Finds the outliers of a robust pilot search, and takes their weight in the sample. A row is not
 * one for being far from the other targets, as on a narrow peak, but for being far from the fit.
 * Nothing here is collective. */
#ifndef MERCER_SELECT_PILOT_OUTLIERS_H
#define MERCER_SELECT_PILOT_OUTLIERS_H

#include "select/pilot/sample.h"

/* By the held-out residuals of all the sample's rows. Returns how many it finds. */
int64_t outliers_drop(struct pilot_sample *sample, const double *residuals);

/* What the outliers among the first `count` rows add to the logarithm of a column's error, once the
 * method fits them too. */
double outliers_damage(const struct pilot_sample *sample, int64_t count, int64_t column,
                       double error, double slack);

#endif
