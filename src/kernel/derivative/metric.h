/* The parameters inside a term's metric s: a length per feature, the period and the angle. `slopes`
 * is a tile of derivatives with respect to s, whose padding is zero. Nothing here is collective. */
#ifndef MERCER_KERNEL_DERIVATIVE_METRIC_H
#define MERCER_KERNEL_DERIVATIVE_METRIC_H

#include "kernel/packed.h"

/* How many values of scratch any of these takes. */
int64_t metric_scratch(const struct term *term);

/* For each coordinate, the sum of the slopes times that coordinate's part of s. `metric` is the
 * tile of s. */
void metric_parts(const struct point_tile *tile, int64_t term, const double *metric,
                  const double *slopes, double *scratch, double *parts);

/* Adds a multiple of the slopes times one coordinate's part of s to a tile, for points in panels.
 */
void metric_add_part(const struct point_tile *tile, int64_t term, int64_t coordinate, double factor,
                     const double *slopes, double *out);

/* The tiles of ds / d log period, and of ds / d angle in radians. Their padding is finite. */
void metric_by_period(const struct point_tile *tile, int64_t term, double *scratch, double *out);
void metric_by_angle(const struct point_tile *tile, int64_t term, double *out);

#endif
