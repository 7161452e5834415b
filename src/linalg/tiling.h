/* Which entries of a block-cyclic matrix are this rank's, for those who compute them: its rows and
 * its columns, vectors along either, and tiles. */
#ifndef MERCER_LINALG_TILING_H
#define MERCER_LINALG_TILING_H

#include "core/layout.h"
#include "linalg/dense.h"
#include "linalg/grid.h"

enum side_kind { SIDE_ROWS, SIDE_COLUMNS };

/* This rank's rows, or its columns. An array over a side has `count` values to a column. */
struct side {
    int64_t count, most; /* here, and on the rank that has the most */
    int64_t *globals;    /* ascending */
    struct side_exchange *exchange;
};

/* Collective. `layout` says who owns each row of a vector, and is borrowed. */
bool side_create(struct pool *pool, const struct grid *grid, enum side_kind kind,
                 const struct layout *layout, int64_t block, struct side *side);

/* Collective. Broadcasts an array over the layout to the side, along grid rows or columns; and
 * reduces one over the side the same way, adding the sums to their owners' values. */
void side_broadcast(const struct side *side, int64_t columns, const double *owned, double *out);
void side_reduce(const struct side *side, int64_t columns, const double *in, double *owned);

/* Both sides of a square matrix. */
struct tiling {
    const struct grid *grid;
    int64_t block;
    struct side rows, columns;
    int64_t *first_rows; /* per local column, the first local row on or below the diagonal */
};

/* Collective. */
bool tiling_create(struct pool *pool, const struct grid *grid, const struct layout *layout,
                   struct tiling *tiling);

/* A rectangle of this rank's entries, column-major. */
struct tile {
    int64_t row, column; /* where it starts along the two sides */
    int64_t rows, columns, stride;
    double *values;
    const struct tiling *tiling; /* if only its part in the lower triangle counts; else NULL */
};

/* Called from all threads, on tiles that it may overwrite. False means a value that is not finite.
 */
typedef bool tile_visitor(const struct tile *tile, void *state);

/* Where column j of the tile enters the lower triangle, and whether it does so on the diagonal. */
static inline int64_t tile_top(const struct tile *tile, int64_t j) {
    int64_t first = tile->tiling ? tile->tiling->first_rows[tile->column + j] : 0;
    return min64(max64(first - tile->row, 0), tile->rows);
}

static inline bool tile_meets_diagonal(const struct tile *tile, int64_t j) {
    int64_t top = tile_top(tile, j);
    return top < tile->rows && tile->tiling->rows.globals[tile->row + top] ==
                                   tile->tiling->columns.globals[tile->column + j];
}

/* Zeroes the entries above the diagonal and halves those on it, so that the tiles add up to T with
 * A = T + T^T. The `values` stand for the tile's own. */
void tile_halve(const struct tile *tile, enum precision precision, void *values);

#endif
