/* BLAS and LAPACK on the GPU, by cuBLAS and cuSOLVER. The arrays of one call have one precision,
 * and their shapes give its sizes. Nothing here is collective. */
#ifndef MERCER_DEVICE_DENSE_H
#define MERCER_DEVICE_DENSE_H

#include "device/memory.h"

/* C = alpha op(A) op(B) + beta C. `ops` is "NN", "NT", "TN" or "TT". */
void device_multiply(context *ctx, const char *ops, double alpha, struct device_array a,
                     struct device_array b, double beta, struct device_array c);

/* The lower triangle of C = alpha A^T A + beta C for op 'T', or with A A^T for 'N'. */
void device_square(context *ctx, char op, double alpha, struct device_array a, double beta,
                   struct device_array c);

/* B = op(L)^-1 B for side 'L', or B op(L)^-1 for side 'R', with L lower triangular. */
void device_solve_triangular(context *ctx, char side, char op, struct device_array l,
                             struct device_array b);

/* Overwrites the lower triangle with its Cholesky factor, and the upper one with zeros. Returns the
 * first row with no positive pivot, or -1. */
int64_t device_cholesky(context *ctx, struct device_array a);

/* In double precision: overwrites the lower triangle L with L^-1; and with that of L^T L. */
void device_invert_triangle(context *ctx, struct device_array l);
void device_square_triangle(context *ctx, struct device_array l);

/* Overwrites a symmetric matrix of doubles, given by its lower triangle, with its eigenvectors, if
 * they are wanted. The host's `values` ascend, and `*info` is LAPACK's. False, with the matrix
 * untouched and no error, if it is too large for the GPU. */
bool device_eigen(context *ctx, struct device_array a, bool vectors, double *values, int *info);

#endif
