#include "data/points.h"

#include "core/collective.h"

#include <string.h>

bool points_fetch(struct pool *pool, const struct route *route, const struct points *owned,
                  struct points *wanted) {
    *wanted = (struct points){.kind = owned->kind, .count = route->wanted, .width = owned->width};
    if (owned->kind == POINTS_SPARSE) {
        void *entries = NULL;
        bool ok = route_fetch_ragged(route, pool, sizeof *owned->entries, owned->starts,
                                     owned->entries, &wanted->starts, &entries);
        wanted->entries = entries;
        return ok;
    }
    size_t row_bytes = (size_t)owned->width * sizeof(double);
    wanted->values = pool_allocate(pool, wanted->count, row_bytes);
    return agree(pool->ctx) && route_fetch(route, row_bytes, owned->values, wanted->values);
}

bool points_gather(struct pool *pool, const struct layout *layout, const struct points *owned,
                   int64_t count, const int64_t *rows, struct points *wanted) {
    if (pool->ctx->ranks == 1)
        return points_pick(pool, owned, count, rows, wanted);
    struct pool scratch = {.ctx = pool->ctx};
    struct route route;
    bool ok = route_create(&scratch, layout, count, rows, &route) &&
              points_fetch(pool, &route, owned, wanted);
    pool_release(&scratch);
    return ok;
}

static bool share_sparse(struct pool *pool, const struct layout *layout, const struct points *owned,
                         const int64_t *rows, struct points *shared) {
    int64_t count = shared->count;
    int64_t *starts = shared->starts = NEW(pool, count + 1, int64_t);
    if (!agree(pool->ctx))
        return false;
    const int64_t *own = owned->starts;
    for (int64_t i = 0; i < count; i++)
        if (layout_owns(layout, rows[i]))
            starts[i + 1] = own[rows[i] - layout->first + 1] - own[rows[i] - layout->first];
    overlay_across(pool->ctx, starts, (count + 1) * (int64_t)sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        starts[i + 1] += starts[i];
    struct sparse_entry *entries = shared->entries = NEW(pool, starts[count], struct sparse_entry);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (layout_owns(layout, rows[i]) && starts[i + 1] > starts[i])
            memcpy(entries + starts[i], owned->entries + own[rows[i] - layout->first],
                   (size_t)(starts[i + 1] - starts[i]) * sizeof *entries);
    overlay_across(pool->ctx, entries, starts[count] * (int64_t)sizeof *entries);
    return true;
}

bool points_share(struct pool *pool, const struct layout *layout, const struct points *owned,
                  int64_t count, const int64_t *rows, struct points *shared) {
    int64_t width = owned->width;
    *shared = (struct points){.kind = owned->kind, .count = count, .width = width};
    if (owned->kind == POINTS_SPARSE)
        return share_sparse(pool, layout, owned, rows, shared);
    shared->values = NEW(pool, width * count, double);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (layout_owns(layout, rows[i]))
            memcpy(shared->values + i * width, owned->values + (rows[i] - layout->first) * width,
                   (size_t)width * sizeof(double));
    overlay_across(pool->ctx, shared->values, count * width * (int64_t)sizeof(double));
    return true;
}

bool points_share_run(struct pool *pool, const struct layout *layout, const struct points *owned,
                      int64_t first, int64_t count, struct points *shared) {
    int64_t *rows = NEW(pool, count, int64_t);
    for (int64_t i = 0; rows && i < count; i++)
        rows[i] = first + i;
    bool ok = agree(pool->ctx) && points_share(pool, layout, owned, count, rows, shared);
    pool_free(pool, rows);
    return ok;
}

bool points_pick(struct pool *pool, const struct points *points, int64_t count, const int64_t *rows,
                 struct points *picked) {
    int64_t width = points->width;
    *picked = (struct points){.kind = points->kind, .count = count, .width = width};
    if (points->kind != POINTS_SPARSE) {
        picked->values = NEW(pool, width * count, double);
        for (int64_t i = 0; picked->values && i < count; i++)
            memcpy(picked->values + i * width, points->values + rows[i] * width,
                   (size_t)width * sizeof(double));
        return picked->values != NULL;
    }
    int64_t *starts = picked->starts = NEW(pool, count + 1, int64_t);
    if (!starts)
        return false;
    for (int64_t i = 0; i < count; i++)
        starts[i + 1] = starts[i] + points->starts[rows[i] + 1] - points->starts[rows[i]];
    picked->entries = NEW(pool, starts[count], struct sparse_entry);
    for (int64_t i = 0; picked->entries && i < count; i++)
        memcpy(picked->entries + starts[i], points->entries + points->starts[rows[i]],
               (size_t)(starts[i + 1] - starts[i]) * sizeof *points->entries);
    return picked->entries != NULL;
}

struct points points_slice(const struct points *points, int64_t first, int64_t count) {
    struct points slice = *points;
    slice.count = count;
    if (first > 0 && points->kind == POINTS_SPARSE)
        slice.starts += first;
    else if (first > 0)
        slice.values += first * points->width;
    return slice;
}

double points_bytes(const struct points *points) {
    if (points->kind != POINTS_SPARSE)
        return (double)points->count * (double)points->width * sizeof(double);
    int64_t entries = points->count ? points->starts[points->count] - points->starts[0] : 0;
    return (double)entries * sizeof *points->entries + (double)points->count * sizeof(int64_t);
}
