/* Moves a matrix between the block-cyclic grid and an array over a row layout. Everything here is
 * collective. */
#ifndef MERCER_LINALG_REDISTRIBUTE_H
#define MERCER_LINALG_REDISTRIBUTE_H

#include "core/layout.h"
#include "linalg/matrix.h"

/* The array has the matrix's shape. */
bool matrix_from_rows(const struct matrix *matrix, const struct layout *layout,
                      const double *values);
bool matrix_to_rows(const struct matrix *matrix, const struct layout *layout, double *values);

/* In double precision: some of its columns, or the layout's number of its rows. `first` is a
 * multiple of the block. */
bool matrix_set_columns(const struct matrix *matrix, int64_t first, int64_t count,
                        const struct layout *layout, const double *values);
bool matrix_get_rows(const struct matrix *matrix, int64_t first, const struct layout *layout,
                     double *values);

#endif
