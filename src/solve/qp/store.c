#include "solve/qp/store.h"

/* Past this, columns outgrow the caches, and are read hardly faster than they are computed. */
enum { MOST_POINTS = 4096 };

struct qp_store {
    context *ctx;
    struct points points; /* borrowed */
    struct prepared_points *prepared;
    double *values;
    int64_t used;   /* columns */
    int64_t *slots; /* of each row's column, from 1; 0 until it is computed */
};

double qp_store_bytes(int64_t count) {
    return count <= MOST_POINTS ? (double)count * (double)count * sizeof(double) : 0;
}

struct qp_store *qp_store_create(struct pool *pool, const struct kernel *kernel,
                                 const struct points *points, double most_bytes) {
    double bytes = qp_store_bytes(points->count);
    if (bytes == 0 || !(bytes <= most_bytes))
        return NULL;
    double *values = pool_try(pool, points->count * points->count, sizeof *values);
    if (!values)
        return NULL;
    struct qp_store *store = NEW(pool, 1, struct qp_store);
    int64_t *slots = NEW(pool, points->count, int64_t);
    struct prepared_points *prepared = prepare_points(pool, kernel, points);
    if (!store || !slots || !cross_create(pool, prepared, prepared)) /* checks the domain */
        return NULL;
    *store = (struct qp_store){.ctx = pool->ctx,
                               .points = *points,
                               .prepared = prepared,
                               .values = values,
                               .slots = slots};
    return store;
}

static bool compute_missing(struct qp_store *store, int64_t count, const int64_t *rows) {
    struct pool pool = {.ctx = store->ctx};
    int64_t *missing = NEW(&pool, count, int64_t);
    if (!missing)
        return false;
    int64_t found = 0;
    for (int64_t k = 0; k < count; k++)
        if (!store->slots[rows[k]])
            missing[found++] = rows[k];
    int64_t height = store->points.count;
    bool ok = cross_columns(store->prepared, &store->points, found, missing,
                            store->values + store->used * height, height);
    for (int64_t k = 0; ok && k < found; k++) {
        store->used++;
        store->slots[missing[k]] = store->used;
    }
    pool_release(&pool);
    return ok;
}

static const double *column_of(const struct qp_store *store, int64_t row) {
    return store->values + (store->slots[row] - 1) * store->points.count;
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
    int64_t height = store->points.count;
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
