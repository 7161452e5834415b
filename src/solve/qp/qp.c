/* Decomposition: each round solves a working set on one rank, and every rank then updates the
 * residuals y - K a of its own rows. Rows that rest firmly on a bound are left aside until a check,
 * which recomputes all residuals from the coefficients; only a check ends the solve. */
#include "solve/qp/qp.h"

#include "core/collective.h"
#include "core/progress.h"
#include "kernel/cross.h"
#include "solve/qp/block.h"
#include "solve/qp/columns.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    CHECK_ROWS = 4096,      /* whose points are shared at a time */
    BLOCK_STEPS = 100,      /* at most, for each row of a working set */
    LEAST_LIMIT = 10000000, /* the default limit on steps is this, */
    LIMIT_PER_ROW = 1000,   /* or this many for each row */
    ROW_VECTORS = 8,
    SMALL_SET = 256, /* rows in a working set, */
    LARGE_SET = 1024 /* and in one of a problem at least four times as large */
};

/* A working set is solved, and a check falls due, once the violation has fallen by these factors.
 */
static const double block_reduction = 0.1;
static const double check_reduction = 0.02;

/* Packing the active points anew pays once no more than this share of them stays. */
static const double shrink_share = 0.8;

struct smo {
    struct pool pool;
    context *ctx;
    const struct qp_problem *problem;
    const struct qp_settings *settings;

    int64_t first, count, total, limit;

    double centre; /* taken off the targets, which changes only the offset */
    double *values, *residuals;
    double *checked_values, *checked_residuals;
    double *change; /* per active row */
    int64_t *positions;
    struct qp_columns columns;

    struct working_set set;
    struct qp_block block;
    double *steps;
    bool *lasting;

    /* The same on every rank. */
    double high, low;             /* the largest gain and the smallest loss among the active rows */
    double length, largest_entry; /* |a|^2, and the largest k(x, x) of a row that has moved */
    int64_t iterations;
};

static int64_t set_capacity(int64_t total) {
    return max64(2, min64(total, total / 4 < LARGE_SET ? SMALL_SET : LARGE_SET));
}

/* The working set's matrix. Its Newton step takes two more. */
static double block_bytes(int64_t total) {
    return pow((double)set_capacity(total), 2) * sizeof(double);
}

double qp_bytes(int64_t total, int64_t rows, double point_bytes) {
    double shared = (double)min64(total, CHECK_ROWS);
    return (double)rows * (point_bytes + ROW_VECTORS * sizeof(double)) + 2 * shared * point_bytes +
           3 * block_bytes(total);
}

double qp_cache_bytes(double room) {
    return 0.7 * room;
}

/* The working set is solved on the first rank alone, and a Newton step on all of it is rare. */
struct estimate qp_estimate(const struct kernel *kernel, enum points_kind kind,
                            struct placement place, int64_t total, double point_bytes,
                            double room) {
    int64_t rows = grid_share(place, total);
    double bytes = qp_bytes(total, rows, point_bytes);
    double spare = (place.row == 0 && place.column == 0 ? 2 : 3) * block_bytes(total);
    double columns = qp_caches(kernel, kind) ? (double)total * (double)rows * sizeof(double) : 0;
    return (struct estimate){.bytes = bytes - spare +
                                      fmin(columns, qp_cache_bytes(fmax(room - bytes, 0))),
                             .spare = spare,
                             .work.entries = 5 * (double)total * (double)total,
                             .assumes = "5 passes over K",
                             .bound = columns > 0};
}

double qp_point_bytes(const struct kernel *kernel, const struct points *points) {
    enum { PACKED_ENTRY = 3 }; /* a sparse entry is packed in three times its size */
    double stored = points_bytes(points) / (double)max64(1, points->count);
    if (points->kind == POINTS_SPARSE)
        return stored * (double)(1 + PACKED_ENTRY * kernel->term_count);
    return stored + kernel_packed_bytes(kernel);
}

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
    int64_t capacity = set_capacity(s->total);
    s->residuals = NEW(pool, s->count, double);
    s->checked_values = NEW(pool, s->count, double);
    s->checked_residuals = NEW(pool, s->count, double);
    s->change = NEW(pool, s->count, double);
    s->positions = NEW(pool, s->count, int64_t);
    s->steps = NEW(pool, capacity, double);
    s->lasting = NEW(pool, capacity, bool);
    if (working_set_create(pool, capacity, &s->set) &&
        qp_block_create(pool, capacity, p->epsilon, &s->block) &&
        qp_columns_create(pool, p, s->total, s->settings->cache_bytes, &s->columns))
        qp_columns_reset(&s->columns);
    if (!agree(s->ctx))
        return false;
    double most = -DBL_MAX;
    double least = DBL_MAX;
    for (int64_t i = 0; i < s->count; i++) {
        most = fmax(most, p->targets[i]);
        least = fmin(least, p->targets[i]);
    }
    widen(s, &most, &least);
    s->centre = s->total ? fmin(fmax(0, least), most) : 0;
    for (int64_t i = 0; i < s->count; i++) {
        s->values[i] = 0;
        s->residuals[i] = s->checked_residuals[i] = p->targets[i] - s->centre;
    }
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

/* The block's residuals are measured from below all that matter, so that order_key() resolves them
 * in proportion to the violation. */
static void choose_block(struct smo *s) {
    struct qp_block *block = &s->block;
    double floor = s->low - (s->high - s->low);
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
}

/* On the first rank. Leaves the steps taken and the largest k(x, x) of a row that moved. */
static void optimise_block(struct smo *s, struct pool *pool, const struct points *points,
                           double outcome[2]) {
    const struct kernel *kernel = s->problem->kernel;
    struct qp_block *block = &s->block;
    double tolerance = fmax(0.5 * s->settings->tolerance, block_reduction * (s->high - s->low));
    int64_t limit = min64(BLOCK_STEPS * block->stride, s->limit - s->iterations);
    struct packed packed;
    if (!kernel_pack(pool, kernel, points, points->kind, &packed) ||
        !cross_fill(s->ctx, &packed, &packed, block->matrix, block->stride))
        return;
    outcome[0] = (double)qp_block_solve(s->ctx, kernel->simd, block, tolerance, limit);
    for (int64_t k = 0; k < block->count; k++)
        if (block->values[k] != s->steps[k])
            outcome[1] = fmax(outcome[1], fabs(block->diagonal[k]));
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

static bool solve_block(struct smo *s) {
    struct pool pool = {.ctx = s->ctx};
    struct points points;
    double outcome[2] = {0};
    choose_block(s);
    memcpy(s->steps, s->block.values, (size_t)s->set.count * sizeof(double));
    bool ok = points_gather(&pool, s->problem->layout, s->problem->points, s->set.count,
                            s->set.rows, &points);
    if (ok && s->ctx->rank == 0)
        optimise_block(s, &pool, &points, outcome);
    ok = ok && agree(s->ctx);
    if (ok) {
        broadcast(s->ctx, outcome, sizeof outcome, 0);
        broadcast(s->ctx, s->block.values, s->set.count * (int64_t)sizeof(double), 0);
    }
    s->iterations += (int64_t)outcome[0];
    s->largest_entry = fmax(s->largest_entry, outcome[1]);
    ok = ok && (adopt_block(s) || refuse_rounding(s));
    memset(s->change, 0, (size_t)s->columns.count * sizeof(double));
    if (ok)
        qp_columns_apply(&s->columns, &s->set, &points, s->lasting, s->steps, s->change);
    for (int64_t k = 0; k < s->columns.count; k++)
        s->residuals[s->columns.active[k]] -= s->change[k];
    pool_release(&pool);
    return ok && agree(s->ctx);
}

/* Adds to the checked residuals what these rows have changed since the last check. */
static bool check_rows(struct smo *s, int64_t first, int64_t count) {
    struct pool pool = {.ctx = s->ctx};
    double *steps = NEW(&pool, count, double);
    int64_t *rows = NEW(&pool, count, int64_t);
    bool ok = agree(s->ctx);
    if (ok) {
        for (int64_t i = max64(0, first - s->first); i < min64(s->count, first + count - s->first);
             i++)
            steps[s->first + i - first] = s->checked_values[i] - s->values[i];
        sum_across(s->ctx, steps, count);
        int64_t moved = 0;
        for (int64_t k = 0; k < count; k++)
            if (steps[k] != 0) {
                rows[moved] = first + k;
                steps[moved++] = steps[k];
            }
        struct points points;
        if (points_gather(&pool, s->problem->layout, s->problem->points, moved, rows, &points))
            qp_columns_multiply(&s->columns, &points, steps, s->checked_residuals);
        ok = agree(s->ctx);
    }
    pool_release(&pool);
    return ok;
}

/* Uses neither the cache nor the running residuals, whose errors add up round by round. */
static bool check(struct smo *s) {
    qp_columns_reset(&s->columns);
    bool ok = agree(s->ctx);
    for (int64_t first = 0; ok && first < s->total; first += CHECK_ROWS)
        ok = check_rows(s, first, min64(CHECK_ROWS, s->total - first));
    memcpy(s->checked_values, s->values, (size_t)s->count * sizeof(double));
    memcpy(s->residuals, s->checked_residuals, (size_t)s->count * sizeof(double));
    return ok;
}

static bool may_go_on(const struct smo *s, double initial) {
    double violation = s->high - s->low;
    double tolerance = s->settings->tolerance;
    if (violation < 4 * DBL_EPSILON * fabs(s->high))
        return refuse_rounding(s);
    if (s->iterations >= s->limit)
        return fail_for(s->ctx, MERCER_ERROR_NUMERICAL,
                        BECAUSE(REASON_QP_STOPPED, .iterations = s->iterations,
                                .residual = violation, .tolerance = tolerance));
    return progress_step(s->ctx, "solving", log(initial / violation) / log(initial / tolerance));
}

static bool iterate(struct smo *s) {
    double tolerance = s->settings->tolerance;
    double initial = measure_violation(s);
    while (measure_violation(s) > tolerance) {
        double goal = fmax(tolerance, check_reduction * (s->high - s->low));
        do {
            if (!may_go_on(s, initial) || !shrink(s) || !solve_block(s))
                return false;
            /* The errors in K's entries alone move a residual by about this much. */
            if (!(DBL_EPSILON * s->largest_entry * sqrt(fabs(s->length)) < tolerance))
                return refuse_rounding(s);
        } while (measure_violation(s) > goal);
        if (!check(s))
            return false;
    }
    return true;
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
        if (solution->fitted)
            solution->fitted[i] = p->targets[i] - error;
    }
    sum_across(s->ctx, sums, 3);
    solution->figures = (struct qp_figures){.offset = s->centre + offset,
                                            .objective = sums[0],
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
                    .values = solution->coefficients};
    s.limit = settings->max_iterations ? settings->max_iterations
                                       : max64(LEAST_LIMIT, LIMIT_PER_ROW * s.total);
    bool ok = start(&s) && iterate(&s);
    if (ok)
        finish(&s, solution);
    pool_release(&s.columns.pool);
    pool_release(&s.pool);
    return ok && agree(ctx);
}
