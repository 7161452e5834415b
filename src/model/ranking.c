/* The area under the ROC curve is the share of pairs, of a positive and a negative row, in which
 * the positive has the larger value (Mann and Whitney). */
#include "model/ranking.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 1 << 10, LARGEST_CAPACITY = 1 << 21 };

static int descending(const void *a, const void *b) {
    double left = ((const struct ranked *)a)->value;
    double right = ((const struct ranked *)b)->value;
    return (left < right) - (left > right);
}

/* Sorts, and joins ties; and also neighbours that have at most `light` rows together. */
static void compact(struct ranking *ranking, double light) {
    struct ranked *entries = ranking->entries;
    if (ranking->count == 0)
        return;
    qsort(entries, (size_t)ranking->count, sizeof *entries, descending);
    struct ranked *last = entries;
    for (const struct ranked *next = entries + 1; next < entries + ranking->count; next++)
        if (next->value == last->value ||
            last->rows[0] + last->rows[1] + next->rows[0] + next->rows[1] <= light) {
            last->rows[0] += next->rows[0];
            last->rows[1] += next->rows[1];
        } else {
            last++;
            *last = *next;
        }
    ranking->count = last - entries + 1;
}

static bool make_room(struct pool *pool, struct ranking *ranking) {
    if (ranking->capacity == LARGEST_CAPACITY) {
        double rows = 0;
        for (int64_t i = 0; i < ranking->count; i++)
            rows += ranking->entries[i].rows[0] + ranking->entries[i].rows[1];
        compact(ranking, 0);
        if (ranking->count > LARGEST_CAPACITY / 2) /* then any two that stay apart outweigh this */
            compact(ranking, 4 * rows / LARGEST_CAPACITY);
        return true;
    }
    int64_t capacity = max64(FIRST_CAPACITY, 2 * ranking->capacity);
    struct ranked *larger = NEW(pool, capacity, struct ranked);
    if (!larger)
        return false;
    if (ranking->count > 0)
        memcpy(larger, ranking->entries, (size_t)ranking->count * sizeof *larger);
    pool_free(pool, ranking->entries);
    ranking->entries = larger;
    ranking->capacity = capacity;
    return true;
}

bool ranking_add(struct pool *pool, struct ranking *ranking, double value, bool positive) {
    if (ranking->count == ranking->capacity && !make_room(pool, ranking))
        return false;
    struct ranked entry = {.value = value};
    if (positive)
        entry.rows[1] = 1;
    else
        entry.rows[0] = 1;
    ranking->entries[ranking->count++] = entry;
    return true;
}

double ranking_finish(struct ranking *ranking) {
    double totals[2] = {0};
    double area = 0;
    compact(ranking, 0);
    for (int64_t i = 0; i < ranking->count; i++) {
        const double *rows = ranking->entries[i].rows;
        area += rows[0] * (totals[1] + rows[1] / 2);
        totals[0] += rows[0];
        totals[1] += rows[1];
    }
    return area / (totals[0] * totals[1]);
}
