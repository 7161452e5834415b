/* cuBLAS and cuSOLVER, by the host's BLAS and LAPACK. What their manuals leave open is made as
 * awkward as it may be: the other triangle is overwritten, and so is the workspace. */
#include "device/mock/mock.h"

#include <stdlib.h>
#include <string.h>

typedef void gemm_fn(const char *, const char *, const int *, const int *, const int *,
                     const void *, const void *, const int *, const void *, const int *,
                     const void *, void *, const int *, size_t, size_t);
typedef void syrk_fn(const char *, const char *, const int *, const int *, const void *,
                     const void *, const int *, const void *, void *, const int *, size_t, size_t);
typedef void trsm_fn(const char *, const char *, const char *, const char *, const int *,
                     const int *, const void *, const void *, const int *, void *, const int *,
                     size_t, size_t, size_t, size_t);
typedef void potrf_fn(const char *, const int *, void *, const int *, int *, size_t);
gemm_fn sgemm_, dgemm_;
syrk_fn ssyrk_, dsyrk_;
trsm_fn strsm_, dtrsm_;
potrf_fn spotrf_, dpotrf_;
void dsyevd_(const char *, const char *, const int *, double *, const int *, double *, double *,
             const int *, int *, const int *, int *, size_t, size_t);

#define INT(value) (&(int){(int)(value)})

static char blas_handle, solver_handle;
static int solvers;

static const char *letter(int op) {
    REQUIRE(op == OP_N || op == OP_T);
    return op == OP_N ? "N" : "T";
}

/* Of which op() has this shape. */
static void open_matrix(const void *a, size_t size, int op, int64_t rows, int64_t columns,
                        int64_t stride) {
    int64_t height = op == OP_N ? rows : columns;
    int64_t width = op == OP_N ? columns : rows;
    REQUIRE(height > 0 && width > 0 && stride >= height);
    mock_open(a, (size_t)((width - 1) * stride + height) * size);
}

static int finish(const char *name) {
    mock_close();
    mock_log(name);
    return 0;
}

int cublasCreate_v2(void **handle) {
    *handle = &blas_handle;
    return mock_enter(__func__);
}

int cublasDestroy_v2(void *handle) {
    REQUIRE(handle == &blas_handle);
    return mock_enter(__func__);
}

int cusolverDnCreate(void **handle) {
    ENTER();
    *handle = &solver_handle;
    solvers++;
    return 0;
}

int cusolverDnDestroy(void *handle) {
    solvers--;
    REQUIRE(handle == &solver_handle && (solvers > 0 || !mock_holds_memory()));
    return mock_enter(__func__);
}

#define DEFINE_BLAS(LETTER, prefix, type)                                                          \
    int cublas##LETTER##gemm_v2_64(void *handle, int op_a, int op_b, int64_t m, int64_t n,         \
                                   int64_t k, const void *alpha, const void *a, int64_t a_stride,  \
                                   const void *b, int64_t b_stride, const void *beta, void *c,     \
                                   int64_t c_stride) {                                             \
        ENTER();                                                                                   \
        REQUIRE(handle == &blas_handle && c != a && c != b);                                       \
        open_matrix(a, sizeof(type), op_a, m, k, a_stride);                                        \
        open_matrix(b, sizeof(type), op_b, k, n, b_stride);                                        \
        open_matrix(c, sizeof(type), OP_N, m, n, c_stride);                                        \
        prefix##gemm_(letter(op_a), letter(op_b), INT(m), INT(n), INT(k), alpha, a, INT(a_stride), \
                      b, INT(b_stride), beta, c, INT(c_stride), 1, 1);                             \
        return finish(#prefix "gemm");                                                             \
    }                                                                                              \
                                                                                                   \
    int cublas##LETTER##syrk_v2_64(void *handle, int fill, int op, int64_t n, int64_t k,           \
                                   const void *alpha, const void *a, int64_t a_stride,             \
                                   const void *beta, void *c, int64_t c_stride) {                  \
        ENTER();                                                                                   \
        REQUIRE(handle == &blas_handle && fill == FILL_MODE_LOWER && c != a);                      \
        open_matrix(a, sizeof(type), op, n, k, a_stride);                                          \
        open_matrix(c, sizeof(type), OP_N, n, n, c_stride);                                        \
        prefix##syrk_("L", letter(op), INT(n), INT(k), alpha, a, INT(a_stride), beta, c,           \
                      INT(c_stride), 1, 1);                                                        \
        return finish(#prefix "syrk");                                                             \
    }                                                                                              \
                                                                                                   \
    int cublas##LETTER##trsm_v2_64(void *handle, int side, int fill, int op, int diagonal,         \
                                   int64_t m, int64_t n, const void *alpha, const void *l,         \
                                   int64_t l_stride, void *b, int64_t b_stride) {                  \
        ENTER();                                                                                   \
        REQUIRE(handle == &blas_handle && fill == FILL_MODE_LOWER && diagonal == DIAG_NON_UNIT);   \
        int64_t order = side == SIDE_MODE_LEFT ? m : n;                                            \
        open_matrix(l, sizeof(type), OP_N, order, order, l_stride);                                \
        open_matrix(b, sizeof(type), OP_N, m, n, b_stride);                                        \
        prefix##trsm_(side == SIDE_MODE_LEFT ? "L" : "R", "L", letter(op), "N", INT(m), INT(n),    \
                      alpha, l, INT(l_stride), b, INT(b_stride), 1, 1, 1, 1);                      \
        return finish(#prefix "trsm");                                                             \
    }                                                                                              \
                                                                                                   \
    int cublas##LETTER##trsv_v2_64(void *handle, int fill, int op, int diagonal, int64_t n,        \
                                   const void *l, int64_t l_stride, void *x, int64_t step) {       \
        REQUIRE(step == 1);                                                                        \
        return cublas##LETTER##trsm_v2_64(handle, SIDE_MODE_LEFT, fill, op, diagonal, n, 1,        \
                                          &(type){1}, l, l_stride, x, n);                          \
    }

DEFINE_BLAS(S, s, float)
DEFINE_BLAS(D, d, double)

enum { POTRF_WORKSPACE = 256, HOST_WORKSPACE = 64 };

static void use_workspaces(void *on_card, size_t card_bytes, void *on_host, size_t host_bytes,
                           int *info) {
    REQUIRE(host_bytes >= HOST_WORKSPACE);
    mock_open(on_card, card_bytes);
    mock_open(info, sizeof *info);
    memset(on_card, 0xff, card_bytes);
    memset(on_host, 0xff, host_bytes);
}

int cusolverDnXpotrf_bufferSize(void *handle, void *settings, int fill, int64_t n, int type,
                                const void *a, int64_t stride, int arithmetic, size_t *card_bytes,
                                size_t *host_bytes) {
    ENTER();
    REQUIRE(handle == &solver_handle && !settings && fill == FILL_MODE_LOWER);
    REQUIRE(a != NULL && stride >= n && type == arithmetic);
    *card_bytes = POTRF_WORKSPACE;
    *host_bytes = HOST_WORKSPACE;
    return 0;
}

int cusolverDnXpotrf(void *handle, void *settings, int fill, int64_t n, int type, void *a,
                     int64_t stride, int arithmetic, void *on_card, size_t card_bytes,
                     void *on_host, size_t host_bytes, int *info) {
    ENTER();
    REQUIRE(handle == &solver_handle && !settings && fill == FILL_MODE_LOWER);
    REQUIRE(type == arithmetic && card_bytes >= POTRF_WORKSPACE);
    size_t size = type == R_32F ? sizeof(float) : sizeof(double);
    open_matrix(a, size, OP_N, n, n, stride);
    use_workspaces(on_card, card_bytes, on_host, host_bytes, info);
    (type == R_32F ? spotrf_ : dpotrf_)("L", INT(n), a, INT(stride), info, 1);
    for (int64_t j = 1; j < n; j++)
        memset((char *)a + (size_t)(j * stride) * size, 0xff, (size_t)j * size);
    return finish(type == R_32F ? "spotrf" : "dpotrf");
}

int cusolverDnXsyevd_bufferSize(void *handle, void *settings, int job, int fill, int64_t n,
                                int type, const void *a, int64_t stride, int value_type,
                                const void *values, int arithmetic, size_t *card_bytes,
                                size_t *host_bytes) {
    ENTER();
    (void)job;
    REQUIRE(handle == &solver_handle && !settings && fill == FILL_MODE_LOWER && stride >= n);
    REQUIRE(a && values && type == R_64F && value_type == R_64F && arithmetic == R_64F);
    *card_bytes = (size_t)(32 * n * n);
    *host_bytes = HOST_WORKSPACE;
    return 0;
}

int cusolverDnXsyevd(void *handle, void *settings, int job, int fill, int64_t n, int type, void *a,
                     int64_t stride, int value_type, void *values, int arithmetic, void *on_card,
                     size_t card_bytes, void *on_host, size_t host_bytes, int *info) {
    ENTER();
    REQUIRE(handle == &solver_handle && !settings && fill == FILL_MODE_LOWER);
    REQUIRE(type == R_64F && value_type == R_64F && arithmetic == R_64F);
    REQUIRE(card_bytes >= (size_t)(32 * n * n));
    open_matrix(a, sizeof(double), OP_N, n, n, stride);
    mock_open(values, (size_t)n * sizeof(double));
    use_workspaces(on_card, card_bytes, on_host, host_bytes, info);
    int64_t work_size = 1 + 6 * n + 2 * n * n;
    double *work = calloc((size_t)work_size, sizeof *work);
    int *indices = calloc((size_t)(3 + 5 * n), sizeof *indices);
    REQUIRE(work && indices);
    dsyevd_(job == EIG_MODE_VECTOR ? "V" : "N", "L", INT(n), a, INT(stride), values, work,
            INT(work_size), indices, INT(3 + 5 * n), info, 1, 1);
    free(work);
    free(indices);
    return finish("dsyevd");
}
