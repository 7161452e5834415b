/* One round of the decomposition. The rows that violate optimality most make a working set B, the
 * first rank solves the programme on it, and every rank takes K(active, B) da from its residuals.
 */
#include "core/collective.h"
#include "solve/qp/sizes.h"
#include "solve/qp/smo.h"
#include "solve/qp/store.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* The most steps in a round, for each row of its working set. */
enum { BLOCK_STEPS = 100 };

/* A working set is solved once its violation has fallen by this factor. */
static const double block_reduction = 0.1;

/* A solve that has taken this many steps for each row crawls; most need fewer than ten. A small set
 * is quickest until the free rows outnumber it. Under an ill-conditioned K, each round then undoes
 * most of the last one's work. */
enum { CRAWLING_STEPS_PER_ROW = 50 };

bool smo_create_set(struct smo *s, int64_t capacity) {
    s->steps = NEW(&s->pool, capacity, double);
    s->worth_caching = NEW(&s->pool, capacity, bool);
    return working_set_create(&s->pool, capacity, &s->set) &&
           qp_block_create(&s->pool, capacity, s->problem->epsilon, &s->block);
}

bool smo_grow_set(struct smo *s) {
    int64_t capacity = qp_grown_capacity(s->total, s->settings->cache_bytes);
    if (s->iterations < CRAWLING_STEPS_PER_ROW * s->total || s->set.capacity >= capacity)
        return true;
    struct working_set small = s->set;
    if (smo_create_set(s, capacity)) {
        s->set.kept_count = small.kept_count;
        memcpy(s->set.kept, small.kept, (size_t)small.kept_count * sizeof *small.kept);
    }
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
        double rising = smo_gain(s, i);
        double falling = smo_loss(s, i);
        if (rising > -INFINITY)
            shortlist_offer(&s->set.rising, rising - floor, s->first + i);
        if (falling < INFINITY)
            shortlist_offer(&s->set.falling, floor - falling, s->first + i);
    }
    working_set_choose(s->ctx, &s->set);
}

void smo_load_block(struct smo *s) {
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
        s->squared_length += value * value - before * before;
        s->steps[k] = value - before;
        moved = moved || value != before;
        bool stays = is_free(value, block->lower[k], block->upper[k], block->epsilon);
        if (stays)
            s->set.kept[s->set.kept_count++] = s->set.rows[k];
        /* Most rows move once or twice, on their way to a bound, and are not worth caching. */
        s->worth_caching[k] =
            stays && is_free(before, block->lower[k], block->upper[k], block->epsilon);
        if (i >= 0 && i < s->count)
            s->values[i] = value;
    }
    return moved;
}

bool smo_refuse_rounding(const struct smo *s) {
    return fail_for(s->ctx, MERCER_ERROR_NUMERICAL,
                    BECAUSE(REASON_QP_ROUNDING, .tolerance = s->settings->tolerance,
                            .value = s->largest_entry));
}

bool smo_fill_block(struct smo *s, struct pool *pool, struct points *points) {
    if (s->problem->store)
        return qp_store_block(s->problem->store, s->set.count, s->set.rows, s->block.matrix,
                              s->block.stride);
    if (!points_share(pool, s->problem->layout, s->problem->points, s->set.count, s->set.rows,
                      points))
        return false;
    if (s->ctx->rank == 0)
        cross_fill(cross_among(pool, s->problem->kernel, points), s->block.matrix, s->block.stride);
    return agree(s->ctx);
}

struct block_outcome {
    int64_t steps;
    double largest_entry; /* the largest k(x, x) of a row that moved */
};

/* Not collective. */
static struct block_outcome solve_block(struct smo *s, double reduction) {
    struct qp_block *block = &s->block;
    double tolerance = fmax(0.5 * s->settings->tolerance, reduction * (s->high - s->low));
    int64_t limit = min64(BLOCK_STEPS * block->stride, s->max_iterations - s->iterations);
    struct block_outcome outcome = {
        .steps = qp_block_solve(s->ctx, s->problem->kernel->simd, block, tolerance, limit)};
    for (int64_t k = 0; k < block->count; k++)
        if (block->values[k] != s->steps[k] && fabs(block->diagonal[k]) > outcome.largest_entry)
            outcome.largest_entry = fabs(block->diagonal[k]);
    return outcome;
}

bool smo_optimise_block(struct smo *s, double reduction) {
    struct block_outcome outcome = {0};
    smo_load_block(s);
    if (s->ctx->rank == 0)
        outcome = solve_block(s, reduction);
    if (!agree(s->ctx))
        return false;
    broadcast(s->ctx, &outcome, sizeof outcome, 0);
    broadcast(s->ctx, s->block.values, s->block.count * (int64_t)sizeof(double), 0);
    s->iterations += outcome.steps;
    s->largest_entry = fmax(s->largest_entry, outcome.largest_entry);
    bool moved = adopt_block(s);
    /* The errors in K's entries alone move a residual by about this much. */
    double rounding = DBL_EPSILON * s->largest_entry * sqrt(fabs(s->squared_length));
    if (moved && rounding < s->settings->tolerance)
        return true;
    return smo_refuse_rounding(s);
}

/* Neither is collective. The store gives the change of every row, and the cache of the active ones.
 */
static void update_from_store(struct smo *s) {
    const int64_t *active = s->columns.active;
    memset(s->change, 0, (size_t)s->count * sizeof *s->change);
    qp_store_multiply(s->problem->store, s->set.count, s->set.rows, s->steps, s->change);
    for (int64_t k = 0; k < s->columns.count; k++)
        s->residuals[active[k]] -= s->change[active[k]];
}

static void update_from_cache(struct smo *s, const struct points *points) {
    const int64_t *active = s->columns.active;
    memset(s->change, 0, (size_t)s->columns.count * sizeof *s->change);
    qp_columns_apply(&s->columns, &s->set, points, s->worth_caching, s->steps, s->change);
    for (int64_t k = 0; k < s->columns.count; k++)
        s->residuals[active[k]] -= s->change[k];
}

bool smo_round(struct smo *s) {
    struct pool pool = {.ctx = s->ctx};
    struct points points;
    choose_set(s);
    bool ok = smo_fill_block(s, &pool, &points) && smo_optimise_block(s, block_reduction);
    if (ok && s->problem->store)
        update_from_store(s);
    else if (ok)
        update_from_cache(s, &points);
    pool_release(&pool);
    return ok && agree(s->ctx);
}
