/* Who owns which rows: each rank holds one run of them, possibly empty, in rank order.
 * An array over a layout is column-major, with `count` local rows to a column. */
#ifndef MERCER_CORE_LAYOUT_H
#define MERCER_CORE_LAYOUT_H

#include "core/memory/pool.h"

struct layout {
    int64_t total;
    int64_t first, count; /* this rank's run */
    int64_t *starts;      /* rank r owns [starts[r], starts[r + 1]) */
};

/* Collective. From each rank's own count, or as an even share of `total`. */
bool layout_from_count(struct pool *pool, int64_t count, struct layout *layout);
bool layout_even(struct pool *pool, int64_t total, struct layout *layout);

int layout_owner(const struct layout *layout, int ranks, int64_t row);

static inline bool layout_owns(const struct layout *layout, int64_t row) {
    return row >= layout->first && row < layout->first + layout->count;
}

#endif
