/* Decomposition: each round solves a working set on one rank, and every rank then updates the
 * residuals y - K a of its own rows. Rows that rest firmly on a bound are left aside until a check,
 * which recomputes all residuals from the coefficients; only a check ends the solve. */
#include "solve/qp/qp.h"

#include "core/collective.h"
#include "kernel/cross.h"
#include "solve/qp/sizes.h"
#include "solve/qp/smo.h"
#include "solve/qp/start.h"
#include "solve/qp/store.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    BLOCK_STEPS = 100,      /* at most, for each row of a working set */
    LEAST_LIMIT = 10000000, /* the default limit on steps is this, */
    LIMIT_PER_ROW = 1000,   /* or this many for each row */
};

/* A working set is solved, and a check falls due, once the violation has fallen by these factors.
 */
static const double block_reduction = 0.1;
static const double check_reduction = 0.02;
static const double whole_reduction = 1e-4; /* for a set of all the rows */

/* Packing the active points anew pays once no more than this share of them stays. */
static const double shrink_share = 0.8;

/* Takes the largest of `high` and the smallest of `low`. */
static void widen(const struct smo *s, double *high, double *low) {
    double ends[] = {*high, -*low};
    max_across(s->ctx, ends, 2);
    *high = ends[0];
    *low = -ends[1];
}

static double gain(const struct smo *s, int64_t i) {
    return s->residuals[i] + rise_shift(s->values[i], s->problem->upper[i], s->problem->epsilon);
}

static double loss(const struct smo *s, int64_t i) {
    return s->residuals[i] + fall_shift(s->values[i], s->problem->lower[i], s->problem->epsilon);
}

static double measure_violation(struct smo *s) {
    double high = -INFINITY;
    double low = INFINITY;
    for (int64_t k = 0; k < s->columns.count; k++) {
        double rising = gain(s, s->columns.active[k]);
        double falling = loss(s, s->columns.active[k]);
        high = rising > high ? rising : high;
        low = falling < low ? falling : low;
    }
    widen(s, &high, &low);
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
    if (smo_create_set(s, capacity) &&
        qp_columns_create(pool, p, s->total, cache_bytes, &s->columns) && !whole)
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
    widen(s, &most, &least);
    s->centre = s->total ? fmin(fmax(0, least), most) : 0;
    for (int64_t i = 0; i < s->count; i++) {
        s->values[i] = p->start ? p->start[i] : 0;
        s->length += s->values[i] * s->values[i];
        s->residuals[i] = s->checked_residuals[i] = p->targets[i] - s->centre;
    }
    s->length = total_across(s->ctx, s->length);
    return true;
}

/* Leaves aside the rows that no other could now trade with. */
static bool shrink(struct smo *s) {
    int64_t count = 0;
    for (int64_t k = 0; k < s->columns.count; k++) {
        int64_t i = s->columns.active[k];
        if (gain(s, i) >= s->low || loss(s, i) <= s->high)
            s->positions[count++] = k;
    }
    double counts[] = {(double)count, (double)s->columns.count};
    sum_across(s->ctx, counts, 2);
    if (counts[0] > shrink_share * counts[1] || counts[1] <= (double)s->set.capacity)
        return true;
    qp_columns_shrink(&s->columns, count, s->positions);
    return agree(s->ctx);
}

/* Gains are measured from below all that matter, so that order_key() resolves them in proportion to
 * the violation. */
static double gain_floor(const struct smo *s) {
    return s->low - (s->high - s->low);
}

static void choose_set(struct smo *s) {
    double floor = gain_floor(s);
    for (int64_t k = 0; k < s->columns.count; k++) {
        int64_t i = s->columns.active[k];
        double rising = gain(s, i);
        double falling = loss(s, i);
        if (rising > -INFINITY)
            shortlist_offer(&s->set.rising, rising - floor, s->first + i);
        if (falling < INFINITY)
            shortlist_offer(&s->set.falling, floor - falling, s->first + i);
    }
    working_set_choose(s->ctx, &s->set);
}

/* Leaves the values in `steps` too. */
static void load_block(struct smo *s) {
    struct qp_block *block = &s->block;
    double floor = gain_floor(s);
    block->count = s->set.count;
    memset(block->values, 0, 4 * (size_t)block->stride * sizeof(double));
    for (int64_t k = 0; k < block->count; k++) {
        int64_t i = s->set.rows[k] - s->first;
        if (i < 0 || i >= s->count)
            continue;
        block->values[k] = s->values[i];
        block->residuals[k] = s->residuals[i] - floor;
        block->lower[k] = s->problem->lower[i];
        block->upper[k] = s->problem->upper[i];
    }
    sum_across(s->ctx, block->values, 4 * block->stride);
    memcpy(s->steps, block->values, (size_t)block->count * sizeof(double));
}

/* Leaves each row's step, and returns whether any moved. */
static bool adopt_block(struct smo *s) {
    const struct qp_block *block = &s->block;
    bool moved = false;
    s->set.kept_count = 0;
    for (int64_t k = 0; k < block->count; k++) {
        double value = block->values[k];
        int64_t i = s->set.rows[k] - s->first;
        double before = s->steps[k];
        s->length += value * value - before * before;
        s->steps[k] = value - before;
        moved = moved || value != before;
        bool stays = is_free(value, block->lower[k], block->upper[k], block->epsilon);
        if (stays)
            s->set.kept[s->set.kept_count++] = s->set.rows[k];
        /* Most rows move once or twice, on their way to a bound, and are not worth caching. */
        s->lasting[k] = stays && is_free(before, block->lower[k], block->upper[k], block->epsilon);
        if (i >= 0 && i < s->count)
            s->values[i] = value;
    }
    return moved;
}

static bool refuse_rounding(const struct smo *s) {
    return fail_for(s->ctx, MERCER_ERROR_NUMERICAL,
                    BECAUSE(REASON_QP_ROUNDING, .tolerance = s->settings->tolerance,
                            .value = s->largest_entry));
}

/* Gives every rank the working set's points, and the first their matrix. */
static bool fill_block(struct smo *s, struct pool *pool, struct points *points) {
    struct packed packed;
    if (s->problem->store)
        return qp_store_block(s->problem->store, s->set.count, s->set.rows, s->block.matrix,
                              s->block.stride);
    if (!points_share(pool, s->problem->layout, s->problem->points, s->set.count, s->set.rows,
                      points))
        return false;
    if (s->ctx->rank == 0 && kernel_pack(pool, s->problem->kernel, points, points->kind, &packed))
        cross_fill(s->ctx, &packed, &packed, s->block.matrix, s->block.stride);
    return agree(s->ctx);
}

/* The first rank lowers the violation in the working set by this factor, and all adopt that. */
static bool optimise_block(struct smo *s, double reduction) {
    struct qp_block *block = &s->block;
    double outcome[2] = {0}; /* the steps taken, and the largest k(x, x) of a row that moved */
    load_block(s);
    if (s->ctx->rank == 0) {
        double tolerance = fmax(0.5 * s->settings->tolerance, reduction * (s->high - s->low));
        int64_t limit = min64(BLOCK_STEPS * block->stride, s->limit - s->iterations);
        outcome[0] =
            (double)qp_block_solve(s->ctx, s->problem->kernel->simd, block, tolerance, limit);
        for (int64_t k = 0; k < block->count; k++)
            if (block->values[k] != s->steps[k] && fabs(block->diagonal[k]) > outcome[1])
                outcome[1] = fabs(block->diagonal[k]);
    }
    if (!agree(s->ctx))
        return false;
    broadcast(s->ctx, outcome, sizeof outcome, 0);
    broadcast(s->ctx, block->values, block->count * (int64_t)sizeof(double), 0);
    s->iterations += (int64_t)outcome[0];
    s->largest_entry = fmax(s->largest_entry, outcome[1]);
    bool moved = adopt_block(s);
    /* The errors in K's entries alone move a residual by about this much. */
    double rounding = DBL_EPSILON * s->largest_entry * sqrt(fabs(s->length));
    return (moved && rounding < s->settings->tolerance) || refuse_rounding(s);
}

static bool play_round(struct smo *s) {
    struct pool pool = {.ctx = s->ctx};
    struct points points;
    choose_set(s);
    bool ok = fill_block(s, &pool, &points) && optimise_block(s, block_reduction);
    struct qp_store *store = s->problem->store;
    const int64_t *active = s->columns.active;
    memset(s->change, 0, (size_t)(store ? s->count : s->columns.count) * sizeof(double));
    if (ok && store)
        qp_store_multiply(store, s->set.count, s->set.rows, s->steps, s->change);
    else if (ok)
        qp_columns_apply(&s->columns, &s->set, &points, s->lasting, s->steps, s->change);
    for (int64_t k = 0; k < s->columns.count; k++)
        s->residuals[active[k]] -= s->change[store ? active[k] : k];
    pool_release(&pool);
    return ok && agree(s->ctx);
}

/* Adds to the checked residuals what these rows have changed since the last check. */
static bool check_rows(struct smo *s, int64_t first, int64_t count) {
    struct pool pool = {.ctx = s->ctx};
    double *steps = NEW(&pool, count, double);
    int64_t *rows = NEW(&pool, count, int64_t);
    int64_t moved = 0;
    bool ok = agree(s->ctx);
    if (ok) {
        for (int64_t i = max64(0, first - s->first); i < min64(s->count, first + count - s->first);
             i++) {
            steps[s->first + i - first] = s->checked_values[i] - s->values[i];
            s->checked_values[i] = s->values[i];
        }
        sum_across(s->ctx, steps, count);
        for (int64_t k = 0; k < count; k++)
            if (steps[k] != 0) {
                rows[moved] = first + k;
                steps[moved++] = steps[k];
            }
        struct points points;
        if (s->problem->store)
            qp_store_multiply(s->problem->store, moved, rows, steps, s->checked_residuals);
        else if (points_share(&pool, s->problem->layout, s->problem->points, moved, rows, &points))
            qp_columns_multiply(&s->columns, &points, steps, s->checked_residuals);
        ok = agree(s->ctx);
    }
    pool_release(&pool);
    return ok && (moved == 0 || smo_safe_point(s));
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

static bool may_go_on(struct smo *s) {
    double violation = s->high - s->low;
    double tolerance = s->settings->tolerance;
    if (violation < 4 * DBL_EPSILON * fabs(s->high))
        return refuse_rounding(s);
    if (s->iterations >= s->limit)
        return fail_for(s->ctx, MERCER_ERROR_NUMERICAL,
                        BECAUSE(REASON_QP_STOPPED, .iterations = s->iterations,
                                .residual = violation, .tolerance = tolerance));
    s->initial = fmax(s->initial, violation);
    s->done = log(s->initial / violation) / log(s->initial / tolerance);
    return smo_safe_point(s);
}

/* Follows the check of the start. */
static void rescale(struct smo *s) {
    s->length *= pow(qp_start_rescaled(s->ctx, s->problem, s->centre, s->values, s->residuals), 2);
    memcpy(s->checked_values, s->values, (size_t)s->count * sizeof(double));
    memcpy(s->checked_residuals, s->residuals, (size_t)s->count * sizeof(double));
}

static bool play_to_goal(struct smo *s) {
    while (measure_violation(s) > s->goal)
        if (!may_go_on(s) || !smo_grow_set(s) || !shrink(s) || !play_round(s))
            return false;
    return true;
}

/* Goes on from any step, as a resumed solve must. */
static bool iterate(struct smo *s) {
    double tolerance = s->settings->tolerance;
    while (s->step != SMO_CHECKED || measure_violation(s) > tolerance) {
        if (s->step == SMO_CHECKED) {
            s->goal = fmax(tolerance, check_reduction * (s->high - s->low));
            s->step = SMO_PLAYING;
        } else if (s->step == SMO_PLAYING) {
            if (!play_to_goal(s))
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
    load_block(s);
    double *products = memset(block->residuals, 0, (size_t)block->stride * sizeof(double));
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
    for (s->set.count = 0; s->set.count < s->total; s->set.count++)
        s->set.rows[s->set.count] = s->set.count;
    bool ok = fill_block(s, &pool, &points);
    pool_release(&pool);
    if (ok && s->step == SMO_STARTING) {
        check_whole(s);
        if (s->problem->rescales)
            rescale(s);
        s->step = SMO_CHECKED;
    }
    while (ok && measure_violation(s) > s->settings->tolerance) {
        ok = may_go_on(s) && optimise_block(s, whole_reduction);
        if (ok)
            check_whole(s);
    }
    return ok;
}

/* Every free row gives the offset, to the tolerance. Without any, it is only bracketed. */
static double find_offset(const struct smo *s) {
    const struct qp_problem *p = s->problem;
    double sums[2] = {0};
    for (int64_t i = 0; i < s->count; i++)
        if (is_free(s->values[i], p->lower[i], p->upper[i], p->epsilon)) {
            sums[0] += gain(s, i);
            sums[1]++;
        }
    sum_across(s->ctx, sums, 2);
    if (sums[1] > 0)
        return sums[0] / sums[1];
    if (isfinite(s->high))
        return isfinite(s->low) ? (s->high + s->low) / 2 : s->high;
    return isfinite(s->low) ? s->low : 0;
}

static void finish(const struct smo *s, struct qp_solution *solution) {
    const struct qp_problem *p = s->problem;
    double offset = find_offset(s);
    double sums[3] = {0};
    for (int64_t i = 0; i < s->count; i++) {
        double value = s->values[i];
        double target = p->targets[i] - s->centre;
        double error = s->residuals[i] - offset;
        double corner = p->epsilon * fabs(value);
        sums[0] += corner - value * (target + s->residuals[i]) / 2;
        sums[1] += p->upper[i] * fmax(error - p->epsilon, 0) +
                   p->lower[i] * fmin(error + p->epsilon, 0) - value * error + corner;
        sums[2] += value * (target - s->residuals[i]);
        solution->coefficients[i] = value;
        if (solution->fitted)
            solution->fitted[i] = p->targets[i] - error;
    }
    sum_across(s->ctx, sums, 3);
    solution->figures = (struct qp_figures){.offset = s->centre + offset,
                                            .objective = sums[0] - s->centre * p->sum,
                                            .gap = fmax(sums[1], 0),
                                            .squared_norm = sums[2],
                                            .violation = fmax(s->high - s->low, 0),
                                            .iterations = (double)s->iterations};
    if (!all_finite(3, sums))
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
    s.limit = settings->max_iterations ? settings->max_iterations
                                       : max64(LEAST_LIMIT, LIMIT_PER_ROW * s.total);
    bool whole = s.total <= qp_set_capacity(s.total);
    bool ok = start(&s) && smo_resume(&s) && (whole ? iterate_whole(&s) : iterate(&s));
    if (ok)
        finish(&s, solution);
    ok = ok && agree(ctx);
    smo_leave(&s, ok);
    pool_release(&s.columns.pool);
    pool_release(&s.pool);
    return ok;
}
