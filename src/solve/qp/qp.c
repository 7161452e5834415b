/* Decomposition: each round solves a working set on one rank, and every rank then updates the
 * residuals y - K a of its own rows. Rows that rest firmly on a bound are left aside until a check,
 * which recomputes all residuals from the coefficients; only a check ends the solve. */
#include "solve/qp/qp.h"

#include "core/collective.h"
#include "linalg/finite.h"
#include "solve/intercept.h"
#include "solve/qp/sizes.h"
#include "solve/qp/smo.h"
#include "solve/qp/start.h"
#include "solve/qp/store.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The default limit on steps is the larger of a number, and so many for each row. */
enum { LEAST_LIMIT = 10000000, LIMIT_PER_ROW = 1000 };

/* A check falls due once the violation has fallen by this factor; and by this one where the working
 * set holds all the rows. */
static const double check_reduction = 0.02;
static const double whole_reduction = 1e-4;

/* Packing the active points anew pays once no more than this share of them stays. */
static const double shrink_share = 0.8;

/* Takes the largest of `high` and the smallest of `low`. */
static void extremes_across(const struct smo *s, double *high, double *low) {
    double ends[] = {*high, -*low};
    max_across(s->ctx, ends, 2);
    *high = ends[0];
    *low = -ends[1];
}

static double measure_violation(struct smo *s) {
    double high = -INFINITY;
    double low = INFINITY;
    for (int64_t k = 0; k < s->columns.count; k++) {
        double rising = smo_gain(s, s->columns.active[k]);
        double falling = smo_loss(s, s->columns.active[k]);
        if (rising > high)
            high = rising;
        if (falling < low)
            low = falling;
    }
    extremes_across(s, &high, &low);
    s->high = high;
    s->low = low;
    return high - low;
}

static bool start(struct smo *s) {
    const struct qp_problem *p = s->problem;
    struct pool *pool = &s->pool;
    int64_t capacity = qp_set_capacity(s->total);
    s->values = NEW(pool, SMO_COLUMNS * s->count, double);
    s->positions = NEW(pool, s->count, int64_t);
    bool whole = s->total <= capacity;
    double cache_bytes = whole || p->store ? 0 : s->settings->cache_bytes;
    bool ok = intercept_require_ones(s->ctx, p->points) && smo_create_set(s, capacity) &&
              qp_columns_create(pool, p, s->total, cache_bytes, &s->columns);
    if (ok && !whole)
        qp_columns_reset(&s->columns);
    if (!agree(s->ctx))
        return false;
    s->residuals = s->values + s->count;
    s->checked_values = s->residuals + s->count;
    s->checked_residuals = s->checked_values + s->count;
    s->change = s->checked_residuals + s->count;
    double most = -DBL_MAX;
    double least = DBL_MAX;
    for (int64_t i = 0; i < s->count; i++) {
        most = fmax(most, p->targets[i]);
        least = fmin(least, p->targets[i]);
    }
    extremes_across(s, &most, &least);
    s->centre = s->total ? fmin(fmax(0, least), most) : 0;
    for (int64_t i = 0; i < s->count; i++) {
        s->values[i] = p->start ? p->start[i] : 0;
        s->squared_length += s->values[i] * s->values[i];
        s->residuals[i] = p->targets[i] - s->centre;
        s->checked_residuals[i] = s->residuals[i];
    }
    s->squared_length = total_across(s->ctx, s->squared_length);
    return true;
}

/* Leaves aside the rows that violate optimality with no other. */
static bool shrink(struct smo *s) {
    int64_t count = 0;
    for (int64_t k = 0; k < s->columns.count; k++) {
        int64_t i = s->columns.active[k];
        if (smo_gain(s, i) >= s->low || smo_loss(s, i) <= s->high)
            s->positions[count++] = k;
    }
    double counts[] = {(double)count, (double)s->columns.count};
    sum_across(s->ctx, counts, 2);
    if (counts[0] > shrink_share * counts[1] || counts[1] <= (double)s->set.capacity)
        return true;
    qp_columns_shrink(&s->columns, count, s->positions);
    return agree(s->ctx);
}

/* For the global rows [first, first + count): lists those that have moved since the last check,
 * each with the step back, and takes their values as checked. Returns how many there are. */
static int64_t collect_moves(struct smo *s, int64_t first, int64_t count, int64_t *rows,
                             double *steps) {
    int64_t begin = max64(0, first - s->first);
    int64_t end = min64(s->count, first + count - s->first);
    for (int64_t i = begin; i < end; i++) {
        steps[s->first + i - first] = s->checked_values[i] - s->values[i];
        s->checked_values[i] = s->values[i];
    }
    sum_across(s->ctx, steps, count);
    int64_t moved = 0;
    for (int64_t k = 0; k < count; k++)
        if (steps[k] != 0) {
            rows[moved] = first + k;
            steps[moved] = steps[k];
            moved++;
        }
    return moved;
}

/* Adds to the checked residuals what these rows have changed since the last check. */
static bool check_rows(struct smo *s, int64_t first, int64_t count) {
    const struct qp_problem *p = s->problem;
    struct pool pool = {.ctx = s->ctx};
    double *steps = NEW(&pool, count, double);
    int64_t *rows = NEW(&pool, count, int64_t);
    int64_t moved = 0;
    bool ok = agree(s->ctx);
    if (ok) {
        moved = collect_moves(s, first, count, rows, steps);
        struct points points;
        if (p->store)
            qp_store_multiply(p->store, moved, rows, steps, s->checked_residuals);
        else if (points_share(&pool, p->layout, p->points, moved, rows, &points))
            cross_update(s->columns.points, &points, steps, s->checked_residuals);
        ok = agree(s->ctx);
    }
    pool_release(&pool);
    if (!ok || moved == 0)
        return ok;
    return smo_safe_point(s);
}

/* Uses neither the cache nor the running residuals, whose errors add up round by round. */
static bool check(struct smo *s) {
    qp_columns_reset(&s->columns);
    bool ok = agree(s->ctx);
    for (int64_t first = 0; ok && first < s->total; first += CHECK_ROWS)
        ok = check_rows(s, first, min64(CHECK_ROWS, s->total - first));
    memcpy(s->residuals, s->checked_residuals, (size_t)s->count * sizeof(double));
    return ok;
}

static bool continue_or_refuse(struct smo *s) {
    double violation = s->high - s->low;
    double tolerance = s->settings->tolerance;
    if (violation < 4 * DBL_EPSILON * fabs(s->high))
        return smo_refuse_rounding(s);
    if (s->iterations >= s->max_iterations)
        return fail_for(s->ctx, MERCER_ERROR_NUMERICAL,
                        BECAUSE(REASON_QP_STOPPED, .iterations = s->iterations,
                                .residual = violation, .tolerance = tolerance));
    s->first_violation = fmax(s->first_violation, violation);
    s->done = log(s->first_violation / violation) / log(s->first_violation / tolerance);
    return smo_safe_point(s);
}

/* Moves to the best multiple of the start, once that has been checked. */
static void rescale(struct smo *s) {
    double multiple = qp_start_rescaled(s->ctx, s->problem, s->centre, s->values, s->residuals);
    s->squared_length *= multiple * multiple;
    memcpy(s->checked_values, s->values, (size_t)s->count * sizeof(double));
    memcpy(s->checked_residuals, s->residuals, (size_t)s->count * sizeof(double));
}

static bool rounds_to_goal(struct smo *s) {
    while (measure_violation(s) > s->goal)
        if (!continue_or_refuse(s) || !smo_grow_set(s) || !shrink(s) || !smo_round(s))
            return false;
    return true;
}

/* Goes on from any step, as a resumed solve must. */
static bool iterate(struct smo *s) {
    double tolerance = s->settings->tolerance;
    while (s->step != SMO_CHECKED || measure_violation(s) > tolerance) {
        if (s->step == SMO_CHECKED) {
            s->goal = fmax(tolerance, check_reduction * (s->high - s->low));
            s->step = SMO_IN_ROUNDS;
        } else if (s->step == SMO_IN_ROUNDS) {
            if (!rounds_to_goal(s))
                return false;
            s->step = SMO_CHECKING;
        } else {
            if (!check(s))
                return false;
            if (s->step == SMO_STARTING && s->problem->rescales)
                rescale(s);
            s->step = SMO_CHECKED;
        }
    }
    return true;
}

/* The check where the block's matrix is all of K. */
static void check_whole(struct smo *s) {
    struct qp_block *block = &s->block;
    smo_load_block(s);
    double *products = block->residuals;
    memset(products, 0, (size_t)block->stride * sizeof *products);
    if (s->ctx->rank == 0)
        s->problem->kernel->simd->product(block->stride, block->count, block->matrix, false,
                                          block->values, products, NULL, NULL);
    broadcast(s->ctx, products, block->count * (int64_t)sizeof(double), 0);
    for (int64_t i = 0; i < s->count; i++)
        s->residuals[i] = s->problem->targets[i] - s->centre - products[s->first + i];
}

/* A problem that fits one working set needs its matrix once, and no other kernel value. */
static bool iterate_whole(struct smo *s) {
    struct pool pool = {.ctx = s->ctx};
    struct points points;
    s->set.count = s->total;
    for (int64_t i = 0; i < s->total; i++)
        s->set.rows[i] = i;
    bool ok = smo_fill_block(s, &pool, &points);
    pool_release(&pool);
    if (ok && s->step == SMO_STARTING) {
        check_whole(s);
        if (s->problem->rescales)
            rescale(s);
        s->step = SMO_CHECKED;
    }
    while (ok && measure_violation(s) > s->settings->tolerance) {
        ok = continue_or_refuse(s) && smo_optimise_block(s, whole_reduction);
        if (ok)
            check_whole(s);
    }
    return ok;
}

/* Every free row gives the offset, to the tolerance. Without any, it is only bracketed. */
static double find_offset(const struct smo *s) {
    const struct qp_problem *p = s->problem;
    enum { GAINS, FREE_ROWS, SUM_COUNT };
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < s->count; i++)
        if (is_free(s->values[i], p->lower[i], p->upper[i], p->epsilon)) {
            sums[GAINS] += smo_gain(s, i);
            sums[FREE_ROWS]++;
        }
    sum_across(s->ctx, sums, SUM_COUNT);
    if (sums[FREE_ROWS] > 0)
        return sums[GAINS] / sums[FREE_ROWS];
    if (isfinite(s->high) && isfinite(s->low))
        return (s->high + s->low) / 2;
    if (isfinite(s->high))
        return s->high;
    return isfinite(s->low) ? s->low : 0;
}

static void finish(const struct smo *s, struct qp_solution *solution) {
    const struct qp_problem *p = s->problem;
    double offset = find_offset(s);
    enum { OBJECTIVE, GAP, SQUARED_NORM, SUM_COUNT };
    double sums[SUM_COUNT] = {0};
    for (int64_t i = 0; i < s->count; i++) {
        double value = s->values[i];
        double target = p->targets[i] - s->centre;
        double error = s->residuals[i] - offset;
        double l1_term = p->epsilon * fabs(value);
        sums[OBJECTIVE] += l1_term - value * (target + s->residuals[i]) / 2;
        sums[GAP] += p->upper[i] * fmax(error - p->epsilon, 0) +
                     p->lower[i] * fmin(error + p->epsilon, 0) - value * error + l1_term;
        sums[SQUARED_NORM] += value * (target - s->residuals[i]);
        solution->coefficients[i] = value;
        if (solution->fitted)
            solution->fitted[i] = p->targets[i] - error;
    }
    sum_across(s->ctx, sums, SUM_COUNT);
    solution->figures = (struct qp_figures){.offset = s->centre + offset,
                                            .objective = sums[OBJECTIVE] - s->centre * p->sum,
                                            .gap = fmax(sums[GAP], 0),
                                            .squared_norm = sums[SQUARED_NORM],
                                            .violation = fmax(s->high - s->low, 0),
                                            .iterations = (double)s->iterations};
    if (!all_finite(SUM_COUNT, sums))
        fail_for(s->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_QP_OVERFLOWS));
}

bool qp_solve(context *ctx, const struct qp_problem *problem, const struct qp_settings *settings,
              struct qp_solution *solution) {
    const struct layout *layout = problem->layout;
    struct smo s = {.pool = {.ctx = ctx},
                    .ctx = ctx,
                    .problem = problem,
                    .settings = settings,
                    .first = layout->first,
                    .count = layout->count,
                    .total = layout->total,
                    .step = problem->start ? SMO_STARTING : SMO_CHECKED};
    s.max_iterations = settings->max_iterations;
    if (s.max_iterations == 0)
        s.max_iterations = max64(LEAST_LIMIT, LIMIT_PER_ROW * s.total);
    bool ok = start(&s) && smo_resume(&s);
    if (s.total <= qp_set_capacity(s.total))
        ok = ok && iterate_whole(&s);
    else
        ok = ok && iterate(&s);
    if (ok)
        finish(&s, solution);
    ok = ok && agree(ctx);
    smo_leave(&s, ok);
    pool_release(&s.columns.pool);
    pool_release(&s.pool);
    return ok;
}
