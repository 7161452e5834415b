#include "solve/qp/columns.h"

#include "kernel/cross.h"

#include <math.h>

/* Below this many coordinates, an entry is computed about as fast as it is read. */
enum { CACHED_WIDTH = 32, STRIP = 2048 };

static bool pack_some(struct pool *pool, const struct kernel *kernel, const struct points *points,
                      int64_t count, const int64_t *rows, struct packed *packed) {
    struct points picked = *points;
    return (count == points->count || points_pick(pool, points, count, rows, &picked)) &&
           kernel_pack(pool, kernel, &picked, picked.kind, packed);
}

bool qp_caches(const struct kernel *kernel, enum points_kind kind) {
    int64_t width = 0;
    for (int64_t t = 0; t < kernel->term_count; t++)
        width += kernel->terms[t].width;
    return kind != POINTS_DENSE || width >= CACHED_WIDTH;
}

static void activate_all(struct qp_columns *columns) {
    columns->count = columns->problem->points->count;
    columns->used = columns->next = 0;
    for (int64_t i = 0; i < columns->count; i++)
        columns->active[i] = i;
}

bool qp_columns_create(struct pool *pool, const struct qp_problem *problem, int64_t total,
                       double cache_bytes, struct qp_columns *columns) {
    double whole = (double)total * (double)problem->points->count;
    double size = qp_caches(problem->kernel, problem->points->kind)
                      ? fmin(whole, fmax(cache_bytes, 0) / sizeof(double))
                      : 0;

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

static bool pack_active(struct qp_columns *columns) {
    pool_release(&columns->pool);
    return columns->problem->store ||
           pack_some(&columns->pool, columns->problem->kernel, columns->problem->points,
                     columns->count, columns->active, &columns->packed);
}

bool qp_columns_reset(struct qp_columns *columns) {
    if (columns->packed.kernel && columns->count == columns->problem->points->count)
        return true;
    activate_all(columns);
    return pack_active(columns);
}

bool qp_columns_shrink(struct qp_columns *columns, int64_t count, const int64_t *positions) {
    for (int64_t slot = 0; slot < columns->used; slot++)
        for (int64_t i = 0; i < count; i++)
            columns->cache[i + slot * count] = columns->cache[positions[i] + slot * columns->count];
    for (int64_t i = 0; i < count; i++)
        columns->active[i] = columns->active[positions[i]];
    columns->count = count;
    columns->next = columns->used;
    return pack_active(columns);
}

bool qp_columns_multiply(const struct qp_columns *columns, const struct points *points,
                         const double *steps, double *out) {
    struct pool pool = {.ctx = columns->pool.ctx};
    int64_t *moved = NEW(&pool, points->count, int64_t);
    double *sizes = NEW(&pool, points->count, double);
    int64_t count = 0;
    for (int64_t i = 0; moved && sizes && i < points->count; i++)
        if (steps[i] != 0) {
            moved[count] = i;
            sizes[count++] = steps[i];
        }
    struct packed packed;
    bool ok =
        moved && sizes &&
        (count == 0 || (pack_some(&pool, columns->problem->kernel, points, count, moved, &packed) &&
                        cross_multiply(pool.ctx, &columns->packed, &packed, 1, sizes, out)));
    pool_release(&pool);
    return ok;
}

/* Takes the steps of the rows that these slots hold, and zeroes them. */
static bool apply_slots(const struct qp_columns *columns, const struct working_set *set,
                        int64_t first, int64_t end, double *steps, double *out) {
    struct pool pool = {.ctx = columns->pool.ctx};
    struct hit {
        const double *column;
        double step;
    } *hits = NEW(&pool, set->count, struct hit);
    if (!hits)
        return false;
    int64_t count = 0;
    for (int64_t slot = first; slot < end; slot++) {
        int64_t at = working_set_find(set, columns->slot_rows[slot]);
        if (at >= 0 && steps[at] != 0) {
            hits[count++] = (struct hit){columns->cache + slot * columns->count, steps[at]};
            steps[at] = 0;
        }
    }
#pragma omp parallel for schedule(static) if (count > 0 && columns->count > STRIP)
    for (int64_t start = 0; start < columns->count; start += STRIP) {
        int64_t stop = min64(start + STRIP, columns->count);
        for (int64_t j = 0; j < count; j++) {
            struct hit hit = hits[j];
#pragma omp simd
            for (int64_t i = start; i < stop; i++)
                out[i] += hit.step * hit.column[i];
        }
    }
    pool_release(&pool);
    return true;
}

/* Fills slots [first, next) with the lasting columns that have a step left to take. */
static bool store(struct qp_columns *columns, const struct working_set *set,
                  const struct points *points, const bool *lasting, const double *steps,
                  int64_t *first) {
    struct pool pool = {.ctx = columns->pool.ctx};
    int64_t slots = min64(columns->slot_limit, columns->cache_size / columns->count);
    int64_t *chosen = NEW(&pool, set->count, int64_t);
    if (!chosen)
        return false;
    int64_t count = 0;
    for (int64_t i = 0; i < set->count && count < slots; i++)
        if (lasting[i] && steps[i] != 0)
            chosen[count++] = i;
    *first = columns->next + count > slots ? 0 : columns->next;
    columns->next = *first + count;
    columns->used = max64(columns->used, columns->next);
    for (int64_t j = 0; j < count; j++)
        columns->slot_rows[*first + j] = set->rows[chosen[j]];
    struct packed packed;
    bool ok = pack_some(&pool, columns->problem->kernel, points, count, chosen, &packed) &&
              cross_fill(pool.ctx, &columns->packed, &packed,
                         columns->cache + *first * columns->count, columns->count);
    pool_release(&pool);
    return ok;
}

bool qp_columns_apply(struct qp_columns *columns, const struct working_set *set,
                      const struct points *points, const bool *lasting, double *steps,
                      double *out) {
    int64_t first = 0;
    if (columns->count == 0)
        return true;
    if (columns->cache_size >= columns->count &&
        !(apply_slots(columns, set, 0, columns->used, steps, out) &&
          store(columns, set, points, lasting, steps, &first) &&
          apply_slots(columns, set, first, columns->next, steps, out)))
        return false;
    return qp_columns_multiply(columns, points, steps, out);
}
