#include "solve/residual.h"

#include <float.h>
#include <math.h>

/* Rounding leaves a residual below eps |K| |x|, where |K| <= trace and |x| <= |y| / shift. */
double sufficient_shift(double shift, double trace, double limit) {
    double least = fmax(DBL_EPSILON * trace / limit, 10 * shift);
    return pow(10, ceil(log10(least) - 1e-9));
}

bool residual_accept(context *ctx, struct finished_solve solve) {
    if (!(solve.residual <= solve.limit))
        fail_for(ctx, MERCER_ERROR_NUMERICAL,
                 BECAUSE(REASON_LINEAR_INACCURATE, .residual = solve.residual,
                         .tolerance = solve.limit,
                         .value = sufficient_shift(solve.shift, solve.trace, solve.limit)));
    return agree(ctx);
}
