/* Private to linalg/: the Cholesky factorisation across several ranks. */
#ifndef MERCER_LINALG_FACTOR_LOOKAHEAD_H
#define MERCER_LINALG_FACTOR_LOOKAHEAD_H

#include "linalg/matrix.h"

struct lookahead;

/* Collective. The first `done` columns, which are whole blocks, hold the factor already, and the
 * rest is still the matrix. NULL on failure. */
struct lookahead *lookahead_create(struct pool *pool, const struct matrix *a, int64_t done);

/* Collective. Goes on until the columns before `end` hold the factor. Returns the first row with no
 * positive pivot, or -1. */
int64_t lookahead_factor(struct lookahead *l, int64_t end);

/* What a rank needs beside a matrix of order n. */
double lookahead_bytes(struct placement place, int64_t n, enum precision precision);

#endif
