/* A kernel's notion of nearness: coordinates in which points are close where it correlates them.
 * They are those of its terms that fall with a distance, each in units of its length, up to
 * a common factor. Nothing here is collective. */
#ifndef MERCER_KERNEL_NEIGHBORS_SPACE_H
#define MERCER_KERNEL_NEIGHBORS_SPACE_H

#include "kernel/kernel.h"

#include <math.h>

struct space {
    int64_t width;      /* 0 where the kernel has no such notion, or the points no coordinates */
    enum metric metric; /* METRIC_SQUARED or METRIC_MANHATTAN */
    const struct simd *simd;
};

struct space kernel_space(const struct kernel *kernel, const struct point_kind *kind);

/* Can such points be searched, and the kernel be taken among any of them? */
static inline bool kernel_has_nearness(const struct kernel *kernel, const struct point_kind *kind) {
    return !kernel_is_precomputed(kernel) && kernel_space(kernel, kind).width > 0;
}

/* The points' coordinates, row-major; NULL on failure. */
double *kernel_coordinates(struct pool *pool, const struct kernel *kernel,
                           const struct points *points);

/* What a gap along one coordinate adds to a distance. */
static inline double space_gap(const struct space *space, double gap) {
    if (space->metric == METRIC_SQUARED)
        return gap * gap;
    return fabs(gap);
}

#endif
