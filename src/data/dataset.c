#include "data/dataset.h"

#include "core/collective.h"
#include "core/random.h"

#include <string.h>

static bool fetch_items(struct pool *pool, const struct route *route, size_t size,
                        const void *owned, void **wanted) {
    if (!owned)
        return true;
    *wanted = pool_allocate(pool, route->wanted, size);
    return agree(pool->ctx) && route_fetch(route, size, owned, *wanted);
}

static bool fetch_columns(struct pool *pool, const struct route *route, int64_t columns,
                          const double *owned, double **wanted) {
    if (!owned)
        return true;
    *wanted = NEW(pool, columns * route->wanted, double);
    return agree(pool->ctx) && route_fetch_columns(route, columns, owned, *wanted);
}

static bool fetch_labels(const struct dataset *from, const struct route *route,
                         struct dataset *to) {
    struct pool *pool = &to->pool;
    void *origin = NULL;
    void *lines = NULL;
    void *usable = NULL;
    void *fingerprints = NULL;
    void *ids = NULL;
    bool ok =
        fetch_items(pool, route, sizeof *from->origin, from->origin, &origin) &&
        fetch_items(pool, route, sizeof *from->lines, from->lines, &lines) &&
        fetch_items(pool, route, sizeof *from->usable, from->usable, &usable) &&
        fetch_items(pool, route, sizeof *from->fingerprints, from->fingerprints, &fingerprints) &&
        (from->id_count == 0 ||
         route_fetch_ragged(route, pool, 1, from->id_starts, from->ids, &to->id_starts, &ids));
    to->origin = origin;
    to->lines = lines;
    to->usable = usable;
    to->fingerprints = fingerprints;
    to->ids = ids;
    return ok;
}

/* Records of one size travel a few megabytes at a time, so that the buffers stay small. */
static bool gather_points(const struct dataset *from, const struct route *route,
                          const int64_t *rows, struct dataset *to) {
    enum { PIECE_BYTES = 1 << 21 };
    context *ctx = route->ctx;
    const struct points *owned = &from->points;
    if (owned->kind->item_size > 0)
        return points_fetch(&to->pool, route, owned, &to->points);
    size_t size = point_size(owned);
    int64_t piece = ceil_div(PIECE_BYTES, max64((int64_t)size, sizeof(double)));
    int64_t most = -first_across(ctx, -route->wanted);
    points_create(&to->pool, owned, route->wanted, 0, &to->points);
    bool ok = agree(ctx);
    for (int64_t done = 0; ok && done < most; done += piece) {
        struct pool scratch = {.ctx = ctx};
        struct route part;
        int64_t first = min64(done, route->wanted);
        int64_t count = min64(piece, route->wanted - first);
        const int64_t *wanted = count > 0 ? rows + first : NULL;
        ok = route_create(&scratch, &from->layout, count, wanted, &part) &&
             route_fetch(&part, size, owned->records, point_record(&to->points, first));
        pool_release(&scratch);
    }
    return ok;
}

bool dataset_gather(const struct dataset *from, int64_t count, const int64_t *rows,
                    struct dataset *to) {
    context *ctx = from->pool.ctx;
    *to = (struct dataset){.pool = {.ctx = ctx},
                           .target_count = from->target_count,
                           .trend_count = from->trend_count,
                           .id_count = from->id_count};
    struct pool *pool = &to->pool;
    struct pool scratch = {.ctx = ctx};
    struct route route;
    if (from->name)
        to->name = pool_format(pool, "%s", from->name);
    bool ok = layout_from_count(pool, count, &to->layout) &&
              route_create(&scratch, &from->layout, count, rows, &route) &&
              fetch_labels(from, &route, to) &&
              fetch_columns(pool, &route, from->target_count, from->targets, &to->targets) &&
              fetch_columns(pool, &route, 1, from->weights, &to->weights) &&
              fetch_columns(pool, &route, 1, from->noise, &to->noise) &&
              fetch_columns(pool, &route, 1, from->folds, &to->folds) &&
              fetch_columns(pool, &route, 1, from->diagonal, &to->diagonal) &&
              fetch_columns(pool, &route, from->trend_count, from->trend, &to->trend) &&
              gather_points(from, &route, rows, to);
    pool_release(&scratch);
    return ok;
}

bool dataset_select(const struct dataset *from, const bool *keep, struct dataset *to) {
    struct pool pool = {.ctx = from->pool.ctx};
    int64_t count = 0;
    int64_t *rows = NULL;
    *to = (struct dataset){.pool = pool};
    bool ok = route_spread_kept(&pool, &from->layout, keep, &count, &rows) &&
              dataset_gather(from, count, rows, to);
    pool_release(&pool);
    return ok;
}

bool dataset_sample(const struct dataset *from, int64_t count, const char *purpose,
                    struct dataset *to) {
    context *ctx = from->pool.ctx;
    const struct layout *layout = &from->layout;
    *to = (struct dataset){.pool = {.ctx = ctx}};
    struct pool pool = {.ctx = ctx};
    uint64_t stream = random_stream(ctx->seed, purpose);
    bool *keep = NEW(&pool, layout->count, bool);
    bool ok = agree(ctx);
    for (int64_t position = 0; ok && position < min64(count, layout->total); position++) {
        int64_t row = shuffle_row(stream, layout->total, position);
        if (layout_owns(layout, row))
            keep[row - layout->first] = true;
    }
    ok = ok && dataset_select(from, keep, to);
    to->is_sample = true;
    pool_release(&pool);
    return ok;
}

bool dataset_from_points(context *ctx, int64_t count, int64_t width, const double *values,
                         struct dataset *to) {
    *to = (struct dataset){.pool = {.ctx = ctx}, .name = "the points"};
    double *copy = NEW(&to->pool, count * width, double);
    to->points = points_of_doubles(count, width, copy);
    to->origin = NEW(&to->pool, count, int64_t);
    to->lines = NEW(&to->pool, count, int64_t);
    to->usable = NEW(&to->pool, count, bool);
    if (!layout_from_count(&to->pool, count, &to->layout))
        return false;
    if (count > 0)
        memcpy(copy, values, (size_t)(count * width) * sizeof *values);
    for (int64_t i = 0; i < count; i++) {
        to->origin[i] = to->layout.first + i;
        to->lines[i] = to->origin[i] + 1;
        to->usable[i] = true;
    }
    return true;
}

void dataset_release(struct dataset *data) {
    pool_release(&data->pool);
    *data = (struct dataset){.pool = data->pool};
}
