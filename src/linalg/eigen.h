/* Eigenvalues and eigenvectors of a distributed symmetric matrix. */
#ifndef MERCER_LINALG_EIGEN_H
#define MERCER_LINALG_EIGEN_H

#include "linalg/matrix.h"

/* Collective. `a` is a whole matrix (no view) in double precision, given by its lower triangle, and
 * is destroyed. All n `values` arrive on every rank, descending. `vectors` is created in the pool,
 * n x count with a's block size, for the leading `count` of them; for a count of 0 it may be NULL.
 * The vectors' signs are arbitrary. Does not ask the memory budget. */
bool matrix_eigen(struct pool *pool, const struct matrix *a, int64_t count, double *values,
                  struct matrix **vectors);

/* The requested block size, or else one that suits the reduction, whose panels work a column at a
 * time and so should be narrower than Cholesky's. */
int64_t matrix_eigen_block(struct placement place, int64_t n);

/* What matrix_eigen() takes on this rank beyond `a` itself, with or without vectors. */
double matrix_eigen_bytes(struct placement place, int64_t n, int64_t block, bool vectors);

/* Can ScaLAPACK's 32-bit indices hold the problem on this grid? The same on every rank. */
bool matrix_eigen_indexable(struct placement place, int64_t n, int64_t block, bool vectors);

/* The same, but fails with a number of ranks that would do. Ask before assembling the matrix. */
bool matrix_eigen_require_indexable(const struct grid *grid, int64_t n, int64_t block,
                                    bool vectors);

#endif
