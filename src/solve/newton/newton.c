/* The outer iteration: line search, stopping, and the check against K itself. */
#include "solve/newton/newton.h"

#include "core/memory/memory.h"
#include "core/progress.h"
#include "kernel/cross.h"
#include "solve/newton/step.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_STEPS = 300, MOST_SETBACKS = 3, MOST_CHECKS = 3, BISECTIONS = 60 };

/* The objective at some length along the step, what rounding may hide in it, and its slope. */
struct probe {
    double objective, rounding, slope, energy;
};

static struct probe assess(struct newton *s, const struct newton_loss *loss, double length) {
    double sums[4] = {0};
    for (int64_t i = 0; i < s->rows; i++) {
        if (s->weights[i] == 0)
            continue;
        for (int64_t c = 0, at = i; c < s->width; c++, at += s->rows)
            s->values[at] = s->images[at] + length * s->step_images[at] +
                            (s->offsets[c] + length * s->step_offsets[c]);
        double cost = loss->assess(s, i);
        sums[0] += cost;
        sums[1] += fabs(cost);
        for (int64_t c = 0, at = i; c < s->width; c++, at += s->rows) {
            double coefficient = s->coefficients[at] + length * s->step[at];
            double energy = coefficient * (s->images[at] + length * s->step_images[at]);
            s->gradient[at] = s->slopes[at] + s->ridge * coefficient;
            sums[1] += s->ridge * fabs(energy);
            sums[2] += s->gradient[at] * (s->step_images[at] + s->step_offsets[c]);
            sums[3] += energy;
        }
    }
    sum_across(s->ctx, sums, COUNT_OF(sums));
    column_norms(s->ctx, s->rows * s->width, 1, s->gradient, &s->gradient_norm);
    return (struct probe){sums[0] + s->problem->lambda * sums[3], 256 * DBL_EPSILON * sums[1],
                          sums[2], sums[3]};
}

struct descent {
    const struct newton_loss *loss;
    struct probe here;
    double reference;     /* the gradient's norm at the start */
    double best_gradient; /* the least since K a was last recomputed */
    int64_t steps, most;
};

/* The whole step if it gains enough, or halves the gradient: the objective cannot see a gain in
 * the null space of K. Otherwise nearly the minimum along it, found by the sign of the slope. */
static double choose_length(struct newton *s, const struct descent *d) {
    struct probe start = assess(s, d->loss, 0);
    struct probe end = assess(s, d->loss, 1);
    if (isfinite(end.objective) &&
        (end.objective <= start.objective + 1e-4 * fmin(start.slope, 0) + start.rounding ||
         s->gradient_norm <= d->best_gradient / 2))
        return 1;
    double low = 0;
    double high = 1;
    for (int k = 0; k < BISECTIONS && start.slope < 0 && high - low > 0.01 * low; k++) {
        double middle = (low + high) / 2;
        struct probe there = assess(s, d->loss, middle);
        *(isfinite(there.objective) && there.slope <= 0 ? &low : &high) = middle;
    }
    return low;
}

static void settle(struct newton *s, struct descent *d) {
    d->here = assess(s, d->loss, 0);
    s->residual = s->gradient_norm == 0 ? 0 : s->gradient_norm / d->reference;
}

static void advance(struct newton *s, struct descent *d, double length) {
    for (int64_t i = 0; i < s->rows * s->width; i++) {
        s->coefficients[i] += length * s->step[i];
        s->images[i] += length * s->step_images[i];
    }
    for (int64_t c = 0; c < s->width; c++)
        s->offsets[c] += length * s->step_offsets[c];
    settle(s, d);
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
    double caution = 1;
    d->best_gradient = s->gradient_norm;
    for (int setbacks = 0; setbacks < MOST_SETBACKS && d->steps < d->most; d->steps++) {
        if (is_finished(s, previous))
            break;
        double tolerance = s->settings->tolerance;
        double forcing = fmin(0.03, fmax(s->residual, 0.1 * tolerance / s->residual));
        double objective = d->here.objective;
        previous = s->gradient_norm;
        if (!progress_step(s->ctx, "Newton steps", log(fmin(s->residual, 1)) / log(tolerance)) ||
            !d->loss->step(s, caution * forcing))
            return false;
        if (!all_finite(s->width, s->step_offsets))
            return fail_for(s->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_NEWTON_OVERFLOWS));
        double length = choose_length(s, d);
        advance(s, d, length);
        if (!agree(s->ctx))
            return false;
        bool gained = d->here.objective < objective - d->here.rounding ||
                      s->gradient_norm < 0.9 * d->best_gradient;
        setbacks = gained ? 0 : setbacks + 1;
        caution *= gained ? 1 : 1e-3; /* the step may have been too rough to descend */
        d->best_gradient = fmin(d->best_gradient, s->gradient_norm);
    }
    return true;
}

/* Rounding may stall a direct solver short of the tolerance, within the limit of any direct solve.
 */
static bool judge(const struct newton *s, const struct descent *d) {
    const struct linear_settings *settings = s->settings;
    bool indefinite = operator_traits(s->problem->kernel).may_be_indefinite;
    bool stopped = d->steps >= d->most;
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
static bool head_for_start(struct newton *s, struct descent *d) {
    const struct newton_problem *problem = s->problem;
    memcpy(s->step, problem->start_coefficients, (size_t)(s->rows * s->width) * sizeof *s->step);
    for (int64_t c = 0; c < s->width; c++)
        s->step_offsets[c] = problem->start_offsets[c] - s->level - s->offsets[c];
    if (!newton_apply(s, s->step, s->step_images))
        return false;
    d->best_gradient = s->gradient_norm;
    advance(s, d, choose_length(s, d));
    return agree(s->ctx);
}

/* K a is updated step by step, which hides its rounding; so the answer is checked afresh. */
static bool minimise(struct newton *s, struct descent *d) {
    settle(s, d);
    d->reference = s->gradient_norm;
    s->residual = d->reference > offset_rounding(s);
    if (!agree(s->ctx))
        return false;
    if (!isfinite(d->here.objective) || !isfinite(d->reference))
        return fail(s->ctx, MERCER_ERROR_NUMERICAL,
                    "the loss overflows; rescale the targets or the weights");
    if (s->problem->start_coefficients && s->residual > 0 && !head_for_start(s, d))
        return false;
    for (int check = 0; check < MOST_CHECKS && s->residual > s->settings->tolerance; check++) {
        if (!descend(s, d) || !newton_apply(s, s->coefficients, s->images))
            return false;
        settle(s, d);
    }
    return agree(s->ctx) && judge(s, d);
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
                        .most = settings->max_iterations ? settings->max_iterations : MOST_STEPS};
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = prepare(&s) && d.loss->begin(&s) && minimise(&s, &d);
    solution->offsets[0] += s.level;
    for (int64_t at = 0; ok && solution->values && at < s.rows * s.width; at++)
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
