/* Judges a finished solve by its residual, and a factorisation by where it broke down. */
#ifndef MERCER_SOLVE_RESIDUAL_H
#define MERCER_SOLVE_RESIDUAL_H

#include "core/context.h"

/* The residual that rounding may leave, where no tolerance is written. A solution with residual r
 * is the exact one for the targets y - r, so the fitted values are off by K (K + lambda I)^-1 r,
 * which is no longer than r. At this limit they are right to four digits of the target's spread,
 * more than held-out rows could tell apart. An iteration aims lower, as its digits are cheap. */
#define ROUNDING_LIMIT 1e-4

struct finished_solve {
    double residual; /* relative to the target */
    double limit;    /* the written tolerance, or else ROUNDING_LIMIT */

    /* For the advice: the penalty or noise in use, and the trace of the matrix that it shifts. */
    double shift, trace;
};

/* A power of ten, above `shift`, at which rounding leaves a residual below the limit. */
double sufficient_shift(double shift, double trace, double limit);

/* Collective. Fails with MERCER_ERROR_NUMERICAL, and names a sufficient shift, if the residual is
 * over the limit on any rank. */
bool residual_accept(context *ctx, struct finished_solve solve);

/* Where a Cholesky factorisation met a pivot that is not positive. */
struct breakdown {
    int64_t line;           /* of the pivot's row */
    bool repeated;          /* the kernel cannot tell that row from an earlier one, */
    int64_t earlier_line;   /* which is this */
    bool may_be_indefinite; /* said of the kernel */
    double smallest_shift;  /* the least penalty or noise on the diagonal */
    double largest;         /* the largest diagonal entry */
    double trace;           /* 0 if no residual will be checked */
    double heaviest_weight; /* 0 without weights */
};

/* Fails with MERCER_ERROR_NUMERICAL, naming the likeliest cause and a shift that would do. */
bool refuse_breakdown(context *ctx, struct breakdown breakdown);

#endif
