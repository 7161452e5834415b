/* The pattern of Vecchia's approximation: the points in groups and in some order, each group
 * conditioned on a few earlier points near it. A rank has the groups of its own region. */
#ifndef MERCER_KERNEL_NEIGHBORS_CONDITIONING_H
#define MERCER_KERNEL_NEIGHBORS_CONDITIONING_H

#include "core/random.h"
#include "kernel/neighbors/index.h"

/* A row that is only given serves as a neighbour, and has none. An absent one does neither, and
 * nor does a repeat, for which the first row at its point stands. */
enum row_part { ROW_CONDITIONED, ROW_GIVEN, ROW_ABSENT, ROW_REPEAT };

/* The stream that shuffles the rows into their order. */
static inline uint64_t conditioning_order(uint64_t seed) {
    return random_stream(seed, "conditioning order");
}

/* With a `block` of 1, each row is conditioned on its nearest earlier ones in a seeded order, and
 * the pattern does not depend on the ranks. Else the groups are nodes of the index's tree, of about
 * that many rows, and each takes the earlier rows that its members most often have as neighbours.
 */
struct pattern {
    int64_t block, neighbors;
};

/* A rank's *reach* is the points of its region by position, and then the others that they need. */
struct conditioning_sets {
    struct neighbor_index index;
    int64_t count;        /* of groups */
    int64_t *firsts;      /* group g is [firsts[g], firsts[g + 1]) of the reach */
    int64_t *starts;      /* it is conditioned on neighbors[starts[g]] up to that of g + 1 */
    int64_t *neighbors;   /* in the reach */
    int64_t largest;      /* the most members that a group has here, its neighbours included */
    enum row_part *parts; /* by position */
    int64_t reach, *rows;
    struct route route; /* from the points' layout to the reach */
    struct route halo;  /* from the positions to the part of the reach that lies in other regions */
};

/* Collective. The kernel's space has a width. The parts are over the layout; they are optional, and
 * only for a `block` of 1. */
bool conditioning_sets_create(struct pool *pool, const struct kernel *kernel,
                              const struct layout *layout, const struct points *points,
                              struct pattern pattern, const enum row_part *parts,
                              struct conditioning_sets *sets);

static inline int64_t group_own(const struct conditioning_sets *sets, int64_t group) {
    return sets->firsts[group + 1] - sets->firsts[group];
}

static inline int64_t group_size(const struct conditioning_sets *sets, int64_t group) {
    return sets->starts[group + 1] - sets->starts[group] + group_own(sets, group);
}

/* Lists a group's neighbours, the most telling first, and then its own points. Returns how many. */
int64_t group_members(const struct conditioning_sets *sets, int64_t group, int64_t *members);

/* What a rank with so many points holds, for a space of that width. */
double conditioning_sets_bytes(struct pattern pattern, int64_t width, int64_t count);

#endif
