/* Cholesky factors of a linear system, in either precision. Everything here is collective. */
#ifndef MERCER_SOLVE_LINEAR_DIRECT_H
#define MERCER_SOLVE_LINEAR_DIRECT_H

#include "solve/linear/linear.h"

/* The diagonal of S K S, and the figures that conditioning is judged by. */
struct diagonal {
    double *values;
    double trace, largest;
    double smallest_shift, largest_total; /* of D, and of S K S + D */
};
bool diagonal_create(struct pool *pool, const struct linear_system *system,
                     struct diagonal *diagonal);

/* Not collective. What this rank needs to factor a system of order n. */
double direct_bytes(const struct grid *grid, int64_t n, enum precision precision);

/* About the 2-norm of the error that rounding to single precision leaves in the matrix. */
double single_noise(const struct linear_system *system, const struct diagonal *diagonal);

/* Factors (S K S + D + extra I) / diagonal->largest_total in single precision, for use as a
 * preconditioner, with as little extra as works and at most `attempts` tries. */
bool direct_factor_single(struct pool *pool, const struct linear_system *system,
                          const struct diagonal *diagonal, int attempts, struct matrix *factor,
                          bool *factored);

#endif
