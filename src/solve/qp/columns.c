/* The cache is a ring of columns over the active rows. Shrinking compacts them in place. */
#include "solve/qp/columns.h"

#include <math.h>

/* Below this many coordinates, an entry is computed about as fast as it is read. */
enum { CACHED_WIDTH = 32, STRIP = 2048 };

bool qp_caches(const struct kernel *kernel, const struct point_kind *kind) {
    int64_t width = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        width += kernel->terms[t].width;
    return !kind->coordinates || width >= CACHED_WIDTH;
}

static void activate_all(struct qp_columns *columns) {
    columns->count = columns->problem->points->count;
    columns->used = 0;
    columns->next = 0;
    for (int64_t i = 0; i < columns->count; i++)
        columns->active[i] = i;
}

bool qp_columns_create(struct pool *pool, const struct qp_problem *problem, int64_t total,
                       double cache_bytes, struct qp_columns *columns) {
    double whole = (double)total * (double)problem->points->count;
    double size = 0;
    if (qp_caches(problem->kernel, problem->points->kind))
        size = fmin(whole, fmax(cache_bytes, 0) / sizeof(double));
    *columns = (struct qp_columns){.pool = {.ctx = pool->ctx},
                                   .problem = problem,
                                   .active = NEW(pool, problem->points->count, int64_t),
                                   .slot_limit = min64(total, (int64_t)(2 * sqrt(size)))};
    columns->slot_rows = NEW(pool, columns->slot_limit, int64_t);
    /* A limit on the address space may refuse what the budget allows, which is no error. */
    columns->cache = pool_try(pool, (int64_t)size, sizeof(double));
    columns->cache_size = columns->cache ? (int64_t)size : 0;
    if (!columns->active || !columns->slot_rows)
        return false;
    activate_all(columns);
    return true;
}

static bool prepare_active(struct qp_columns *columns) {
    const struct qp_problem *problem = columns->problem;
    struct pool *pool = &columns->pool;
    pool_release(pool);
    columns->points = NULL;
    if (problem->store)
        return true;
    struct points active = *problem->points;
    if (columns->count < active.count &&
        !points_pick(pool, problem->points, columns->count, columns->active, &active))
        return false;
    columns->points = prepare_points(pool, problem->kernel, &active);
    return cross_create(pool, columns->points, columns->points) != NULL; /* checks the domain */
}

bool qp_columns_reset(struct qp_columns *columns) {
    if (columns->points && columns->count == columns->problem->points->count)
        return true;
    activate_all(columns);
    return prepare_active(columns);
}

bool qp_columns_shrink(struct qp_columns *columns, int64_t count, const int64_t *positions) {
    for (int64_t slot = 0; slot < columns->used; slot++)
        for (int64_t i = 0; i < count; i++)
            columns->cache[i + slot * count] = columns->cache[positions[i] + slot * columns->count];
    for (int64_t i = 0; i < count; i++)
        columns->active[i] = columns->active[positions[i]];
    columns->count = count;
    columns->next = columns->used;
    return prepare_active(columns);
}

struct cached_step {
    const double *column;
    double step;
};

/* Takes the steps of the rows that these slots hold, and zeroes them. */
static bool apply_slots(const struct qp_columns *columns, const struct working_set *set,
                        int64_t first, int64_t end, double *steps, double *out) {
    struct pool pool = {.ctx = columns->pool.ctx};
    struct cached_step *hits = NEW(&pool, set->count, struct cached_step);
    if (!hits)
        return false;
    int64_t count = 0;
    for (int64_t slot = first; slot < end; slot++) {
        int64_t at = working_set_find(set, columns->slot_rows[slot]);
        if (at >= 0 && steps[at] != 0) {
            hits[count++] = (struct cached_step){.column = columns->cache + slot * columns->count,
                                                 .step = steps[at]};
            steps[at] = 0;
        }
    }
#pragma omp parallel for schedule(static) if (count > 0 && columns->count > STRIP)
    for (int64_t start = 0; start < columns->count; start += STRIP) {
        int64_t stop = min64(start + STRIP, columns->count);
        for (int64_t j = 0; j < count; j++) {
            struct cached_step hit = hits[j];
#pragma omp simd
            for (int64_t i = start; i < stop; i++)
                out[i] += hit.step * hit.column[i];
        }
    }
    pool_release(&pool);
    return true;
}

/* Fills slots [first, next) with the columns worth caching that have a step left to take. */
static bool fill_slots(struct qp_columns *columns, const struct working_set *set,
                       const struct points *points, const bool *worth_caching, const double *steps,
                       int64_t *first) {
    struct pool pool = {.ctx = columns->pool.ctx};
    int64_t slots = min64(columns->slot_limit, columns->cache_size / columns->count);
    int64_t *chosen = NEW(&pool, set->count, int64_t);
    if (!chosen)
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < set->count; i++)
        if (count < slots && worth_caching[i] && steps[i] != 0)
            chosen[count++] = i;
    *first = columns->next + count > slots ? 0 : columns->next;
    columns->next = *first + count;
    columns->used = max64(columns->used, columns->next);
    for (int64_t j = 0; j < count; j++)
        columns->slot_rows[*first + j] = set->rows[chosen[j]];
    double *out = columns->cache + *first * columns->count;
    bool ok = cross_columns(columns->points, points, count, chosen, out, columns->count);
    pool_release(&pool);
    return ok;
}

bool qp_columns_apply(struct qp_columns *columns, const struct working_set *set,
                      const struct points *points, const bool *worth_caching, double *steps,
                      double *out) {
    if (columns->count == 0)
        return true;
    if (columns->cache_size >= columns->count) {
        int64_t first = 0;
        bool ok = apply_slots(columns, set, 0, columns->used, steps, out) &&
                  fill_slots(columns, set, points, worth_caching, steps, &first) &&
                  apply_slots(columns, set, first, columns->next, steps, out);
        if (!ok)
            return false;
    }
    return cross_update(columns->points, points, steps, out);
}
