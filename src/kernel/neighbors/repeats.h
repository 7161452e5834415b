/* Rows that are one point to a kernel: they agree in every feature that it sees, and in every
 * lookup. The first row at a point stands for them all in a search for neighbours. */
#ifndef MERCER_KERNEL_NEIGHBORS_REPEATS_H
#define MERCER_KERNEL_NEIGHBORS_REPEATS_H

#include "kernel/neighbors/index.h"

/* Collective. Writes the number of the first row at each row's point, and counts the rows, on all
 * ranks, that are not the first. A row with a negative noise is left out, and is its own first;
 * the noise may be NULL. */
bool repeats_find(const struct kernel *kernel, const struct layout *layout,
                  const struct points *points, const double *noise, int64_t *firsts,
                  int64_t *repeated);

/* Collective. Only that count, with no row left out. */
bool repeats_count(const struct kernel *kernel, const struct layout *layout,
                   const struct points *points, int64_t *repeated);

/* The points with several rows in this rank's region of an index. A region holds all the rows of a
 * point, as they have the same coordinates. */
struct repeats {
    int64_t count;
    int64_t *starts;   /* point p has places[starts[p]] up to that of p + 1 */
    int64_t *places;   /* in the order of their rows */
    int64_t *point_of; /* by place; -1 for a row that is alone */
};

/* Collective. From repeats_find() over that layout. */
bool repeats_list(struct pool *pool, const struct neighbor_index *index,
                  const struct layout *layout, const int64_t *firsts, struct repeats *repeats);

/* The place of the first row at the same point. */
static inline int64_t repeats_first_place(const struct repeats *repeats, int64_t place) {
    int64_t point = repeats->point_of[place];
    return point < 0 ? place : repeats->places[repeats->starts[point]];
}

struct labelled_row {
    int64_t label, row, place;
};

/* For qsort(): by label, and then by row. */
int compare_labelled_rows(const void *a, const void *b);

#endif
