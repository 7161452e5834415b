/* Judges a finished solve by its residual, relative to the target. */
#ifndef MERCER_SOLVE_RESIDUAL_H
#define MERCER_SOLVE_RESIDUAL_H

#include "core/context.h"

/* The residual that rounding may leave, where no tolerance is written. A solution with residual r
 * is the exact one for the targets y - r, so the fitted values are off by K (K + lambda I)^-1 r,
 * which is no longer than r. At this limit they are right to four digits of the target's spread,
 * more than held-out rows could tell apart. An iteration aims lower, as its digits are cheap. */
#define ROUNDING_LIMIT 1e-4

struct finished_solve {
    double residual;
    double limit; /* the written tolerance, or else ROUNDING_LIMIT */

    /* For the advice: the penalty or noise in use, and the trace of the matrix that it shifts. */
    double shift, trace;
};

/* A power of ten, above `shift`, at which rounding leaves a residual below the limit. */
double sufficient_shift(double shift, double trace, double limit);

/* Collective. Fails with MERCER_ERROR_NUMERICAL, and names a sufficient shift, if the residual is
 * over the limit on any rank. */
bool residual_accept(context *ctx, struct finished_solve solve);

#endif
