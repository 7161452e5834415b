/* A block-cyclic matrix in double or single precision. Only linalg/ knows where its entries lie. */
#ifndef MERCER_LINALG_MATRIX_H
#define MERCER_LINALG_MATRIX_H

#include "core/memory/pool.h"
#include "linalg/dense.h"
#include "linalg/grid.h"

struct matrix;

enum storage {
    STORE_FULL,
    STORE_LOWER /* the upper triangle is never touched, not even to zero it, and takes no memory */
};

/* Collective. Zeros, or NULL on all ranks. Does not ask the memory budget: see matrix_bytes(). */
struct matrix *matrix_create(struct pool *pool, const struct grid *grid, int64_t rows,
                             int64_t columns, int64_t block, enum precision precision,
                             enum storage storage);

/* Releases it ahead of the rest of its pool; NULL is fine. */
void matrix_free(struct pool *pool, struct matrix *matrix);

/* Goes on with its leading part alone, up to the size that it was created with. */
void matrix_resize(struct matrix *matrix, int64_t rows, int64_t columns);

/* What a rank's part will take once it is written. */
double matrix_bytes(struct placement place, int64_t rows, int64_t columns, int64_t block,
                    enum precision precision, enum storage storage);

/* The two above, for a full matrix in double precision with the block size that suits n. */
static inline struct matrix *matrix_create_full(struct pool *pool, const struct grid *grid,
                                                int64_t n, int64_t rows, int64_t columns) {
    return matrix_create(pool, grid, rows, columns, grid_block(grid->place, n), DOUBLE, STORE_FULL);
}

static inline double matrix_full_bytes(struct placement place, int64_t n, int64_t rows,
                                       int64_t columns) {
    return matrix_bytes(place, rows, columns, grid_block(place, n), DOUBLE, STORE_FULL);
}

#endif
