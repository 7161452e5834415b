/* A matrix's entries, for those who do not know where they lie. Vectors are arrays over a layout.
 * Matrices are in double precision unless marked. */
#ifndef MERCER_LINALG_ENTRIES_H
#define MERCER_LINALG_ENTRIES_H

#include "linalg/matrix.h"
#include "linalg/tiling.h"

/* The next two are for threads, so the matrix must be on the host: see matrix_to_host(). */

/* In either precision: stores `factor` times a tile, as far as it counts. */
void matrix_put_tile(const struct matrix *matrix, const struct tile *tile, double factor);

/* Fills a tile as far as it counts, and with zeros elsewhere. */
void matrix_get_tile(const struct matrix *matrix, const struct tile *tile);

/* The global numbers of this rank's columns, and how many they are. */
int64_t matrix_own_columns(const struct matrix *matrix, int64_t *columns);

/* Replaces each entry by a function of it and its place. */
typedef double entry_map(const void *state, int64_t row, int64_t column, double value);
void matrix_map(const struct matrix *matrix, enum storage storage, entry_map *map,
                const void *state);

/* The lower triangle of `to` = `from` + shift I. They may be one matrix. */
void matrix_shift(const struct matrix *from, double shift, const struct matrix *to);

/* `to` = `from` diag(factors), with all the factors on every rank. */
void matrix_scale_columns(const struct matrix *from, const double *factors,
                          const struct matrix *to);

/* The rest is collective. */

/* Each column's sum of squares, on every rank. */
void matrix_column_squares(const struct matrix *matrix, enum storage storage, double *squares);

/* Of a square matrix in either precision. */
bool matrix_diagonal(const struct matrix *matrix, const struct layout *layout, double *diagonal);

/* For a square matrix with this tiling: out = A in for op 'N', A^T in for 'T', and for 'S' the
 * product with the squares of A's entries. */
bool matrix_times(const struct matrix *a, const struct tiling *tiling, const struct layout *layout,
                  char op, int64_t columns, const double *in, double *out);

/* For the same: A -= u v^T. */
bool matrix_subtract_outer(const struct matrix *a, const struct tiling *tiling, const double *u,
                           const double *v);

#endif
