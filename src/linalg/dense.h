/* The BLAS and LAPACK on one rank's column-major arrays, with 64-bit sizes. Empty arrays are fine.
 * Inside an OpenMP region a call runs on its own thread only. */
#ifndef MERCER_LINALG_DENSE_H
#define MERCER_LINALG_DENSE_H

#include "core/context.h"
#include "core/precision.h"

static inline double dense_dot(int64_t count, const double *a, const double *b) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The largest absolute value. NaNs are passed over. */
static inline double dense_largest(int64_t count, const double *values) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabs(values[i]) > largest)
            largest = fabs(values[i]);
    return largest;
}

/* C = alpha op(A) op(B) + beta C, with C m x n. `ops` is "NN", "NT", "TN" or "TT". */
void dense_multiply(const char *ops, int64_t m, int64_t n, int64_t k, double alpha, const double *a,
                    int64_t a_stride, const double *b, int64_t b_stride, double beta, double *c,
                    int64_t c_stride);
void dense_multiply_as(enum precision precision, const char *ops, int64_t m, int64_t n, int64_t k,
                       double alpha, const void *a, int64_t a_stride, const void *b,
                       int64_t b_stride, double beta, void *c, int64_t c_stride);

/* The lower triangle of the n x n C = alpha A^T A + beta C for op 'T', or with A A^T for 'N'. */
void dense_square_as(enum precision precision, char op, int64_t n, int64_t k, double alpha,
                     const void *a, int64_t a_stride, double beta, void *c, int64_t c_stride);

/* B = op(L)^-1 B for side 'L', or B op(L)^-1 for side 'R', with B m x n and L lower triangular. */
void dense_solve_triangular(char side, char op, int64_t m, int64_t n, const double *l,
                            int64_t l_stride, double *b, int64_t b_stride);
void dense_solve_triangular_as(enum precision precision, char side, char op, int64_t m, int64_t n,
                               const void *l, int64_t l_stride, void *b, int64_t b_stride);

/* B = alpha op(L) B for side 'L', or alpha B op(L) for side 'R'. */
void dense_multiply_triangular(char side, char op, int64_t m, int64_t n, double alpha,
                               const double *l, int64_t l_stride, double *b, int64_t b_stride);

/* Overwrites L with the lower triangle of L^T L. */
void dense_square_triangle(int64_t n, double *l, int64_t stride);

/* Overwrites the lower triangle with its Cholesky factor. Returns the first row with no positive
 * pivot, or -1. */
int64_t dense_factor_as(enum precision precision, int64_t n, void *a, int64_t stride);

/* The same; false if the matrix is not positive definite. */
static inline bool dense_cholesky(int64_t n, double *a, int64_t stride) {
    return dense_factor_as(DOUBLE, n, a, stride) < 0;
}

/* Overwrites a Cholesky factor with its inverse. */
void dense_invert_factor(int64_t n, double *l, int64_t stride);

/* Copies doubles into an array of that precision. */
void dense_narrow(enum precision precision, int64_t count, const double *values, void *out);

/* B = (L L^T)^-1 B. */
void dense_cholesky_solve(int64_t n, int64_t columns, const double *l, int64_t l_stride, double *b,
                          int64_t b_stride);

/* Overwrites a symmetric n x n matrix, given by its lower triangle, with its eigenvectors. The
 * values ascend. May fail on this rank alone. */
bool dense_eigen(context *ctx, int64_t n, double *a, double *values);

/* Collective. The same by rank 0 for all, as ranks on different processors round differently. */
bool shared_eigen(context *ctx, int64_t n, double *a, double *values);

/* Among `count` values that lie `stride` apart; ties go to the first. */
int64_t index_of_largest(int64_t count, const double *values, int64_t stride);

/* Collective. C = A^T B summed over ranks, for A and B of `rows` local rows. */
void inner_products(context *ctx, int64_t rows, int64_t a_columns, const double *a,
                    int64_t b_columns, const double *b, double *c);

/* Collective. The sum across ranks of a, or of a times b, in extended precision on each. */
double accurate_total(context *ctx, int64_t rows, const double *a, const double *b);

/* Collective. The Euclidean norm of each column across ranks, safe from overflow. */
void column_norms(context *ctx, int64_t rows, int64_t columns, const double *a, double *norms);

#endif
