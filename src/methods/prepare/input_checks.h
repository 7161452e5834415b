/* Checks that need both the rows and the kernel: the order of its columns, and their scales. */
#ifndef MERCER_METHODS_PREPARE_INPUT_CHECKS_H
#define MERCER_METHODS_PREPARE_INPUT_CHECKS_H

#include "methods/method.h"

/* Collective. Call once the kernel is bound. Features whose scale is beyond the kernel are
 * standardised if that is left open, and otherwise refused. It costs one pass over the rows. */
bool check_input(struct fit *fit);

/* The least and the largest value of each feature, over all ranks. */
struct feature_bounds {
    const double *lowest, *highest;
};

/* Collective. For points that are coordinates. */
bool feature_bounds_find(struct pool *pool, const struct points *points,
                         struct feature_bounds *bounds);

/* Their difference; 0 for a feature that is constant up to rounding. */
double feature_range(const struct feature_bounds *bounds, int64_t feature);

#endif
