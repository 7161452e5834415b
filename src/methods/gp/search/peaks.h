/* The likelihood often has a peak for each scale on which the target varies. Where the kernel
 * leaves lengths open, they are started from several scales, and the highest peak is kept. */
#ifndef MERCER_METHODS_GP_SEARCH_PEAKS_H
#define MERCER_METHODS_GP_SEARCH_PEAKS_H

#include "methods/gp/search/climb.h"

/* Collective. In place of climb_first(). `start` has the first lengths, and variances that suit
 * any. */
bool climb_highest_peak(struct climb *c, const double *start);

#endif
