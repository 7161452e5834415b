/* Records of a fixed size are the rows of one array: of doubles if they are that, and otherwise of
 * their bytes in 64-bit words. Sparse ones are compressed rows, in SciPy's three arrays. */
#include "model/centers.h"

#include "linalg/finite.h"

#include <math.h>

enum { RECORDS = 0, STARTS = 0, INDICES = 1, VALUES = 2 };

static struct archive_array vector(const char *name, enum element element, int64_t length) {
    return (struct archive_array){
        .name = name, .element = element, .rows = length, .columns = VECTOR};
}

struct center_arrays center_arrays_for(const struct points *like, int64_t total, int64_t entries) {
    const struct point_kind *kind = like->kind;
    struct center_arrays centers = {0};
    if (kind->sparse) {
        centers.entries = entries;
        centers.count = 3;
        centers.arrays[STARTS] = vector("centers/indptr", ELEMENT_INT64, total + 1);
        centers.arrays[INDICES] = vector("centers/indices", ELEMENT_INT64, entries);
        centers.arrays[VALUES] = vector("centers/data", ELEMENT_DOUBLE, entries);
    } else {
        centers.count = 1;
        centers.arrays[RECORDS] =
            (struct archive_array){.name = "centers",
                                   .element = kind->doubles ? ELEMENT_DOUBLE : ELEMENT_INT64,
                                   .rows = total,
                                   .columns = (int64_t)(point_size(like) / sizeof(double))};
    }
    return centers;
}

int64_t center_values(const struct center_arrays *centers) {
    return archive_row_values(centers->arrays[0]);
}

static bool write_sparse(hid_t file, struct center_arrays *centers, struct pool *scratch,
                         int64_t first, const struct points *points) {
    int64_t before = centers->entries_written;
    int64_t entries = points_items(points);
    int64_t *starts = NEW(scratch, points->count + 1, int64_t);
    int64_t *indices = NEW(scratch, entries, int64_t);
    double *values = NEW(scratch, entries, double);
    if (!starts || !indices || !values)
        return false;
    int64_t next = 0;
    starts[0] = before;
    for (int64_t i = 0; i < points->count; i++) {
        for (int64_t k = 0; k < point_entry_count(points, i); k++) {
            struct sparse_entry entry = point_entry(points, i, k);
            indices[next] = entry.index;
            values[next] = entry.value;
            next++;
        }
        starts[i + 1] = before + next;
    }
    centers->entries_written += entries;
    return archive_write(file, centers->arrays[STARTS], first, points->count + 1, starts) &&
           archive_write(file, centers->arrays[INDICES], before, entries, indices) &&
           archive_write(file, centers->arrays[VALUES], before, entries, values);
}

bool centers_write(hid_t file, struct center_arrays *centers, struct pool *scratch, int64_t first,
                   const struct points *points) {
    if (points->kind->sparse)
        return write_sparse(file, centers, scratch, first, points);
    return archive_write(file, centers->arrays[RECORDS], first, points->count, points->records);
}

static bool points_are_finite(const struct points *points) {
    if (points->kind->doubles)
        return all_finite(points->count * points->width, points->records);
    for (int64_t i = 0; i < points->count; i++)
        for (int64_t k = 0; k < points->width; k++)
            if (!isfinite(point_value(points, i, k)))
                return false;
    return true;
}

static const char *read_records(hid_t file, struct archive_array array, struct pool *pool,
                                int64_t first, struct points *points) {
    struct points like = *points;
    bool ok = points_create(pool, &like, like.count, 0, points) &&
              archive_read(file, array, first, points->count, points->records) &&
              points_are_finite(points);
    return ok ? NULL : array.name;
}

static bool starts_are_valid(int64_t count, const int64_t *starts, int64_t entries) {
    for (int64_t i = 0; i < count; i++)
        if (starts[i] > starts[i + 1])
            return false;
    return starts[0] >= 0 && starts[count] <= entries;
}

static bool indices_ascend(const struct points *points) {
    for (int64_t i = 0; i < points->count; i++) {
        int64_t previous = -1;
        for (int64_t k = 0; k < point_entry_count(points, i); k++) {
            int64_t index = point_entry(points, i, k).index;
            if (index <= previous)
                return false;
            previous = index;
        }
    }
    return true;
}

static const char *read_sparse(hid_t file, const struct center_arrays *centers, struct pool *pool,
                               struct pool *scratch, int64_t first, struct points *points) {
    const struct archive_array *arrays = centers->arrays;
    struct points like = *points;
    int64_t count = like.count;
    int64_t *starts = NEW(scratch, count + 1, int64_t);
    if (!starts || !archive_read(file, arrays[STARTS], first, count + 1, starts) ||
        !starts_are_valid(count, starts, centers->entries))
        return arrays[STARTS].name;

    int64_t size = starts[count] - starts[0];
    int64_t *indices = NEW(scratch, size, int64_t);
    double *values = NEW(scratch, size, double);
    if (!values || !archive_read(file, arrays[VALUES], starts[0], size, values) ||
        !all_finite(size, values))
        return arrays[VALUES].name;
    if (!indices || !archive_read(file, arrays[INDICES], starts[0], size, indices) ||
        !points_create(pool, &like, count, size, points))
        return arrays[INDICES].name;

    struct sparse_entry *entries = points->records;
    for (int64_t i = 0; i <= count; i++)
        points->starts[i] = starts[i] - starts[0];
    for (int64_t k = 0; k < size; k++)
        entries[k] = (struct sparse_entry){.index = indices[k], .value = values[k]};
    return indices_ascend(points) ? NULL : arrays[INDICES].name;
}

const char *centers_read(hid_t file, const struct center_arrays *centers, struct pool *pool,
                         int64_t first, struct points *points) {
    if (!points->kind->sparse)
        return read_records(file, centers->arrays[RECORDS], pool, first, points);
    struct pool scratch = {.ctx = pool->ctx};
    const char *damaged = read_sparse(file, centers, pool, &scratch, first, points);
    pool_release(&scratch);
    return damaged;
}
