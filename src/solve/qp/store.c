#include "solve/qp/store.h"

#include "kernel/cross.h"

/* Past this, columns outgrow the caches, and are read hardly faster than they are computed. */
enum { MOST_POINTS = 4096 };

double qp_store_bytes(int64_t count) {
    return count <= MOST_POINTS ? (double)count * (double)count * sizeof(double) : 0;
}

struct qp_store *qp_store_create(struct pool *pool, const struct kernel *kernel,
                                 const struct points *points, double most_bytes) {
    double bytes = qp_store_bytes(points->count);
    double *values = bytes > 0 && bytes <= most_bytes
                         ? pool_try(pool, points->count * points->count, sizeof *values)
                         : NULL;
    struct qp_store *store = values ? NEW(pool, 1, struct qp_store) : NULL;
    if (!store)
        return NULL;
    *store =
        (struct qp_store){pool->ctx, .values = values, .slots = NEW(pool, points->count, int64_t)};
    return store->slots && kernel_pack(pool, kernel, points, points->kind, &store->packed) ? store
                                                                                           : NULL;
}

static bool compute_missing(struct qp_store *store, int64_t count, const int64_t *rows) {
    const struct points *all = &store->packed.points;
    struct pool pool = {.ctx = store->ctx};
    int64_t *missing = NEW(&pool, count, int64_t);
    int64_t found = 0;
    for (int64_t k = 0; missing && k < count; k++)
        if (!store->slots[rows[k]])
            missing[found++] = rows[k];
    struct points points;
    struct packed packed;
    bool ok =
        missing &&
        (found == 0 || (points_pick(&pool, all, found, missing, &points) &&
                        kernel_pack(&pool, store->packed.kernel, &points, points.kind, &packed) &&
                        cross_fill(store->ctx, &store->packed, &packed,
                                   store->values + store->used * all->count, all->count)));
    for (int64_t k = 0; ok && k < found; k++)
        store->slots[missing[k]] = ++store->used;
    pool_release(&pool);
    return ok;
}

static const double *column_of(const struct qp_store *store, int64_t row) {
    return store->values + (store->slots[row] - 1) * store->packed.points.count;
}

bool qp_store_block(struct qp_store *store, int64_t count, const int64_t *rows, double *matrix,
                    int64_t stride) {
    if (!compute_missing(store, count, rows))
        return false;
    for (int64_t j = 0; j < count; j++) {
        const double *column = column_of(store, rows[j]);
        for (int64_t i = 0; i < count; i++)
            matrix[i + j * stride] = column[rows[i]];
    }
    return true;
}

bool qp_store_multiply(struct qp_store *store, int64_t count, const int64_t *rows,
                       const double *steps, double *out) {
    int64_t height = store->packed.points.count;
    if (!compute_missing(store, count, rows))
        return false;
    for (int64_t j = 0; j < count; j++) {
        const double *column = column_of(store, rows[j]);
        double step = steps[j];
        if (step == 0)
            continue;
#pragma omp simd
        for (int64_t i = 0; i < height; i++)
            out[i] += step * column[i];
    }
    return true;
}
