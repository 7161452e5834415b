#include "linalg/dense.h"

#include "core/collective.h"
#include "core/memory/pool.h"
#include "linalg/blas/threads.h"

#include <math.h>
#include <string.h>

/* Fortran takes a hidden length per string. */
void dpotrf_(const char *, const int *, double *, const int *, int *, size_t);
void spotrf_(const char *, const int *, float *, const int *, int *, size_t);
void dlauum_(const char *, const int *, double *, const int *, int *, size_t);
void dtrtri_(const char *, const char *, const int *, double *, const int *, int *, size_t, size_t);
void dsyevd_(const char *, const char *, const int *, double *, const int *, double *, double *,
             const int *, int *, const int *, int *, size_t, size_t);

#define SIZE(value) (&(int){narrow(value)})
#define STRIDE(value) SIZE(max64(value, 1))

/* OpenBLAS passes over a pivot that is no number. */
int64_t dense_factor_as(enum precision precision, int64_t n, void *a, int64_t stride) {
    int info = 0;
    int threads = blas_threads_for(pow((double)n, 3) / 3);
    if (precision == DOUBLE)
        dpotrf_("L", SIZE(n), a, STRIDE(stride), &info, 1);
    else
        spotrf_("L", SIZE(n), a, STRIDE(stride), &info, 1);
    blas_set_threads(threads);
    int64_t passed = info > 0 ? info - 1 : n;
    for (int64_t i = 0; i < passed; i++)
        if (!isfinite(precision_get(precision, a, i * (stride + 1))))
            return i;
    return info - 1;
}

void dense_square_triangle(int64_t n, double *l, int64_t stride) {
    int info = 0;
    dlauum_("L", SIZE(n), l, STRIDE(stride), &info, 1);
}

/* By halves, as dtrtri spends much of its time on single columns where the matrix is small. The
 * inverse of [A 0; B C] has -C^-1 B A^-1 below its diagonal. */
void dense_invert_factor(int64_t n, double *l, int64_t stride) {
    enum { SMALLEST_HALF = 16 };
    if (n < 2 * SMALLEST_HALF) {
        int info = 0; /* stays 0, as a factor has no zero on its diagonal */
        dtrtri_("L", "N", SIZE(n), l, STRIDE(stride), &info, 1, 1);
        return;
    }
    int64_t half = n / 2 / SMALLEST_HALF * SMALLEST_HALF;
    double *below = l + half;
    double *last = below + half * stride;
    dense_invert_factor(half, l, stride);
    dense_invert_factor(n - half, last, stride);
    dense_multiply_triangular('R', 'N', n - half, half, 1, l, stride, below, stride);
    dense_multiply_triangular('L', 'N', n - half, half, -1, last, stride, below, stride);
}

void dense_narrow(enum precision precision, int64_t count, const double *values, void *out) {
    if (precision == DOUBLE)
        memcpy(out, values, (size_t)count * sizeof *values);
    else
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = (float)values[i];
}

void dense_cholesky_solve(int64_t n, int64_t columns, const double *l, int64_t l_stride, double *b,
                          int64_t b_stride) {
    dense_solve_triangular('L', 'N', n, columns, l, l_stride, b, b_stride);
    dense_solve_triangular('L', 'T', n, columns, l, l_stride, b, b_stride);
}

bool dense_eigen(context *ctx, int64_t n, double *a, double *values) {
    struct pool pool = {.ctx = ctx};
    int64_t work_size = 1 + 64 * n + 2 * n * n;
    int64_t index_size = 3 + 5 * n;
    double *work = NEW(&pool, work_size, double);
    int *indices = NEW(&pool, index_size, int);
    int info = 0;
    bool ok = work && indices;
    int threads = blas_threads_for(pow((double)n, 3));
    if (ok)
        dsyevd_("V", "L", SIZE(n), a, STRIDE(n), values, work, SIZE(work_size), indices,
                SIZE(index_size), &info, 1, 1);
    blas_set_threads(threads);
    pool_release(&pool);
    return ok &&
           (info == 0 || fail_for(ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_LAPACK_FAILED)));
}

bool shared_eigen(context *ctx, int64_t n, double *a, double *values) {
    if (ctx->rank == 0)
        dense_eigen(ctx, n, a, values);
    broadcast(ctx, a, n * n * (int64_t)sizeof *a, 0);
    broadcast(ctx, values, n * (int64_t)sizeof *values, 0);
    return agree(ctx);
}

int64_t index_of_largest(int64_t count, const double *values, int64_t stride) {
    int64_t best = 0;
    for (int64_t k = 1; k < count; k++)
        if (values[k * stride] > values[best * stride])
            best = k;
    return best;
}

void inner_products(context *ctx, int64_t rows, int64_t a_columns, const double *a,
                    int64_t b_columns, const double *b, double *c) {
    memset(c, 0, (size_t)(a_columns * b_columns) * sizeof *c);
    if (rows > 0)
        dense_multiply("TN", a_columns, b_columns, rows, 1, a, rows, b, rows, 0, c, a_columns);
    sum_across(ctx, c, a_columns * b_columns);
}

double accurate_total(context *ctx, int64_t rows, const double *a, const double *b) {
    long double sum = 0;
    for (int64_t i = 0; i < rows; i++)
        sum += b ? a[i] * b[i] : a[i];
    return total_across(ctx, (double)sum);
}

/* Each column is divided by its largest entry first, so that no square overflows. */
void column_norms(context *ctx, int64_t rows, int64_t columns, const double *a, double *norms) {
    enum { BATCH = 64 };
    for (int64_t first = 0; first < columns; first += BATCH) {
        int64_t count = min64(BATCH, columns - first);
        double largest[BATCH] = {0};
        double squares[BATCH] = {0};
        for (int64_t j = 0; j < count; j++)
            for (int64_t i = 0; i < rows; i++) {
                double size = fabs(a[i + (first + j) * rows]);
                largest[j] = size > largest[j] ? size : largest[j];
            }
        max_across(ctx, largest, count);
        for (int64_t j = 0; j < count; j++) {
            double unit = largest[j] > 0 ? largest[j] : 1;
            for (int64_t i = 0; i < rows; i++) {
                double scaled = a[i + (first + j) * rows] / unit;
                squares[j] += scaled * scaled;
            }
        }
        sum_across(ctx, squares, count);
        for (int64_t j = 0; j < count; j++)
            norms[first + j] = largest[j] * sqrt(squares[j]);
    }
}
