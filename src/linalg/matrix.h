/* A block-cyclic matrix in double or single precision. Only linalg/ knows where its entries lie. */
#ifndef MERCER_LINALG_MATRIX_H
#define MERCER_LINALG_MATRIX_H

#include "core/memory/pool.h"
#include "device/memory.h"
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

/* On one rank with a GPU, a matrix moves to where it is worked on, and may be left there. The first
 * of these brings it back. The second drops its entries, and leaves it on the host to be filled. */
void matrix_to_host(const struct matrix *matrix);
void matrix_will_fill(const struct matrix *matrix);

/* The same on the GPU. Each is false, with the matrix on the host, where it cannot lie there. The
 * second leaves zeros. */
bool matrix_to_device(const struct matrix *matrix, struct device_array *entries);
bool matrix_will_fill_on_device(const struct matrix *matrix, struct device_array *entries);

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
