/* A same() that multiplies the whole kernel parts the points into groups that are not correlated at
 * all, so a point's neighbours are those of its own group. Nothing here is collective. */
#ifndef MERCER_KERNEL_NEIGHBORS_GROUPS_H
#define MERCER_KERNEL_NEIGHBORS_GROUPS_H

#include "kernel/neighbors/space.h"

/* A group is named by a whole number of so many bits, which a double holds exactly. Two groups that
 * happen to share one are merely searched together. */
enum { GROUP_BITS = 52 };

/* Each point's group, which is 0 if the kernel has no such factor. NULL on failure. */
double *kernel_groups(struct pool *pool, const struct kernel *kernel, const struct points *points);

/* The first lookup that correlates points in a way that neither the coordinates nor the groups
 * show: a matrix, or a same() that only a part of the kernel has. NULL if there is none. */
const struct lookup_request *kernel_unseen_lookup(const struct kernel *kernel);

/* Parts points by their group, and those of one group by a coordinate. */
struct space_cut {
    double group;
    int64_t axis;
    double value;
};

static inline bool lies_below(const struct space_cut *cut, double group, const double *point) {
    if (group != cut->group)
        return group < cut->group;
    return point[cut->axis] < cut->value;
}

#endif
