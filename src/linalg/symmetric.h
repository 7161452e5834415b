/* Symmetric matrices in double precision, given by their lower triangles. All is collective. */
#ifndef MERCER_LINALG_SYMMETRIC_H
#define MERCER_LINALG_SYMMETRIC_H

#include "linalg/matrix.h"

/* Writes both triangles of `full`, which has the same order and block size. */
void symmetric_expand(const struct matrix *lower, const struct matrix *full);

/* The same in place, in a matrix that stores both. */
void symmetric_mirror(const struct matrix *a);

/* The lower triangle of C = (A B^T + B A^T) / 2 + beta C. */
void symmetric_update(const struct matrix *a, const struct matrix *b, double beta,
                      const struct matrix *c);

/* The lower triangle of the count x count matrix on the listed rows, which differ by rank and may
 * come in any order. */
bool symmetric_gather(const struct matrix *lower, int64_t count, const int64_t *rows, double *out);

#endif
