/* Passes over a whole kernel matrix, whose tiles the ranks share out. */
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

/* Collective. Fails unless the matrix is finite and symmetric, and if its diagonal and its 2 x 2
 * minors show that it does not meet the demand. Only eigenvalues would show the rest. `*twins`
 * gets, for each row and on every rank, the first row that is the same point. */
bool matrix_check(struct pool *results, const struct matrix_file *matrix, const char *name,
                  enum matrix_demand demand, const double **twins);

/* Not collective. The error for a matrix of which a part cannot be read. */
bool matrix_refuse_unreadable(context *ctx, const char *name);

/* Collective. Of the values in its lower triangle, whatever the file's format and the number of
 * ranks. */
bool matrix_checksum(context *ctx, const struct matrix_file *matrix, const char *name,
                     uint64_t *checksum);

#endif
