#include "linalg/dense.h"

#include "core/collective.h"
#include "core/memory/pool.h"
#include "linalg/threads.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

/* Fortran takes a hidden length per string. */
void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *, size_t, size_t);
void sgemm_(const char *, const char *, const int *, const int *, const int *, const float *,
            const float *, const int *, const float *, const int *, const float *, float *,
            const int *, size_t, size_t);
void dgemv_(const char *, const int *, const int *, const double *, const double *, const int *,
            const double *, const int *, const double *, double *, const int *, size_t);
void dsyrk_(const char *, const char *, const int *, const int *, const double *, const double *,
            const int *, const double *, double *, const int *, size_t, size_t);
void ssyrk_(const char *, const char *, const int *, const int *, const float *, const float *,
            const int *, const float *, float *, const int *, size_t, size_t);
void dtrsm_(const char *, const char *, const char *, const char *, const int *, const int *,
            const double *, const double *, const int *, double *, const int *, size_t, size_t,
            size_t, size_t);
void strsm_(const char *, const char *, const char *, const char *, const int *, const int *,
            const float *, const float *, const int *, float *, const int *, size_t, size_t, size_t,
            size_t);
void dtrsv_(const char *, const char *, const char *, const int *, const double *, const int *,
            double *, const int *, size_t, size_t, size_t);
void dpotrf_(const char *, const int *, double *, const int *, int *, size_t);
void spotrf_(const char *, const int *, float *, const int *, int *, size_t);
void dtrmm_(const char *, const char *, const char *, const char *, const int *, const int *,
            const double *, const double *, const int *, double *, const int *, size_t, size_t,
            size_t, size_t);
void dtrtri_(const char *, const char *, const int *, double *, const int *, int *, size_t, size_t);
void dsyevd_(const char *, const char *, const int *, double *, const int *, double *, double *,
             const int *, int *, const int *, int *, size_t, size_t);

#define SIZE(value) (&(int){narrow(value)})
#define STRIDE(value) SIZE(max64(value, 1))

void dense_multiply(const char *ops, int64_t m, int64_t n, int64_t k, double alpha, const double *a,
                    int64_t a_stride, const double *b, int64_t b_stride, double beta, double *c,
                    int64_t c_stride) {
    int threads = blas_threads_for(2 * (double)m * (double)n * (double)k);
    if (m > 0 && n == 1 && k > 0) { /* GEMM would copy all of A first. */
        int64_t a_rows = ops[0] == 'N' ? m : k;
        int64_t a_columns = ops[0] == 'N' ? k : m;
        int64_t b_step = ops[1] == 'N' ? 1 : b_stride;
        dgemv_(ops, SIZE(a_rows), SIZE(a_columns), &alpha, a, STRIDE(a_stride), b, STRIDE(b_step),
               &beta, c, SIZE(1), 1);
    } else if (m > 0 && n > 0) {
        dgemm_(ops, ops + 1, SIZE(m), SIZE(n), SIZE(k), &alpha, a, STRIDE(a_stride), b,
               STRIDE(b_stride), &beta, c, STRIDE(c_stride), 1, 1);
    }
    blas_set_threads(threads);
}

void dense_multiply_as(enum precision precision, const char *ops, int64_t m, int64_t n, int64_t k,
                       double alpha, const void *a, int64_t a_stride, const void *b,
                       int64_t b_stride, double beta, void *c, int64_t c_stride) {
    int threads = blas_threads_for(2 * (double)m * (double)n * (double)k);
    if (precision == DOUBLE)
        dense_multiply(ops, m, n, k, alpha, a, a_stride, b, b_stride, beta, c, c_stride);
    else if (m > 0 && n > 0)
        sgemm_(ops, ops + 1, SIZE(m), SIZE(n), SIZE(k), &(float){(float)alpha}, a, STRIDE(a_stride),
               b, STRIDE(b_stride), &(float){(float)beta}, c, STRIDE(c_stride), 1, 1);
    blas_set_threads(threads);
}

void dense_square_as(enum precision precision, char op, int64_t n, int64_t k, double alpha,
                     const void *a, int64_t a_stride, double beta, void *c, int64_t c_stride) {
    int threads = blas_threads_for((double)n * (double)n * (double)k);
    if (n > 0 && precision == DOUBLE)
        dsyrk_("L", &op, SIZE(n), SIZE(k), &alpha, a, STRIDE(a_stride), &beta, c, STRIDE(c_stride),
               1, 1);
    else if (n > 0)
        ssyrk_("L", &op, SIZE(n), SIZE(k), &(float){(float)alpha}, a, STRIDE(a_stride),
               &(float){(float)beta}, c, STRIDE(c_stride), 1, 1);
    blas_set_threads(threads);
}

void dense_solve_triangular(char side, char op, int64_t m, int64_t n, const double *l,
                            int64_t l_stride, double *b, int64_t b_stride) {
    int threads = blas_threads_for((double)m * (double)n * (double)(side == 'L' ? m : n));
    if (m > 0 && n == 1 && side == 'L')
        dtrsv_("L", &op, "N", SIZE(m), l, STRIDE(l_stride), b, SIZE(1), 1, 1, 1);
    else if (m > 0 && n > 0)
        dtrsm_(&side, "L", &op, "N", SIZE(m), SIZE(n), &(double){1}, l, STRIDE(l_stride), b,
               STRIDE(b_stride), 1, 1, 1, 1);
    blas_set_threads(threads);
}

void dense_solve_triangular_as(enum precision precision, char side, char op, int64_t m, int64_t n,
                               const void *l, int64_t l_stride, void *b, int64_t b_stride) {
    int threads = blas_threads_for((double)m * (double)n * (double)(side == 'L' ? m : n));
    if (precision == DOUBLE)
        dense_solve_triangular(side, op, m, n, l, l_stride, b, b_stride);
    else if (m > 0 && n > 0)
        strsm_(&side, "L", &op, "N", SIZE(m), SIZE(n), &(float){1}, l, STRIDE(l_stride), b,
               STRIDE(b_stride), 1, 1, 1, 1);
    blas_set_threads(threads);
}

bool dense_cholesky(int64_t n, double *a, int64_t stride) {
    int info = 0;
    int threads = blas_threads_for(pow((double)n, 3) / 3);
    dpotrf_("L", SIZE(n), a, STRIDE(stride), &info, 1);
    blas_set_threads(threads);
    return info == 0 && (n == 0 || isfinite(a[(n - 1) * (stride + 1)]));
}

bool dense_cholesky_as(enum precision precision, int64_t n, void *a, int64_t stride) {
    if (precision == DOUBLE)
        return dense_cholesky(n, a, stride);
    int info = 0;
    spotrf_("L", SIZE(n), a, STRIDE(stride), &info, 1);
    return info == 0 && (n == 0 || isfinite(((float *)a)[(n - 1) * (stride + 1)]));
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
    dtrmm_("R", "L", "N", "N", SIZE(n - half), SIZE(half), &(double){1}, l, STRIDE(stride), below,
           STRIDE(stride), 1, 1, 1, 1);
    dtrmm_("L", "L", "N", "N", SIZE(n - half), SIZE(half), &(double){-1}, last, STRIDE(stride),
           below, STRIDE(stride), 1, 1, 1, 1);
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

const char *blas_description(void) {
    const char *(*describe)(void) = NULL;
    *(void **)&describe = dlsym(RTLD_DEFAULT, "openblas_get_config");
    if (describe)
        return describe();
    Dl_info library;
    void *symbol = dlsym(RTLD_DEFAULT, "dgemm_");
    if (!symbol || !dladdr(symbol, &library))
        return "unknown";
    return library.dli_fname;
}
