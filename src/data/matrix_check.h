/* Passes over a whole kernel matrix, whose tiles the ranks share out. Both are collective. */
#ifndef MERCER_DATA_MATRIX_CHECK_H
#define MERCER_DATA_MATRIX_CHECK_H

#include "io/matrix_file.h"

/* What a method asks of a matrix, besides that it is finite and symmetric. */
enum matrix_demand {
    MATRIX_KERNEL,
    MATRIX_KERNEL_ONCE_CENTERED,
    MATRIX_AFFINITY, /* a graph's weights, whose diagonal may be zero */
    MATRIX_ANY
};

/* Fails unless the matrix is finite and symmetric, and warns if it is plainly no kernel. */
bool matrix_check(context *ctx, const struct matrix_file *matrix, const char *name);

/* Of the values in its lower triangle, whatever the file's format and the number of ranks. */
bool matrix_checksum(context *ctx, const struct matrix_file *matrix, const char *name,
                     uint64_t *checksum);

#endif
