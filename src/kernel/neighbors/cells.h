/* With many coordinates a tree rules out hardly any point, and exact search takes quadratic time.
 * So the space is cut into the Voronoi cells of k-means, and a query visits only the nearest few
 * (an inverted file). The cells depend on the points and the seed, and not on the ranks. */
#ifndef MERCER_KERNEL_NEIGHBORS_CELLS_H
#define MERCER_KERNEL_NEIGHBORS_CELLS_H

#include "kernel/neighbors/space.h"

struct cells {
    struct space space;
    int64_t count;  /* 0 where the search is exact */
    int64_t points; /* on all ranks */
    double *panels; /* the centres, on every rank */
};

/* How many cells so many points get. */
int64_t cells_for(int64_t width, int64_t points);

/* Collective. From each rank's row-major coordinates. If there are cells, `homes` gets the number
 * of each point's. */
bool cells_create(struct pool *pool, struct space space, const struct layout *layout,
                  const double *coordinates, struct cells *cells, double *homes);

/* How many of them a query visits, if it admits only about so many of the points. */
int64_t cells_to_visit(const struct cells *cells, int64_t admitted);

/* Not collective. Lists the cells that are nearest to each point, from lists[starts[i]] up to the
 * next start. The nearest of all comes first, and the others in no order. */
bool cells_list_nearest(context *ctx, const struct cells *cells, int64_t count,
                        const double *coordinates, const int64_t *starts, int32_t *lists);

#endif
