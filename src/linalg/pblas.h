/* Arithmetic on block-cyclic matrices. Everything here is collective. */
#ifndef MERCER_LINALG_PBLAS_H
#define MERCER_LINALG_PBLAS_H

#include "linalg/matrix.h"

/* C = alpha op(A) op(B) + beta C. `ops` is "NN", "NT", "TN" or "TT". */
void matrix_multiply(const char *ops, double alpha, const struct matrix *a, const struct matrix *b,
                     double beta, const struct matrix *c);

/* The lower triangle of C = alpha A^T A + beta C for op 'T', or with A A^T for 'N'. */
void matrix_square(char op, double alpha, const struct matrix *a, double beta,
                   const struct matrix *c);

/* The lower triangle of C = A A^T in double precision, for many a wide A. The room is made once,
 * for the tallest of them, and is NULL where it would not help. */
double *matrix_square_room(struct pool *pool, const struct matrix *a);
void matrix_square_wide(const struct matrix *a, double *room, const struct matrix *c);

/* B = op(L)^-1 B for side 'L', or B op(L)^-1 for side 'R', with L lower triangular. */
void matrix_solve_triangular(char side, char op, const struct matrix *l, const struct matrix *b);

/* Overwrites the lower triangle of a small matrix with its Cholesky factor. Returns the first row
 * with no positive pivot, or -1. */
int64_t matrix_factor_block(const struct matrix *a);

/* Not collective. The width of the strips for the call of the PBLAS that this thread is in. */
int pblas_strip(bool single);

#endif
