/* For tests of linalg/, which look inside its matrices. */
#ifndef MERCER_TESTS_SUPPORT_MATRICES_H
#define MERCER_TESTS_SUPPORT_MATRICES_H

#include "linalg/local.h"
#include "linalg/matrix.h"

static inline bool create_matrix(struct pool *pool, const struct grid *grid, int64_t rows,
                                 int64_t columns, int64_t block, enum precision precision,
                                 enum storage storage, struct matrix *matrix) {
    const struct matrix *created =
        matrix_create(pool, grid, rows, columns, block, precision, storage);
    *matrix = created ? *created : (struct matrix){0};
    return created != NULL;
}

#endif
