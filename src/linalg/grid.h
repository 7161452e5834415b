/* The BLACS process grid, and the arithmetic of a block-cyclic distribution. */
#ifndef MERCER_LINALG_GRID_H
#define MERCER_LINALG_GRID_H

#include "core/context.h"

/* All of the context's ranks, row by row. */
struct grid {
    context *ctx;
    int handle;
    MPI_Comm row_comm; /* the ranks of this grid row, by column */
    int rows, columns; /* P and Q */
    int row, column;   /* this rank's place */
};

/* Collective. The requested shape, or else the squarest. Destroying a zeroed grid is harmless. */
bool grid_create(context *ctx, struct grid *grid);
void grid_destroy(struct grid *grid);

/* The rows P <= Q of the squarest grid. */
int grid_default_rows(int ranks);

/* The requested block size, or else one that suits a matrix of order n on that grid. */
int64_t grid_default_block(int64_t n, int rows, int columns);
int64_t grid_block(const struct grid *grid, int64_t n);

/* One dimension of the distribution, from one rank's place in it. */
struct cycle {
    int64_t block;
    int place, places;
};

/* How many of the indices below n are local; so also the local index of the first from n on. */
static inline int64_t cycle_count(struct cycle cycle, int64_t n) {
    int64_t round = cycle.block * cycle.places;
    return n / round * cycle.block +
           min64(max64(n % round - cycle.place * cycle.block, 0), cycle.block);
}

static inline int64_t cycle_global(struct cycle cycle, int64_t local) {
    return (local / cycle.block * cycle.places + cycle.place) * cycle.block + local % cycle.block;
}

/* The cycle as the rank at `place` of the grid sees it, given that this rank is at `own`. */
static inline struct cycle cycle_seen_from(struct cycle cycle, int own, int place) {
    cycle.place = (cycle.place - own + place + cycle.places) % cycle.places;
    return cycle;
}

static inline int cycle_owner(struct cycle cycle, int64_t global) {
    return (int)(global / cycle.block % cycle.places);
}

#endif
