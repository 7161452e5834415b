/* The pattern of Vecchia's approximation. The rows are cut into blocks and put in some order, and
 * each block is conditioned on a few earlier rows near it. A block and those neighbours are the
 * *members* of a set. A rank has the sets of its own region of space. */
#ifndef MERCER_SOLVE_VECCHIA_CONDITIONING_SETS_H
#define MERCER_SOLVE_VECCHIA_CONDITIONING_SETS_H

#include "core/random.h"
#include "kernel/neighbors/index.h"

enum row_role {
    ROW_CONDITIONED,   /* has neighbours, and serves as one */
    ROW_NEIGHBOR_ONLY, /* serves as a neighbour, and has none */
    ROW_ABSENT,        /* does neither */
    ROW_REPEAT         /* does neither, as the first row at its point stands for it */
};

/* The stream that shuffles the rows into their order. */
static inline uint64_t conditioning_order(uint64_t seed) {
    return random_stream(seed, "conditioning order");
}

/* With a `block` of 1, each row is conditioned on its nearest earlier ones in a seeded order, and
 * the pattern does not depend on the ranks. Else the blocks are nodes of the index's tree, of about
 * that many rows. Each takes the earlier rows that its own most often have as neighbours. */
struct sparsity_pattern {
    int64_t block, neighbors;
};

/* A rank numbers the rows that it needs by *place*. Those of its region come first, in the index's
 * order. Then comes the *halo*: their neighbours in other regions. */
struct conditioning_sets {
    struct neighbor_index index;
    int64_t count;
    int64_t *firsts;      /* the block of set s is the places from firsts[s] up to firsts[s + 1] */
    int64_t *starts;      /* its neighbours are those from starts[s] up to starts[s + 1], */
    int64_t *neighbors;   /* in this list of places */
    int64_t largest;      /* the most members that a set has on this rank */
    enum row_role *roles; /* by place, without the halo */
    int64_t places;       /* with the halo */
    int64_t *rows;        /* the row at each place */
    struct route route;   /* from the points' layout to all places */
    struct route halo;    /* from the index's positions to the halo */
};

/* Collective. The kernel's space has a width. The roles are over the layout; they are optional, and
 * only for a `block` of 1. */
bool conditioning_sets_create(struct pool *pool, const struct kernel *kernel,
                              const struct layout *layout, const struct points *points,
                              struct sparsity_pattern pattern, const enum row_role *roles,
                              struct conditioning_sets *sets);

static inline int64_t set_block_size(const struct conditioning_sets *sets, int64_t set) {
    return sets->firsts[set + 1] - sets->firsts[set];
}

static inline int64_t set_size(const struct conditioning_sets *sets, int64_t set) {
    return sets->starts[set + 1] - sets->starts[set] + set_block_size(sets, set);
}

/* Lists the places of a set's neighbours, best first, and then of its block. Returns how many. */
int64_t set_members(const struct conditioning_sets *sets, int64_t set, int64_t *members);

/* What a rank with so many points holds, for a space of that width. */
double conditioning_sets_bytes(struct sparsity_pattern pattern, int64_t width, int64_t count);

#endif
