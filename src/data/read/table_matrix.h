/* A table's features as a precomputed kernel matrix. */
#ifndef MERCER_DATA_READ_TABLE_MATRIX_H
#define MERCER_DATA_READ_TABLE_MATRIX_H

#include "io/matrix_file.h"

/* Collective. One rank's dense array is read in place. Otherwise every rank gets the whole matrix,
 * in the pool, as any may need any entry. NULL on failure, which the caller must agree(). */
struct matrix_file *table_matrix_open(struct pool *pool, const mercer_table *table);

#endif
