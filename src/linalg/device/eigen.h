/* Private to linalg/: matrix_eigen() on the GPU. */
#ifndef MERCER_LINALG_DEVICE_EIGEN_H
#define MERCER_LINALG_DEVICE_EIGEN_H

#include "linalg/matrix.h"

/* False, with the matrix as it was and on the host, where that is for the CPU to do. True even
 * after a failure. */
bool eigen_on_device(struct pool *pool, const struct matrix *a, int64_t count, double *values,
                     struct matrix **vectors);

/* The power of two that A is divided by, which keeps squares from overflowing without any rounding.
 * Fails if the eigenvalues themselves might overflow. */
bool eigen_exponent(const struct matrix *a, double largest_entry, int *exponent);

#endif
