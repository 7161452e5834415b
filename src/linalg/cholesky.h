/* The distributed Cholesky factorisation. Everything here is collective. */
#ifndef MERCER_LINALG_CHOLESKY_H
#define MERCER_LINALG_CHOLESKY_H

#include "linalg/matrix.h"

/* Overwrites a finite lower triangle with L, where A = L L^T. A matrix that is not positive
 * definite is a result, not an error: `*bad_row` is the first row with no positive pivot, or -1. */
bool cholesky_factor(const struct matrix *a, int64_t *bad_row);

/* Overwrites an array over the layout with A^-1 times it. */
bool cholesky_solve(const struct matrix *factor, const struct layout *layout, int64_t columns,
                    double *values);

/* The diagonal of a square matrix, over the layout. */
bool matrix_diagonal(const struct matrix *matrix, const struct layout *layout, double *diagonal);

/* Not collective. The buffers that the PBLAS take on a rank while factoring. */
double cholesky_workspace_bytes(const struct grid *grid, int64_t n, enum precision precision);

#endif
