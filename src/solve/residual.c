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

/* A factor needs a shift of 1e-8 of the diagonal to be safe, and its answer must pass too. */
bool refuse_breakdown(context *ctx, struct breakdown breakdown) {
    double too_small = fmax(breakdown.smallest_shift, 1e-9 * breakdown.largest);
    if (!(too_small > 0))
        too_small = 1e-9;
    struct reason reason = {.code = REASON_DEPENDENT_ROW,
                            .lines = {breakdown.line},
                            .value = sufficient_shift(too_small, breakdown.trace, ROUNDING_LIMIT)};
    if (breakdown.repeated) {
        reason.code = REASON_REPEATED_ROWS;
        reason.lines[1] = breakdown.earlier_line;
    } else if (breakdown.may_be_indefinite) {
        reason.code = REASON_NO_MERCER_KERNEL;
    }
    if (breakdown.heaviest_weight >= 1e4) /* lighter ones are not at fault */
        reason.count = llround(log10(breakdown.heaviest_weight));
    return fail_for(ctx, MERCER_ERROR_NUMERICAL, reason);
}
