/* B = B L^-T for a tall, narrow B. pdtrsm leaves that to the few grid columns that hold B, one
 * after the other; here each grid row shares out its rows among all its ranks. */
#ifndef MERCER_LINALG_FACTOR_TALL_SOLVE_H
#define MERCER_LINALG_FACTOR_TALL_SOLVE_H

#include "linalg/matrix.h"

/* Collective. False, with B untouched and no error, where the shape or the memory does not suit. */
bool tall_solve(const struct matrix *l, const struct matrix *b);

/* Not collective. What it takes on a rank for a B of this shape. */
double tall_solve_bytes(struct placement place, int64_t rows, int64_t width, int64_t block,
                        enum precision precision);

#endif
