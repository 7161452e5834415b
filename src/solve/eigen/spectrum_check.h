/* Measures a spectrum's errors against the operator, recomputed. Everything here is collective. */
#ifndef MERCER_SOLVE_EIGEN_SPECTRUM_CHECK_H
#define MERCER_SOLVE_EIGEN_SPECTRUM_CHECK_H

#include "solve/eigen/solver.h"

/* Sets `residual` and `orthogonality`. With `probe`, a few random sums of all the pairs are
 * measured in place of each: their errors estimate the Frobenius norm of all errors. */
bool spectrum_check_pairs(struct linear_operator *op, bool probe, struct spectrum *spectrum);

/* For all n values without vectors: sets `residual` by how far their sum and their root sum of
 * squares are from the trace and the Frobenius norm. */
bool spectrum_check_values(struct linear_operator *op, struct spectrum *spectrum);

/* Not collective. What checking so many pairs takes on a rank, the product's vectors included. */
double spectrum_check_bytes(struct placement place, int64_t n, int64_t count);

#endif
