/* The softmax function, and what Newton steps under its loss take. */
#ifndef MERCER_SOLVE_NEWTON_SOFTMAX_H
#define MERCER_SOLVE_NEWTON_SOFTMAX_H

#include "core/memory/estimate.h"
#include "operator/operator.h"

/* Overwrites `count` values, `stride` apart, with their softmax. Returns minus the logarithm of
 * the one numbered `chosen`, exactly even where that one rounds to 0 or 1. */
double softmax(int64_t count, int64_t stride, double *values, int64_t chosen);

/* Of so many steps on a rank that has `room` beside newton_bytes(). */
struct estimate softmax_estimate(const struct operator_traits *traits, struct placement place,
                                 int64_t classes, double room, double steps);
#endif
