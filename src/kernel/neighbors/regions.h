/* Cuts a space into a region for each rank, with about equal shares of the points, by recursive
 * coordinate bisection. Every rank knows all the cuts. */
#ifndef MERCER_KERNEL_NEIGHBORS_REGIONS_H
#define MERCER_KERNEL_NEIGHBORS_REGIONS_H

#include "kernel/neighbors/groups.h"

/* Ranks [low, high) are parted at middle = (low + high) / 2, by the cut of that number. */
struct regions {
    struct space space;
    int ranks;
    struct space_cut *cuts; /* what lies below one is the lower ranks' */
};

/* Collective. From each rank's row-major coordinates and kernel_groups(). */
bool regions_create(struct pool *pool, struct space space, int64_t count, const double *coordinates,
                    const double *groups, struct regions *regions);

int regions_home(const struct regions *regions, double group, const double *point);

/* Counts the other ranks whose regions may hold points of the group within `distance`, and lists
 * them unless `ranks` is NULL. */
int regions_near(const struct regions *regions, double group, const double *point, double distance,
                 int64_t *ranks);

#endif
