#include "solve/qp/store.h"

#include "solve/qp/columns.h"

/* The most points whose columns are worth keeping: under a cheap kernel, as they outgrow the
 * caches; and under a dear one, as rows that are left aside make most of a column useless. */
enum { MOST_POINTS = 4096, MOST_DEAR_POINTS = 12288 };

/* Fewer entries are not worth a second thread, which takes strips of so many rows. */
enum { SHARED_ENTRIES = 1 << 17, STRIP = 512 };

struct qp_store {
    context *ctx;
    int64_t count;
    struct qp_known known; /* or else the rest */

    struct points points; /* borrowed */
    struct prepared_points *prepared;
    double *values;
    int64_t used;   /* columns */
    int64_t *slots; /* of each row's column, from 1; 0 until it is computed */
};

double qp_store_bytes(const struct kernel *kernel, const struct point_kind *kind, int64_t count,
                      bool reused) {
    int64_t most = reused ? MOST_POINTS : 0;
    if (qp_caches(kernel, kind))
        most = MOST_DEAR_POINTS;
    return count <= most ? (double)count * (double)count * sizeof(double) : 0;
}

struct qp_store *qp_store_create(struct pool *pool, const struct kernel *kernel,
                                 const struct points *points, bool reused, double most_bytes) {
    int64_t count = points->count;
    struct qp_known known = {.counts = {count, 0}};
    known.matrix = cross_in_memory(kernel, points, &known.stride);
    if (known.matrix)
        return qp_store_within(pool, known);
    double bytes = qp_store_bytes(kernel, points->kind, count, reused);
    if (bytes == 0 || !(bytes <= most_bytes))
        return NULL;
    double *values = pool_try(pool, count * count, sizeof *values);
    if (!values)
        return NULL;
    struct qp_store *store = NEW(pool, 1, struct qp_store);
    int64_t *slots = NEW(pool, count, int64_t);
    struct prepared_points *prepared = prepare_points(pool, kernel, points);
    if (!store || !slots || !cross_create(pool, prepared, prepared)) /* checks the domain */
        return NULL;
    *store = (struct qp_store){.ctx = pool->ctx,
                               .count = count,
                               .known = known,
                               .points = *points,
                               .prepared = prepared,
                               .values = values,
                               .slots = slots};
    return store;
}

struct qp_store *qp_store_within(struct pool *pool, struct qp_known known) {
    struct qp_store *store = NEW(pool, 1, struct qp_store);
    if (store)
        *store = (struct qp_store){
            .ctx = pool->ctx, .count = known.counts[0] + known.counts[1], .known = known};
    return store;
}

static bool compute_missing(struct qp_store *store, int64_t count, const int64_t *rows) {
    if (store->known.matrix)
        return true;
    struct pool pool = {.ctx = store->ctx};
    int64_t *missing = NEW(&pool, count, int64_t);
    if (!missing)
        return false;
    int64_t found = 0;
    for (int64_t k = 0; k < count; k++)
        if (!store->slots[rows[k]])
            missing[found++] = rows[k];
    bool ok = cross_columns(store->prepared, &store->points, found, missing,
                            store->values + store->used * store->count, store->count);
    for (int64_t k = 0; ok && k < found; k++) {
        store->used++;
        store->slots[missing[k]] = store->used;
    }
    pool_release(&pool);
    return ok;
}

/* Where a row lies in a column. */
static int64_t place_of(const struct qp_store *store, int64_t row) {
    const struct qp_known *known = &store->known;
    if (row < known->counts[0])
        return known->firsts[0] + row;
    return known->firsts[1] + row - known->counts[0];
}

static const double *column_of(const struct qp_store *store, int64_t row) {
    if (store->known.matrix)
        return store->known.matrix + place_of(store, row) * store->known.stride;
    return store->values + (store->slots[row] - 1) * store->count;
}

bool qp_store_block(struct qp_store *store, int64_t count, const int64_t *rows, double *matrix,
                    int64_t stride) {
    struct pool pool = {.ctx = store->ctx};
    int64_t *places = NEW(&pool, count, int64_t);
    bool ok = places && compute_missing(store, count, rows);
    for (int64_t i = 0; ok && i < count; i++)
        places[i] = place_of(store, rows[i]);
    int64_t columns = ok ? count : 0;
#pragma omp parallel for schedule(static) if (count * count > SHARED_ENTRIES / 4)
    for (int64_t j = 0; j < columns; j++) {
        const double *column = column_of(store, rows[j]);
        for (int64_t i = 0; i < count; i++)
            matrix[i + j * stride] = column[places[i]];
    }
    pool_release(&pool);
    return ok;
}

struct moved_column {
    const double *values;
    double step;
};

/* Four columns at a time, so that the sums are read and written a quarter as often. */
static void add_columns(int64_t count, const struct moved_column *columns, int64_t first,
                        int64_t rows, double *out) {
    int64_t j = 0;
    for (; j + 4 <= count; j += 4) {
        const struct moved_column *c = columns + j;
#pragma omp simd
        for (int64_t i = 0; i < rows; i++)
            out[i] += c[0].step * c[0].values[first + i] + c[1].step * c[1].values[first + i] +
                      c[2].step * c[2].values[first + i] + c[3].step * c[3].values[first + i];
    }
    for (; j < count; j++)
#pragma omp simd
        for (int64_t i = 0; i < rows; i++)
            out[i] += columns[j].step * columns[j].values[first + i];
}

bool qp_store_multiply(struct qp_store *store, int64_t count, const int64_t *rows,
                       const double *steps, double *out) {
    struct pool pool = {.ctx = store->ctx};
    struct moved_column *columns = NEW(&pool, count, struct moved_column);
    bool ok = columns && compute_missing(store, count, rows);
    int64_t moved = 0;
    for (int64_t j = 0; ok && j < count; j++)
        if (steps[j] != 0)
            columns[moved++] =
                (struct moved_column){.values = column_of(store, rows[j]), .step = steps[j]};
    for (int run = 0; run < 2; run++) {
        int64_t height = store->known.counts[run];
#pragma omp parallel for schedule(static) if (moved * height > SHARED_ENTRIES)
        for (int64_t i = 0; i < height; i += STRIP)
            add_columns(moved, columns, store->known.firsts[run] + i, min64(STRIP, height - i),
                        out + i);
        out += height;
    }
    pool_release(&pool);
    return ok;
}
