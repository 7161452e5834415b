/* Arrays whose entries are floats or doubles. */
#ifndef MERCER_CORE_PRECISION_H
#define MERCER_CORE_PRECISION_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

/* Each is its size in bytes. */
enum precision { SINGLE = 4, DOUBLE = 8 };

static inline double precision_epsilon(enum precision precision) {
    return precision == SINGLE ? FLT_EPSILON : DBL_EPSILON;
}

static inline double precision_get(enum precision precision, const void *values, int64_t at) {
    return precision == SINGLE ? ((const float *)values)[at] : ((const double *)values)[at];
}

/* For values of order 1: a float whose products would be subnormal, and slow, becomes 0. */
static inline void precision_put(enum precision precision, void *values, int64_t at, double value) {
    if (precision == SINGLE)
        ((float *)values)[at] = fabs(value) < 1e-15 ? 0 : (float)value;
    else
        ((double *)values)[at] = value;
}

#endif
