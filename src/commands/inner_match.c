/* Every rank holds a hash of each centre; a match is then fetched and compared in full. */
#include "commands/inner_match.h"

#include "core/collective.h"
#include "core/random.h"

#include <stdlib.h>
#include <string.h>

struct center_key {
    double hash, row; /* whole numbers, which a sum across ranks keeps exact */
};

static int64_t length_of(const struct points *points, int64_t row) {
    return points->kind == POINTS_SPARSE ? points->starts[row + 1] - points->starts[row]
                                         : points->width;
}

static struct sparse_entry entry_of(const struct points *points, int64_t row, int64_t k) {
    return points->kind == POINTS_SPARSE
               ? points->entries[points->starts[row] + k]
               : (struct sparse_entry){.index = k,
                                       .value = points->values[row * points->width + k]};
}

static double hash_of(const struct points *points, int64_t row) {
    uint64_t hash = 0;
    for (int64_t k = 0; k < length_of(points, row); k++) {
        struct sparse_entry entry = entry_of(points, row, k);
        uint64_t bits = 0;
        memcpy(&bits, &entry.value, sizeof bits);
        hash = random_bits(hash ^ bits, entry.index);
    }
    return (double)(hash >> 11U);
}

static bool same_point(const struct points *a, const struct points *b, int64_t row) {
    bool same = length_of(a, row) == length_of(b, row);
    for (int64_t k = 0; same && k < length_of(a, row); k++)
        same = entry_of(a, row, k).index == entry_of(b, row, k).index &&
               entry_of(a, row, k).value == entry_of(b, row, k).value;
    return same;
}

static int compare_keys(const void *left, const void *right) {
    const struct center_key *a = left;
    const struct center_key *b = right;
    return a->hash != b->hash ? (a->hash > b->hash) - (a->hash < b->hash)
                              : (a->row > b->row) - (a->row < b->row);
}

/* The first row with this hash, if there is one; else some other row. */
static int64_t look_up(const struct center_key *keys, int64_t count, double hash) {
    int64_t low = 0;
    for (int64_t high = count - 1; low < high;) {
        int64_t middle = (low + high) / 2;
        if (keys[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return (int64_t)keys[low].row;
}

static void find_candidates(const model *from, const model *to, struct center_key *keys,
                            int64_t *rows) {
    const struct layout *layout = &to->layout;
    for (int64_t i = 0; i < layout->count; i++)
        keys[layout->first + i] =
            (struct center_key){hash_of(&to->centers, i), (double)(layout->first + i)};
    sum_across(to->ctx, (double *)keys, 2 * layout->total);
    qsort(keys, (size_t)layout->total, sizeof *keys, compare_keys);
    for (int64_t i = 0; i < from->layout.count; i++)
        rows[i] = look_up(keys, layout->total, hash_of(&from->centers, i));
}

bool move_to_equal_centres(const model *from, const model *to, int64_t columns, double *values,
                           double *sums) {
    if (to->layout.total == 0)
        return true;
    struct pool pool = {.ctx = to->ctx};
    int64_t count = from->layout.count;
    struct center_key *keys = NEW(&pool, to->layout.total, struct center_key);
    int64_t *rows = NEW(&pool, count, int64_t);
    double *moved = NEW(&pool, count * columns, double);
    struct route route;
    struct points candidates;
    bool ok = agree(to->ctx);
    if (ok)
        find_candidates(from, to, keys, rows);
    ok = ok && route_create(&pool, &to->layout, count, rows, &route) &&
         points_fetch(&pool, &route, &to->centers, &candidates);
    for (int64_t i = 0; ok && i < count; i++) {
        bool same = same_point(&from->centers, &candidates, i);
        for (int64_t j = 0; same && j < columns; j++) {
            moved[i + j * count] = values[i + j * count];
            values[i + j * count] = 0;
        }
    }
    ok = ok && route_add_back(&route, columns, moved, sums);
    pool_release(&pool);
    return ok;
}
