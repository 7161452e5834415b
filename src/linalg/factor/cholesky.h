/* The distributed Cholesky factorisation. Everything here is collective. */
#ifndef MERCER_LINALG_FACTOR_CHOLESKY_H
#define MERCER_LINALG_FACTOR_CHOLESKY_H

#include "core/layout.h"
#include "core/memory/estimate.h"
#include "linalg/matrix.h"

/* Overwrites a finite lower triangle with L, where A = L L^T. A matrix that is not positive
 * definite is a result, not an error: `*bad_row` is the first row with no positive pivot, or -1. */
bool cholesky_factor(const struct matrix *a, int64_t *bad_row);

/* Overwrites an array over the layout with L^-1 times it for `ops` "N", L^-T for "T", and A^-1 for
 * "NT". */
bool cholesky_solve(const struct matrix *factor, const char *ops, const struct layout *layout,
                    int64_t columns, double *values);

/* The same with one op, by `inner` and then by `outer`, in one trip from the layout. */
bool cholesky_solve_twice(const struct matrix *inner, const struct matrix *outer, char op,
                          const struct layout *layout, int64_t columns, double *values);

/* Not collective. The buffers that a rank takes while factoring; while factoring or solving for
 * many columns; and the whole of assembling and factoring a matrix of order n. */
double cholesky_panel_bytes(struct placement place, int64_t n, enum precision precision);
double cholesky_workspace_bytes(struct placement place, int64_t n, enum precision precision);
struct estimate cholesky_estimate(struct placement place, int64_t n, enum precision precision);

#endif
