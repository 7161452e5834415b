/* The outer iteration on J(a, b) = sum w loss(y, K a + b) + lambda a^T K a. Each step of step.h is
 * solved inexactly, to a forcing term that falls with the gradient, and shortened by a line search
 * where it overshoots. The answer's gradient is checked against a recomputed K a. */
#include "solve/newton/newton.h"

#include "core/memory/memory.h"
#include "core/progress.h"
#include "linalg/finite.h"
#include "solve/intercept.h"
#include "solve/newton/step.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_STEPS = 300, MOST_SETBACKS = 3, MOST_CHECKS = 3, BISECTIONS = 60 };

/* The objective at some length along the step. */
struct line_point {
    double objective;
    double rounding; /* what that may hide */
    double slope;    /* along the step */
    double energy;   /* a^T K a */
};

/* Also sets the values, slopes, curvatures and gradient to those there. */
static struct line_point evaluate_at(struct newton *s, const struct newton_loss *loss,
                                     double length) {
    enum { LOSS, MAGNITUDE, SLOPE, ENERGY, SUM_COUNT };
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < s->rows; i++) {
        if (s->weights[i] == 0)
            continue;
        for (int64_t c = 0, at = i; c < s->width; c++, at += s->rows)
            s->values[at] = s->images[at] + length * s->step_images[at] +
                            (s->offsets[c] + length * s->step_offsets[c]);
        double cost = loss->evaluate(s, i);
        sums[LOSS] += cost;
        sums[MAGNITUDE] += fabs(cost);
        for (int64_t c = 0, at = i; c < s->width; c++, at += s->rows) {
            double coefficient = s->coefficients[at] + length * s->step[at];
            double energy = coefficient * (s->images[at] + length * s->step_images[at]);
            s->gradient[at] = s->slopes[at] + s->ridge * coefficient;
            sums[MAGNITUDE] += s->ridge * fabs(energy);
            sums[SLOPE] += s->gradient[at] * (s->step_images[at] + s->step_offsets[c]);
            sums[ENERGY] += energy;
        }
    }
    sum_across(s->ctx, sums, SUM_COUNT);
    column_norms(s->ctx, s->rows * s->width, 1, s->gradient, &s->gradient_norm);
    return (struct line_point){.objective = sums[LOSS] + s->problem->lambda * sums[ENERGY],
                               .rounding = 256 * DBL_EPSILON * sums[MAGNITUDE],
                               .slope = sums[SLOPE],
                               .energy = sums[ENERGY]};
}

struct descent {
    const struct newton_loss *loss;
    struct line_point here;
    double reference;     /* the gradient's norm at the start */
    double best_gradient; /* the least since K a was last recomputed */
    int64_t steps, max_steps;
};

/* The whole step if it gains enough, or halves the gradient: the objective cannot see a gain in
 * the null space of K. Otherwise nearly the minimum along it, found by the sign of the slope. */
static double line_search(struct newton *s, const struct descent *d) {
    struct line_point start = evaluate_at(s, d->loss, 0);
    struct line_point end = evaluate_at(s, d->loss, 1);
    bool armijo = end.objective <= start.objective + 1e-4 * fmin(start.slope, 0) + start.rounding;
    if (isfinite(end.objective) && (armijo || s->gradient_norm <= d->best_gradient / 2))
        return 1;
    if (!(start.slope < 0))
        return 0;
    double low = 0;
    double high = 1;
    for (int k = 0; k < BISECTIONS; k++) {
        double middle = (low + high) / 2;
        struct line_point there = evaluate_at(s, d->loss, middle);
        if (isfinite(there.objective) && there.slope <= 0)
            low = middle;
        else
            high = middle;
        if (high - low <= 0.01 * low)
            break;
    }
    return low;
}

static void evaluate_here(struct newton *s, struct descent *d) {
    d->here = evaluate_at(s, d->loss, 0);
    s->residual = s->gradient_norm == 0 ? 0 : s->gradient_norm / d->reference;
}

static void advance(struct newton *s, struct descent *d, double length) {
    for (int64_t i = 0; i < s->rows * s->width; i++) {
        s->coefficients[i] += length * s->step[i];
        s->images[i] += length * s->step_images[i];
    }
    for (int64_t c = 0; c < s->width; c++)
        s->offsets[c] += length * s->step_offsets[c];
    evaluate_here(s, d);
}

/* Where the loss is nearly zero, as on separable classes, the gradient must be small beside the
 * slopes that are left and not only beside those at the start. That is pursued while it pays. */
static bool is_finished(const struct newton *s, double previous_gradient) {
    double tolerance = s->settings->tolerance;
    double slopes = 0;
    column_norms(s->ctx, s->rows * s->width, 1, s->slopes, &slopes);
    return s->residual <= tolerance && (s->gradient_norm <= 100 * tolerance * slopes ||
                                        s->gradient_norm > 0.9 * previous_gradient);
}

static bool descend(struct newton *s, struct descent *d) {
    double previous = INFINITY;
    double tightening = 1;
    d->best_gradient = s->gradient_norm;
    int setbacks = 0;
    for (; d->steps < d->max_steps; d->steps++) {
        if (setbacks == MOST_SETBACKS || is_finished(s, previous))
            break;
        double tolerance = s->settings->tolerance;
        double forcing = fmin(0.03, fmax(s->residual, 0.1 * tolerance / s->residual));
        double objective = d->here.objective;
        previous = s->gradient_norm;
        if (!progress_step(s->ctx, "Newton steps", log(fmin(s->residual, 1)) / log(tolerance)) ||
            !d->loss->step(s, tightening * forcing))
            return false;
        if (!all_finite(s->width, s->step_offsets))
            return fail_for(s->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_NEWTON_OVERFLOWS));
        double length = line_search(s, d);
        advance(s, d, length);
        if (!agree(s->ctx))
            return false;
        bool gained = d->here.objective < objective - d->here.rounding ||
                      s->gradient_norm < 0.9 * d->best_gradient;
        if (gained) {
            setbacks = 0;
        } else {
            setbacks++;
            tightening *= 1e-3; /* the step may have been too rough to descend */
        }
        d->best_gradient = fmin(d->best_gradient, s->gradient_norm);
    }
    return true;
}

/* Under a direct solver, rounding may leave the residual that any direct solve may. */
static bool accept_answer(const struct newton *s, const struct descent *d) {
    const struct linear_settings *settings = s->settings;
    bool indefinite = operator_traits(s->problem->kernel).may_be_indefinite;
    bool stopped = d->steps >= d->max_steps;
    bool direct = !settings->solver || settings->solver->exact;
    double limit = settings->tolerance;
    if (direct && !stopped)
        limit = fmax(limit, settings->rounding_limit);
    struct reason reason = {.code = REASON_NEWTON_STALLED,
                            .iterations = d->steps,
                            .residual = s->residual,
                            .tolerance = limit};
    if (stopped)
        reason.code = REASON_NEWTON_STOPPED;
    else if (indefinite)
        reason.code = REASON_NEWTON_STALLED_INDEFINITE;
    if (!(s->residual <= limit))
        return fail_for(s->ctx, MERCER_ERROR_NUMERICAL, reason);

    /* With |f|^2 below 0, a large multiple of f lowers the objective without end. */
    if (indefinite && d->here.energy * s->problem->lambda < -1e-6 * fabs(d->here.objective))
        return fail_for(s->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_NEWTON_STATIONARY));
    return true;
}

/* The gradient that the offset's last digits cause: all that is left of it for a constant target.
 * A softmax has two classes at least, and so no such case. */
static double offset_rounding(const struct newton *s) {
    double norm = 0;
    if (s->width == 1)
        column_norms(s->ctx, s->rows, 1, s->curvatures, &norm);
    return 16 * DBL_EPSILON * fabs(s->offsets[0]) * norm;
}

/* The way to a warm start is a step like any other, so a poor one is cut short. */
static bool step_to_warm_start(struct newton *s, struct descent *d) {
    const struct newton_problem *problem = s->problem;
    memcpy(s->step, problem->start_coefficients, (size_t)(s->rows * s->width) * sizeof *s->step);
    for (int64_t c = 0; c < s->width; c++)
        s->step_offsets[c] = problem->start_offsets[c] - s->target_level - s->offsets[c];
    if (!newton_apply(s, s->step, s->step_images))
        return false;
    d->best_gradient = s->gradient_norm;
    advance(s, d, line_search(s, d));
    return agree(s->ctx);
}

/* K a is updated step by step, which hides its rounding; so the answer is checked afresh. */
static bool minimise(struct newton *s, struct descent *d) {
    evaluate_here(s, d);
    d->reference = s->gradient_norm;
    s->residual = d->reference > offset_rounding(s) ? 1 : 0;
    if (!agree(s->ctx))
        return false;
    if (!isfinite(d->here.objective) || !isfinite(d->reference))
        return fail(s->ctx, MERCER_ERROR_NUMERICAL,
                    "the loss overflows; rescale the targets or the weights");
    if (s->problem->start_coefficients && s->residual > 0 && !step_to_warm_start(s, d))
        return false;
    for (int check = 0; check < MOST_CHECKS; check++) {
        if (!(s->residual > s->settings->tolerance))
            break;
        if (!descend(s, d) || !newton_apply(s, s->coefficients, s->images))
            return false;
        evaluate_here(s, d);
    }
    return agree(s->ctx) && accept_answer(s, d);
}

static bool prepare(struct newton *s) {
    const struct newton_problem *problem = s->problem;
    double **arrays[] = {&s->images, &s->step,       &s->step_images, &s->values,
                         &s->slopes, &s->curvatures, &s->gradient,    NULL};
    if (!memory_require_for(s->ctx, newton_bytes(s->rows, s->width), BECAUSE(REASON_MEMORY_NEWTON)))
        return false;
    pool_allocate_each(&s->pool, s->rows,
                       (double **[]){&s->targets, &s->weights, &s->diagonal, NULL});
    pool_allocate_each(&s->pool, s->rows * s->width, arrays);
    s->step_offsets = NEW(&s->pool, s->width, double);
    intercept_require_ones(s->ctx, system_points(problem->kernel));
    if (!agree(s->ctx) || !operator_diagonal(problem->kernel, s->diagonal))
        return false;
    memset(s->coefficients, 0, (size_t)(s->rows * s->width) * sizeof *s->coefficients);
    for (int64_t i = 0; i < s->rows; i++) {
        if (isnan(problem->targets[i]))
            continue;
        s->targets[i] = problem->targets[i];
        s->weights[i] = problem->weights ? problem->weights[i] : 1;
    }
    return true;
}

bool newton_solve(const struct newton_problem *problem, const struct linear_settings *settings,
                  struct newton_solution *solution) {
    context *ctx = operator_context(problem->kernel);
    struct newton s = {.pool = {.ctx = ctx},
                       .ctx = ctx,
                       .problem = problem,
                       .settings = settings,
                       .rows = operator_layout(problem->kernel)->count,
                       .width = max64(problem->class_count, 1),
                       .ridge = 2 * problem->lambda,
                       .coefficients = solution->coefficients,
                       .offsets = solution->offsets,
                       .solver = settings->solver};
    struct descent d = {.loss = problem->class_count ? &softmax_loss : &scalar_loss,
                        .reference = 1,
                        .max_steps = MOST_STEPS};
    if (settings->max_iterations)
        d.max_steps = settings->max_iterations;
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = prepare(&s) && d.loss->begin(&s) && minimise(&s, &d);
    solution->offsets[0] += s.target_level;
    if (ok && solution->values)
        for (int64_t at = 0; at < s.rows * s.width; at++)
            solution->values[at] = s.images[at] + solution->offsets[at / s.rows];
    solution->objective = d.here.objective;
    solution->norm = sqrt(fmax(d.here.energy, 0));
    solution->residual = s.residual;
    solution->iterations = d.steps;
    solution->solver = s.solver;
    phase_leave(ctx, outer);
    pool_release(&s.pool);
    return ok;
}
