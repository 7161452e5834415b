/* Checks that need both the rows and the kernel: the order of its columns, and their scales. */
#ifndef MERCER_METHODS_INPUT_CHECKS_H
#define MERCER_METHODS_INPUT_CHECKS_H

#include "methods/method.h"

/* Collective. Call once the kernel is bound. Features whose scale is beyond the kernel are
 * standardised if that is left open, and otherwise refused. It costs one pass over the rows. */
bool check_input(struct fit *fit);

/* Collective. Each dense feature's range, which is 0 if it is constant up to rounding; for sparse
 * points, one for them all. NULL on failure. */
const double *feature_ranges(struct pool *pool, const struct points *points);

#endif
