/* Cuts a space into a region for each rank, with about equal shares of the points, by recursive
 * coordinate bisection. Every rank knows all the cuts. */
#ifndef MERCER_KERNEL_NEIGHBORS_REGIONS_H
#define MERCER_KERNEL_NEIGHBORS_REGIONS_H

#include "kernel/neighbors/space.h"

/* Ranks [low, high) are parted at middle = (low + high) / 2, by the cut of that number. */
struct regions {
    struct space space;
    int ranks;
    struct region_cut {
        int64_t axis;
        double value; /* what lies below it is the lower ranks' */
    } * cuts;
};

/* Collective. From each rank's row-major coordinates. */
bool regions_create(struct pool *pool, struct space space, int64_t count, const double *coordinates,
                    struct regions *regions);

int regions_home(const struct regions *regions, const double *point);

/* Counts the other ranks whose regions may come within `distance`, and lists them unless `ranks`
 * is NULL. */
int regions_near(const struct regions *regions, const double *point, double distance,
                 int64_t *ranks);

#endif
