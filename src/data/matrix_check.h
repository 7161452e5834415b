/* Passes over a whole kernel matrix, whose tiles the ranks share out. Both are collective. */
#ifndef MERCER_DATA_MATRIX_CHECK_H
#define MERCER_DATA_MATRIX_CHECK_H

#include "io/matrix_file.h"

/* Fails unless the matrix is finite and symmetric, and warns if it is plainly no kernel. */
bool matrix_check(context *ctx, const struct matrix_file *matrix, const char *name);

/* Of the values in its lower triangle, whatever the file's format and the number of ranks. */
bool matrix_checksum(context *ctx, const struct matrix_file *matrix, const char *name,
                     uint64_t *checksum);

#endif
