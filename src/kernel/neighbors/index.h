/* Nearest neighbours among distributed points, in a kernel's own metric and groups. They are exact,
 * unless cells.h says otherwise; then each cell is searched as if it were a group. The index
 * deals the points to the ranks by region and orders them by a tree, so that close points have
 * close *positions*. What it finds depends on the keys, which break ties, and not on the ranks. */
#ifndef MERCER_KERNEL_NEIGHBORS_INDEX_H
#define MERCER_KERNEL_NEIGHBORS_INDEX_H

#include "kernel/neighbors/cells.h"
#include "kernel/neighbors/regions.h"
#include "kernel/neighbors/tree.h"

struct neighbor_index {
    context *ctx;
    struct layout layout; /* of the positions */
    int64_t *rows;        /* at this rank's positions */
    struct cells cells;
    struct regions regions;
    struct tree tree;
};

/* Collective. The kernel's space has a width. Give the tree keys before searching. */
bool neighbor_index_create(struct pool *pool, const struct kernel *kernel,
                           const struct layout *layout, const struct points *points,
                           struct neighbor_index *index);

/* Collective. Brings records of `size` bytes from the points' layout to this rank's positions. */
bool neighbor_index_fetch(const struct neighbor_index *index, const struct layout *layout,
                          size_t size, const void *by_row, void *by_place);

/* The most queries that a rank should ask at once, for buffers of a few tens of MiB. */
int64_t neighbor_batch(const struct neighbor_index *index, int64_t k);

/* Collective. For each of this rank's `count` queries, at row-major kernel_coordinates(), writes
 * the `k` nearest points that it admits, the nearest first. */
bool neighbor_search(const struct neighbor_index *index, int64_t count, const double *coordinates,
                     const struct query *queries, int64_t k, struct neighbor *found);

/* The time to find so many neighbours of a point on a map, in flops of a GEMM. */
static inline double neighbor_flops(int64_t k) {
    return 6000 * (double)k;
}

/* What a rank with so many points holds; and what it needs besides while it makes the index. */
double neighbor_index_bytes(int64_t width, int64_t count);
double neighbor_index_create_bytes(int64_t width, int64_t count);

/* The buffers for asking so many queries in batches. */
double neighbor_search_bytes(int64_t width, int64_t count, int64_t k);

/* A bound on both of those, for any k. */
double neighbor_index_workspace(int64_t width, int64_t count);

#endif
