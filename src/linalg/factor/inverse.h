/* Inverses from a Cholesky factor A = L L^T in double precision, in place. The upper triangle is
 * never touched, so STORE_LOWER will do. Everything here is collective. */
#ifndef MERCER_LINALG_FACTOR_INVERSE_H
#define MERCER_LINALG_FACTOR_INVERSE_H

#include "linalg/matrix.h"

/* Overwrites L with L^-1. The squared norms of its columns are the diagonal of A^-1. */
bool inverse_of_factor(const struct matrix *factor);

/* Overwrites L^-1 with the lower triangle of A^-1 = L^-T L^-1. */
bool inverse_from_inverted_factor(const struct matrix *inverted);

#endif
