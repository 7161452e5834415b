/* The parameters inside a term's metric s: a length per feature, and the period. `slopes` is a tile
 * of derivatives with respect to s, whose padding is zero. Nothing here is collective. */
#ifndef MERCER_KERNEL_DERIVATIVE_METRIC_H
#define MERCER_KERNEL_DERIVATIVE_METRIC_H

#include "kernel/packed.h"

/* How many values of scratch either function takes. */
int64_t metric_scratch(const struct term *term);

/* For each coordinate, the sum of the slopes times that coordinate's part of s. `metric` is the
 * tile of s. Overwrites the slopes. */
void metric_parts(const struct point_tile *tile, int64_t term, const double *metric, double *slopes,
                  double *scratch, double *parts);

/* The sum of the slopes times ds / d log period. */
double metric_period(const struct point_tile *tile, int64_t term, const double *slopes,
                     double *scratch);

#endif
