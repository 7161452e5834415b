/* Chooses working sets: the rows that violate optimality most, and the free rows of the last set.
 * Every rank holds the same set, whatever the number of ranks. */
#ifndef MERCER_SOLVE_QP_WORKING_SET_H
#define MERCER_SOLVE_QP_WORKING_SET_H

#include "core/memory/pool.h"

struct scored_row {
    int64_t key, row;
};

/* The `capacity` rows with the largest keys. */
struct shortlist {
    int64_t count, capacity;
    struct scored_row *items;
};

struct working_set {
    int64_t count, capacity;
    int64_t *rows; /* global, the most recently chosen first */
    struct shortlist rising, falling;
    int64_t kept_count;
    int64_t *kept; /* the caller's choice of rows to stay for the next set */
    int64_t table_size;
    int64_t *table; /* a hash table of positions in `rows`, from 1 */
};

bool working_set_create(struct pool *pool, int64_t capacity, struct working_set *set);

/* Offers one of this rank's rows for the next set; a larger merit is better. */
void shortlist_offer(struct shortlist *list, double merit, int64_t row);

/* Makes the next set from the offers and the kept rows. Collective. */
void working_set_choose(context *ctx, struct working_set *set);

/* The row's position in the set, or -1. */
int64_t working_set_find(const struct working_set *set, int64_t row);

#endif
