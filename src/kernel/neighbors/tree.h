/* A k-d tree over one rank's points, whose leaves are panels. Nothing here is collective. */
#ifndef MERCER_KERNEL_NEIGHBORS_TREE_H
#define MERCER_KERNEL_NEIGHBORS_TREE_H

#include "kernel/neighbors/groups.h"

#include <math.h>

/* Neighbours are ordered by distance, and then by key. One that was not found has position -1. */
struct neighbor {
    double distance;
    int64_t key, position;
};

static inline bool neighbor_before(struct neighbor a, struct neighbor b) {
    return a.distance < b.distance || (a.distance == b.distance && a.key < b.key);
}

/* The key of a point that is never found. */
#define KEY_ABSENT INT64_MAX

/* Rules out the points that have this label, and a key from this one on. */
struct exclusion {
    int64_t label, key;
};

/* Asks for the nearest points of a group that have keys below `limit`, and come before `bound`. */
struct query {
    double group;
    int64_t limit;
    struct neighbor bound;
    struct exclusion exclusion;
};

static inline struct query query_below(double group, int64_t limit) {
    return (struct query){.group = group,
                          .limit = limit,
                          .bound = {.distance = INFINITY, .key = INT64_MAX, .position = -1},
                          .exclusion = {.key = KEY_ABSENT}};
}

/* Boxes span at most this many coordinates, the first. */
enum { BOX_WIDTH = 16 };

struct tree {
    struct space space;
    int64_t count;
    int64_t first;         /* the position of its first point */
    int64_t *order;        /* which of the given points comes at each place */
    double *panels;        /* their coordinates */
    double *groups;        /* by place */
    const int64_t *keys;   /* likewise */
    const int64_t *labels; /* likewise, from 0, or -1 for none; optional, and set before the keys */
    struct tree_node *nodes;
    double *boxes; /* the lower and upper corner of each node */
};

/* From row-major coordinates and kernel_groups(). Give it keys before searching. */
bool tree_create(struct pool *pool, struct space space, int64_t count, const double *coordinates,
                 const double *groups, struct tree *tree);

/* The keys are borrowed, and differ from each other. */
void tree_set_keys(struct tree *tree, const int64_t *keys);

/* The coordinates of the point at a place. */
void tree_point(const struct tree *tree, int64_t place, double *coordinates);

/* A node that spans `count` places gives the first so many to its left child. */
static inline int64_t tree_left_count(int64_t count) {
    return ceil_div(count, PANEL) / 2 * PANEL;
}

/* Writes `k` neighbours for each query, the nearest first. */
bool tree_search(context *ctx, const struct tree *tree, int64_t count, const struct query *queries,
                 const double *coordinates, int64_t k, struct neighbor *found);

double tree_bytes(int64_t width, int64_t count);

#endif
