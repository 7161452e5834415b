#include "data/points.h"

#include "core/collective.h"
#include "core/random.h"

#include <string.h>

static bool is_ragged(const struct points *points) {
    return points->kind->item_size > 0;
}

static int64_t items_in(const struct points *points, int64_t row) {
    return points->starts[row + 1] - points->starts[row];
}

/* Of all the records together. */
static size_t record_bytes(const struct points *points) {
    if (is_ragged(points))
        return (size_t)points_items(points) * points->kind->item_size;
    return (size_t)points->count * point_size(points);
}

/* The place in `to` has the record's size already. */
static void copy_record(const struct points *from, int64_t row, struct points *to, int64_t place) {
    struct points one = points_slice(from, row, 1);
    memcpy(point_record(to, place), point_record(from, row), record_bytes(&one));
}

/* As yet without records. */
static struct points shaped_like(const struct points *like, int64_t count) {
    return (struct points){
        .kind = like->kind, .count = count, .width = like->width, .code_count = like->code_count};
}

static bool allocate_records(struct pool *pool, struct points *points, int64_t items) {
    if (is_ragged(points))
        points->records = pool_allocate(pool, items, points->kind->item_size);
    else
        points->records = pool_allocate(pool, points->count * (int64_t)point_size(points), 1);
    return points->records != NULL;
}

const double *point_values(const struct points *points, int64_t row, double *buffer) {
    const struct point_kind *kind = points->kind;
    if (kind->doubles)
        return point_record(points, row);
    kind->decode(points, row, buffer);
    for (int64_t k = 0; k < points->code_count; k++)
        buffer[points_features(points) + k] = point_code(points, row, k);
    return buffer;
}

bool point_exceeds(const struct points *points, int64_t row, int64_t features) {
    if (!points->kind->sparse)
        return false;
    int64_t count = point_entry_count(points, row);
    return count > 0 && point_entry(points, row, count - 1).index >= features;
}

uint64_t point_hash(const struct points *points, int64_t row) {
    uint64_t hash = 0;
    int64_t count = point_entry_count(points, row);
    for (int64_t k = 0; k < count; k++) {
        struct sparse_entry entry = point_entry(points, row, k);
        uint64_t bits = 0;
        memcpy(&bits, &entry.value, sizeof bits);
        hash = random_bits(hash ^ bits, entry.index);
    }
    return hash;
}

bool points_equal(const struct points *a, int64_t row_of_a, const struct points *b,
                  int64_t row_of_b) {
    int64_t count = point_entry_count(a, row_of_a);
    if (count != point_entry_count(b, row_of_b))
        return false;
    for (int64_t k = 0; k < count; k++) {
        struct sparse_entry x = point_entry(a, row_of_a, k);
        struct sparse_entry z = point_entry(b, row_of_b, k);
        if (x.index != z.index || x.value != z.value)
            return false;
    }
    return true;
}

bool points_create(struct pool *pool, const struct points *like, int64_t count, int64_t items,
                   struct points *points) {
    *points = shaped_like(like, count);
    if (is_ragged(points)) {
        points->starts = NEW(pool, count + 1, int64_t);
        if (!points->starts)
            return false;
    }
    return allocate_records(pool, points, items);
}

void point_store(struct points *points, int64_t row, const double *values) {
    if (values == point_record(points, row))
        return;
    struct point_cells cells = {.count = points_features(points), .features = values};
    points->kind->encode(points, row, &cells);
    double *end = point_record(points, row + 1);
    for (int64_t k = 0; k < points->code_count; k++)
        end[k - points->code_count] = values[cells.count + k];
}

double *point_edit(struct points *points, int64_t row, double *buffer) {
    if (points->kind->doubles)
        return point_record(points, row);
    point_values(points, row, buffer);
    return buffer;
}

bool points_decode(struct pool *pool, const struct points *points, struct points *decoded) {
    const struct points source = *points;
    double *values = source.records;
    if (!source.kind->doubles) {
        values = NEW(pool, source.count * source.width, double);
        if (!values)
            return false;
        for (int64_t i = 0; i < source.count; i++)
            point_values(&source, i, values + i * source.width);
    }
    *decoded = points_of_doubles(source.count, source.width, values);
    decoded->code_count = source.code_count;
    return true;
}

bool points_pick(struct pool *pool, const struct points *points, int64_t count, const int64_t *rows,
                 struct points *picked) {
    int64_t items = 0;
    if (is_ragged(points))
        for (int64_t i = 0; i < count; i++)
            items += items_in(points, rows[i]);
    if (!points_create(pool, points, count, items, picked))
        return false;
    for (int64_t i = 0; i < count; i++) {
        if (is_ragged(points))
            picked->starts[i + 1] = picked->starts[i] + items_in(points, rows[i]);
        copy_record(points, rows[i], picked, i);
    }
    return true;
}

struct points points_slice(const struct points *points, int64_t first, int64_t count) {
    struct points slice = *points;
    slice.count = count;
    if (first == 0)
        return slice;
    if (is_ragged(points))
        slice.starts += first;
    else
        slice.records = point_record(points, first);
    return slice;
}

int64_t points_items(const struct points *points) {
    if (!is_ragged(points) || points->count == 0)
        return 0;
    return points->starts[points->count] - points->starts[0];
}

double points_bytes(const struct points *points) {
    double bytes = (double)record_bytes(points);
    if (is_ragged(points))
        bytes += (double)points->count * sizeof *points->starts;
    return bytes;
}

bool points_fetch(struct pool *pool, const struct route *route, const struct points *owned,
                  struct points *wanted) {
    *wanted = shaped_like(owned, route->wanted);
    if (is_ragged(owned))
        return route_fetch_ragged(route, pool, owned->kind->item_size, owned->starts,
                                  owned->records, &wanted->starts, &wanted->records);
    allocate_records(pool, wanted, 0);
    return agree(pool->ctx) &&
           route_fetch(route, point_size(owned), owned->records, wanted->records);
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

static bool share_starts(struct pool *pool, const struct layout *layout, const struct points *owned,
                         const int64_t *rows, struct points *shared) {
    int64_t count = shared->count;
    int64_t *starts = NEW(pool, count + 1, int64_t);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (layout_owns(layout, rows[i]))
            starts[i + 1] = items_in(owned, rows[i] - layout->first);
    overlay_across(pool->ctx, starts, (count + 1) * (int64_t)sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        starts[i + 1] += starts[i];
    shared->starts = starts;
    return true;
}

bool points_share(struct pool *pool, const struct layout *layout, const struct points *owned,
                  int64_t count, const int64_t *rows, struct points *shared) {
    *shared = shaped_like(owned, count);
    if (is_ragged(owned) && !share_starts(pool, layout, owned, rows, shared))
        return false;
    allocate_records(pool, shared, points_items(shared));
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (layout_owns(layout, rows[i]))
            copy_record(owned, rows[i] - layout->first, shared, i);
    overlay_across(pool->ctx, shared->records, (int64_t)record_bytes(shared));
    return true;
}

bool points_share_run(struct pool *pool, const struct layout *layout, const struct points *owned,
                      int64_t first, int64_t count, struct points *shared) {
    if (pool->ctx->ranks == 1) {
        *shared = points_slice(owned, first, count);
        return agree(pool->ctx);
    }
    int64_t *rows = NEW(pool, count, int64_t);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < count; i++)
        rows[i] = first + i;
    bool ok = points_share(pool, layout, owned, count, rows, shared);
    pool_free(pool, rows);
    return ok;
}
