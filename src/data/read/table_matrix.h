/* A table's features as a precomputed kernel matrix. */
#ifndef MERCER_DATA_READ_TABLE_MATRIX_H
#define MERCER_DATA_READ_TABLE_MATRIX_H

#include "io/matrix_file.h"

/* Collective. One rank's dense array is read in place. Otherwise every rank gets the whole matrix,
 * in the pool, as any may need any entry; or else it has only a size. NULL on failure, which the
 * caller must agree(). */
struct matrix_file *table_matrix_open(struct pool *pool, const mercer_table *table,
                                      bool with_entries);

/* Collective. Are its features sparse, with entries in at most a quarter of a square? */
bool table_is_thin(const mercer_table *table);

#endif
