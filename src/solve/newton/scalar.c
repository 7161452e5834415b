/* Newton steps for a loss of one value. W is diagonal, so with S = W^1/2 a step is the weighted
 * ridge system (S K S + 2 lambda) x + S 1 db = y, which any linear solver takes. */
#include "solve/linear/linear.h"
#include "solve/newton/step.h"

#include <math.h>

enum { MOST_HALVINGS = 300, SECANT_OCTAVES = 64, SECANT_BISECTIONS = 9 };

/* NaN outside the loss's domain. */
static double slope_at(const struct newton *s, int64_t row, double value) {
    double slope = 0;
    double curvature = 0;
    double loss =
        s->problem->loss(s->problem->loss_user, s->targets[row], value, &slope, &curvature);
    return isfinite(loss) ? s->weights[row] * slope : NAN;
}

static double evaluate(struct newton *s, int64_t row) {
    double slope = 0;
    double curvature = 0;
    double loss = s->problem->loss(s->problem->loss_user, s->targets[row], s->values[row], &slope,
                                   &curvature);
    if (isfinite(loss) && !(curvature >= 0))
        fail(s->ctx, MERCER_ERROR_USAGE,
             "the loss has curvature %g at the value %g for the target %g; it must be convex",
             curvature, s->values[row], s->targets[row]);
    s->slopes[row] = s->weights[row] * slope;
    s->curvatures[row] = s->weights[row] * curvature;
    return s->weights[row] * loss;
}

static double total_slope(const struct newton *s, double value) {
    double sum = 0;
    for (int64_t i = 0; i < s->rows; i++)
        if (s->weights[i] > 0)
            sum += slope_at(s, i, value);
    return total_across(s->ctx, sum);
}

/* Bisects on the total slope. The search starts at 0, or at the largest target if the loss is not
 * defined at 0. */
static bool begin(struct newton *s) {
    double largest = largest_across(s->ctx, dense_largest(s->rows, s->targets));
    double near = isfinite(total_slope(s, 0)) ? 0 : largest;
    double slope = total_slope(s, near);
    if (!isfinite(slope))
        return fail(s->ctx, MERCER_ERROR_NUMERICAL,
                    "the loss or its slope is not finite at 0, nor at the largest target; rescale "
                    "the targets");
    double sign = slope > 0 ? -1 : 1;
    double stride = largest > 0 ? largest : 1;
    if (slope == 0)
        stride = 0;
    while (isfinite(stride) && sign * total_slope(s, near + sign * stride) < 0)
        stride *= 2;
    if (!isfinite(stride))
        return fail(s->ctx, MERCER_ERROR_NUMERICAL,
                    "the loss falls without end as the offset moves, so it has no minimum");
    double far = near + sign * stride;
    for (int k = 0; k < MOST_HALVINGS; k++) {
        double middle = near / 2 + far / 2;
        if (middle == near || middle == far)
            break;
        if (sign * total_slope(s, middle) < 0)
            near = middle;
        else
            far = middle;
    }
    s->offsets[0] = far;
    if (s->problem->of_difference) { /* so that targets far from 0 cost no digits */
        s->target_level = far;
        s->offsets[0] = 0;
        for (int64_t i = 0; i < s->rows; i++)
            s->targets[i] -= far;
    }
    return true;
}

/* Has the row's slope shrunk to the size `goal` within this distance downhill? */
static bool slope_shrinks_within(const struct newton *s, int64_t row, double goal,
                                 double distance) {
    double sign = copysign(1, s->slopes[row]);
    return !(sign * slope_at(s, row, s->values[row] - sign * distance) > goal);
}

/* The curvature here says nothing of a bend ahead: on Huber's linear part it is 0. So where it is
 * much larger, take the secant to the point whose slope the row's coefficient stands for. As in a
 * primal-dual method, the secant vanishes with G, and the last steps are Newton's own. */
static double safe_curvature(const struct newton *s, int64_t row) {
    double curvature = s->curvatures[row];
    double slope = fabs(s->slopes[row]);
    double implied = -s->ridge * s->coefficients[row] * copysign(1, s->slopes[row]);
    double goal = fmin(fmax(implied, 0), slope * (1 - 0.01 * fmin(s->residual, 1)));
    double size = fabs(s->values[row]) + fabs(s->targets[row]);
    /* The bisection is on log2 of the distance. At first that distance is `size` itself, so the
     * grid is moved a little, or rounding would decide. */
    double low = (size > 0 ? log2(size) : 0) - SECANT_OCTAVES + 0.01;
    double high = low + 2 * SECANT_OCTAVES;
    if (goal == slope ||
        !slope_shrinks_within(s, row, goal, fmin((slope - goal) / curvature / 2, exp2(high))))
        return curvature;
    for (int k = 0; k < SECANT_BISECTIONS; k++) {
        double middle = (low + high) / 2;
        if (slope_shrinks_within(s, row, goal, exp2(middle)))
            high = middle;
        else
            low = middle;
    }
    return fmax(curvature, (slope - goal) / exp2(high));
}

struct curvature_sums {
    double total, trace, largest; /* the last is this rank's */
};

static struct curvature_sums sum_curvatures(const struct newton *s) {
    struct curvature_sums sums = {0};
    for (int64_t i = 0; i < s->rows; i++) {
        sums.total += s->curvatures[i];
        sums.trace += s->curvatures[i] * fabs(s->diagonal[i]);
        sums.largest = fmax(sums.largest, s->curvatures[i]);
    }
    sums.total = total_across(s->ctx, sums.total);
    sums.trace = total_across(s->ctx, sums.trace);
    return sums;
}

static struct curvature_sums choose_curvatures(struct newton *s) {
    for (int64_t i = 0; i < s->rows; i++)
        s->curvatures[i] = s->weights[i] > 0 ? safe_curvature(s, i) : 0;
    struct curvature_sums sums = sum_curvatures(s);
    if (sums.total > 0)
        return sums;
    for (int64_t i = 0; i < s->rows; i++) /* any will do, but the offset needs some */
        s->curvatures[i] = 1e-8 * s->weights[i];
    return sum_curvatures(s);
}

/* Leaves u in the step. Its part along W 1 makes the constraint on x homogeneous, and changes the
 * right-hand side only along the basis. */
static bool form_right_hand_side(struct newton *s, struct curvature_sums sums, const double *scale,
                                 double *y) {
    double excess = 0;
    bool any_flat = false;
    for (int64_t i = 0; i < s->rows; i++) {
        if (newton_is_flat(s, i, s->curvatures[i], sums.trace)) {
            s->step[i] = -s->gradient[i] / s->ridge;
            y[i] = 0;
        } else {
            s->step[i] = 0;
            y[i] = -s->gradient[i] / scale[i];
        }
        excess += s->coefficients[i] + s->step[i];
        any_flat = any_flat || s->step[i] != 0;
    }
    excess = total_across(s->ctx, excess);
    for (int64_t i = 0; i < s->rows; i++)
        s->step[i] -= excess * (s->curvatures[i] / sums.total);
    if (!any_across(s->ctx, any_flat)) /* u is only the rounding in sum a */
        return true;
    if (!newton_apply(s, s->step, s->step_images))
        return false;
    for (int64_t i = 0; i < s->rows; i++)
        y[i] -= scale[i] * s->step_images[i];
    return true;
}

static bool solve(struct newton *s, const double *scale, const double *shift, const double *y,
                  double tolerance) {
    struct linear_system system = {.kernel = s->problem->kernel,
                                   .scale = scale,
                                   .shift = shift,
                                   .basis_count = 1,
                                   .basis = scale,
                                   .lines = s->problem->lines};
    struct linear_settings settings = {.solver = s->settings->solver,
                                       .preconditioner = s->settings->preconditioner,
                                       .tolerance = tolerance,
                                       .quiet = true};
    struct linear_solution solution = {.x = s->values};
    if (!linear_solve(&system, &settings, 1, y, &solution))
        return false;
    s->solver = solution.effort.solver;
    for (int64_t i = 0; i < s->rows; i++)
        s->step[i] += scale[i] * solution.x[i];
    return newton_apply(s, s->step, s->step_images);
}

static bool step(struct newton *s, double forcing) {
    struct pool pool = {.ctx = s->ctx};
    double *scale = NEW(&pool, s->rows, double);
    double *shift = NEW(&pool, s->rows, double);
    double *y = NEW(&pool, s->rows, double);
    struct curvature_sums sums = choose_curvatures(s);
    bool ok = agree(s->ctx);
    for (int64_t i = 0; ok && i < s->rows; i++) {
        scale[i] = sqrt(s->curvatures[i]);
        shift[i] = s->ridge;
    }
    ok = ok && form_right_hand_side(s, sums, scale, y);
    if (ok) {
        double norm = 0;
        column_norms(s->ctx, s->rows, 1, y, &norm);
        ok = solve(s, scale, shift, y, newton_inner_tolerance(s, forcing, sums.largest, norm));
    }
    double slope_sum = 0; /* the step's equation, summed over the rows, gives db */
    for (int64_t i = 0; i < s->rows; i++)
        slope_sum += s->slopes[i] + s->curvatures[i] * s->step_images[i];
    s->step_offsets[0] = -total_across(s->ctx, slope_sum) / sums.total;
    pool_release(&pool);
    return ok;
}

const struct newton_loss scalar_loss = {.begin = begin, .evaluate = evaluate, .step = step};
