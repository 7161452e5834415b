/* The inside of the Newton solver: its state, and the two kinds of loss.
 *
 * With slopes g and curvatures W of the weighted loss at v = K a + b, the optimum has
 * G = g + 2 lambda a = 0 and sum a = 0. A step solves
 *
 *     (W K + 2 lambda) da + W 1 db = -G,    sum (a + da) = 0.
 *
 * With W = R R^T and da = u + R x, that is the positive definite
 *
 *     (R^T K R + 2 lambda) x + R^T 1 db = -R^-1 (G + 2 lambda u) - R^T K u
 *
 * for any u. Where the curvature is too small to divide by, u = -G / (2 lambda) takes up G. */
#ifndef MERCER_SOLVE_NEWTON_STEP_H
#define MERCER_SOLVE_NEWTON_STEP_H

#include "core/collective.h"
#include "solve/newton/newton.h"

#include <math.h>

/* Arrays have `width` columns over the layout, unless they are of offsets. */
struct newton {
    struct pool pool;
    context *ctx;
    const struct newton_problem *problem;
    const struct linear_settings *settings;
    int64_t rows, width;
    double ridge;              /* 2 lambda */
    double *targets, *weights; /* one column; a row that is left out has weight 0 */
    double *diagonal;          /* of K */
    double target_level;       /* taken from the targets, and so from the offset */

    double *coefficients, *images, *offsets;         /* a, K a and b */
    double *step, *step_images, *step_offsets;       /* the same for the step */
    double *values, *slopes, *curvatures, *gradient; /* v, g, what W is made from, and G */
    double gradient_norm, residual;

    const struct linear_solver *solver; /* of the last step */
    struct softmax_state *softmax;      /* under that loss */
};

struct newton_loss {
    /* Collective. Sets the offsets to the best constants. */
    bool (*begin)(struct newton *s);

    /* Not collective. Sets a row's slopes and curvatures from its values, and returns its loss. */
    double (*evaluate)(struct newton *s, int64_t row);

    /* Collective. Fills the step, to within `forcing` times the gradient. May overwrite `values`
     * and `curvatures`. */
    bool (*step)(struct newton *s, double forcing);
};

extern const struct newton_loss scalar_loss, softmax_loss;

/* Would dividing by this curvature's root swell the right-hand side more than passing through K?
 * `trace` is that of W K. */
static inline bool newton_is_flat(const struct newton *s, int64_t row, double curvature,
                                  double trace) {
    return !(curvature / s->ridge * s->diagonal[row] * (trace / s->ridge) > 1);
}

/* Collective. out = K in, for `width` columns. */
static inline bool newton_apply(const struct newton *s, const double *in, double *out) {
    return operator_apply(s->problem->kernel, EXACT, s->width, in, out);
}

/* Collective. The relative residual that leaves an error of `forcing` times the gradient, for a
 * right-hand side of this norm. `largest` is this rank's largest curvature. */
static inline double newton_inner_tolerance(const struct newton *s, double forcing, double largest,
                                            double norm) {
    double allowed = forcing * s->gradient_norm / sqrt(largest_across(s->ctx, largest));
    return fmax(1e-7, fmin(allowed / norm, 0.1));
}

#endif
