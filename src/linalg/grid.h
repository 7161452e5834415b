/* The BLACS process grid. */
#ifndef MERCER_LINALG_GRID_H
#define MERCER_LINALG_GRID_H

#include "core/context.h"
#include "device/rates.h"

/* One rank's place in a grid, which a plan may only imagine. */
struct placement {
    int rows, columns; /* P and Q */
    int row, column;
    int64_t block;                     /* as requested; 0 leaves it to each matrix's order */
    const struct device_rates *device; /* of its GPU, for estimates; or NULL */
};

/* All of the context's ranks, row by row. */
struct grid {
    context *ctx;
    struct placement place;
    int handle, column_handle;      /* the BLACS' for it, and for this grid column alone */
    MPI_Comm row_comm, column_comm; /* the ranks of this grid row, and of this grid column */
};

/* Collective. Destroying a zeroed grid is harmless. */
bool grid_create(context *ctx, struct grid *grid);
void grid_destroy(struct grid *grid);

/* This grid column of several ranks as a grid, on which only the PBLAS may be called. */
struct grid grid_of_column(const struct grid *grid);

/* Lets go of what the context keeps for its grids. */
void grid_close(context *ctx);

/* This rank's place in the requested grid, or else in the squarest. */
struct placement grid_placement(const context *ctx);

/* The rows P <= Q of the squarest grid. */
int grid_default_rows(int ranks);

/* The width of the strips that the PBLAS work in. */
int grid_strip(int ranks, bool single);

/* Can the PBLAS take such a matrix? They count the bytes of a rank's part of a strip, or of a block
 * column, in 32 bits. That allows a million local rows with the usual blocks. */
bool matrix_indexable(struct placement place, int64_t rows, int64_t columns, int64_t block);

/* The requested block size, unless it is too large for that; or else one that suits the order n. */
int64_t grid_block(struct placement place, int64_t n);

static inline int grid_ranks(struct placement place) {
    return place.rows * place.columns;
}

/* Of n rows: the most that a rank owns; and those that its tiles span, down and across. */
static inline int64_t grid_share(struct placement place, int64_t n) {
    return ceil_div(n, grid_ranks(place));
}

static inline double grid_sides(struct placement place, int64_t n) {
    return (double)n / place.rows + (double)n / place.columns;
}

/* The rank with most of a full matrix. A choice that all must share goes by its needs. */
static inline struct placement grid_first(struct placement place) {
    place.row = place.column = 0;
    return place;
}

#endif
