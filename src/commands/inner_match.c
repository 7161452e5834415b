/* Every rank holds a hash of each centre; a match is then fetched and compared in full. */
#include "commands/inner_match.h"

#include "core/collective.h"

#include <stdlib.h>

struct center_key {
    double hash, row; /* whole numbers, which a sum across ranks keeps exact */
};

static double hash_of(const struct points *points, int64_t row) {
    return (double)(point_hash(points, row) >> 11U);
}

static int compare_keys(const void *left, const void *right) {
    const struct center_key *a = left;
    const struct center_key *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

/* The first row with this hash, if there is one; else some other row. */
static int64_t look_up(const struct center_key *keys, int64_t count, double hash) {
    int64_t low = 0;
    int64_t high = count - 1;
    while (low < high) {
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
        keys[layout->first + i] = (struct center_key){.hash = hash_of(&to->centers, i),
                                                      .row = (double)(layout->first + i)};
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
        if (!points_equal(&from->centers, i, &candidates, i))
            continue;
        for (int64_t j = 0; j < columns; j++) {
            moved[i + j * count] = values[i + j * count];
            values[i + j * count] = 0;
        }
    }
    ok = ok && route_add_back(&route, columns, moved, sums);
    pool_release(&pool);
    return ok;
}
