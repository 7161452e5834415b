/* The LOW and HIGH of bounded(V, LOW, HIGH), which no search leaves. */
#ifndef MERCER_KERNEL_EXPRESSION_BOUNDS_H
#define MERCER_KERNEL_EXPRESSION_BOUNDS_H

#include <math.h>
#include <stdbool.h>

/* For a positive value, a lower bound of 0 or an infinite upper one leaves that side open. */
struct bounds {
    bool given;
    double lower, upper;
};

static inline bool bounds_have_lower(struct bounds bounds) {
    return bounds.given && bounds.lower > 0;
}

static inline bool bounds_have_upper(struct bounds bounds) {
    return bounds.given && isfinite(bounds.upper);
}

static inline double bounds_clamp(struct bounds bounds, double value) {
    if (!bounds.given)
        return value;
    return fmin(fmax(value, bounds.lower), bounds.upper);
}

#endif
