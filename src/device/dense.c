#include "device/dense.h"

#include "device/arrays.h"
#include "device/card.h"

#include <stdlib.h>

#define SCALAR(array, value)                                                                       \
    ((array).precision == SINGLE ? (void *)&(float){(float)(value)} : (void *)&(double){value})

#define BLAS_CALL(ctx, array, routine, ...)                                                        \
    (void)((ctx)->device->call.worked = true,                                                      \
           (array).precision == SINGLE ? CARD_CALL((ctx)->device, cublasS##routine##_v2_64,        \
                                                   (ctx)->device->blas, __VA_ARGS__)               \
                                       : CARD_CALL((ctx)->device, cublasD##routine##_v2_64,        \
                                                   (ctx)->device->blas, __VA_ARGS__))

static int operation(char op) {
    return op == 'N' ? OP_N : OP_T;
}

static bool is_empty(struct device_array a) {
    return a.rows == 0 || a.columns == 0;
}

/* The manual lets cuBLAS return at once from a product of length 0, whatever beta is. */
static void scale_alone(context *ctx, enum triangle part, double beta, struct device_array c) {
    if (beta == 0 && part == BOTH_TRIANGLES)
        device_fill(ctx, 0, c);
    else if (beta != 1)
        device_copy(ctx, part, beta, c, c);
}

void device_multiply(context *ctx, const char *ops, double alpha, struct device_array a,
                     struct device_array b, double beta, struct device_array c) {
    int64_t length = ops[0] == 'N' ? a.columns : a.rows;
    if (length == 0)
        scale_alone(ctx, BOTH_TRIANGLES, beta, c);
    else if (!is_empty(c))
        BLAS_CALL(ctx, c, gemm, operation(ops[0]), operation(ops[1]), c.rows, c.columns, length,
                  SCALAR(c, alpha), a.data, a.stride, b.data, b.stride, SCALAR(c, beta), c.data,
                  c.stride);
}

void device_square(context *ctx, char op, double alpha, struct device_array a, double beta,
                   struct device_array c) {
    int64_t length = op == 'N' ? a.columns : a.rows;
    if (length == 0)
        scale_alone(ctx, LOWER_ONLY, beta, c);
    else if (!is_empty(c))
        BLAS_CALL(ctx, c, syrk, FILL_MODE_LOWER, operation(op), c.rows, length, SCALAR(c, alpha),
                  a.data, a.stride, SCALAR(c, beta), c.data, c.stride);
}

void device_solve_triangular(context *ctx, char side, char op, struct device_array l,
                             struct device_array b) {
    if (is_empty(b))
        return;
    if (side == 'L' && b.columns == 1)
        BLAS_CALL(ctx, b, trsv, FILL_MODE_LOWER, operation(op), DIAG_NON_UNIT, b.rows, l.data,
                  l.stride, b.data, 1);
    else
        BLAS_CALL(ctx, b, trsm, side == 'L' ? SIDE_MODE_LEFT : SIDE_MODE_RIGHT, FILL_MODE_LOWER,
                  operation(op), DIAG_NON_UNIT, b.rows, b.columns, SCALAR(b, 1), l.data, l.stride,
                  b.data, b.stride);
}

/* The first of the diagonal's entries that is not positive, or -1. */
static int64_t first_bad_pivot(struct pool *pool, struct device_array a) {
    double *pivots = NEW(pool, a.rows, double);
    if (!pivots)
        return -1;
    device_measure_columns(pool->ctx, REDUCE_SUM, BOTH_TRIANGLES, device_diagonal(a), pivots);
    for (int64_t i = 0; pool->ctx->status == MERCER_OK && i < a.rows; i++)
        if (!(pivots[i] > 0))
            return i;
    return -1;
}

/* The manual does not promise that the upper triangle is left alone, or that a NaN is noticed. */
int64_t device_cholesky(context *ctx, struct device_array a) {
    struct device *device = ctx->device;
    struct pool pool = {.ctx = ctx};
    int type = a.precision == SINGLE ? R_32F : R_64F;
    size_t card_bytes = 0;
    size_t host_bytes = 0;
    int info = 0;
    if (is_empty(a) ||
        !CARD_CALL(device, cusolverDnXpotrf_bufferSize, device->solver, NULL, FILL_MODE_LOWER,
                   a.rows, type, a.data, a.stride, type, &card_bytes, &host_bytes))
        return -1;
    void *on_card = device_allocate(&pool, (int64_t)card_bytes);
    void *on_host = NEW(&pool, (int64_t)host_bytes, char);
    int *card_info = device_allocate(&pool, sizeof info);
    bool ok =
        on_host &&
        CARD_CALL(device, cusolverDnXpotrf, device->solver, NULL, FILL_MODE_LOWER, a.rows, type,
                  a.data, a.stride, type, on_card, card_bytes, on_host, host_bytes, card_info) &&
        device_fetch(ctx, card_info, sizeof info, &info);
    device_copy(ctx, LOWER_AND_ZEROS, 1, a, a);
    int64_t bad_row = (int64_t)abs(info) - 1;
    if (ok && info == 0)
        bad_row = first_bad_pivot(&pool, a);
    pool_release(&pool);
    return bad_row;
}

bool device_eigen(context *ctx, struct device_array a, bool vectors, double *values, int *info) {
    struct device *device = ctx->device;
    struct pool pool = {.ctx = ctx};
    int job = vectors ? EIG_MODE_VECTOR : EIG_MODE_NOVECTOR;
    size_t card_bytes = 0;
    size_t host_bytes = 0;
    struct device_array found = device_array_create(&pool, a.rows, 1, DOUBLE);
    int *card_info = device_allocate(&pool, sizeof *info);
    void *on_card = NULL;
    if (card_begin(device)) { /* it refuses an order past its own limit */
        int refused = device->cuda.cusolverDnXsyevd_bufferSize(
            device->solver, NULL, job, FILL_MODE_LOWER, a.rows, R_64F, a.data, a.stride, R_64F,
            found.data, R_64F, &card_bytes, &host_bytes);
        if (card_end(device, "cusolverDnXsyevd_bufferSize", 0) && !refused)
            on_card = device_try(&pool, (int64_t)card_bytes);
    }
    void *on_host = on_card ? pool_try(&pool, (int64_t)host_bytes, 1) : NULL;
    if (on_host) {
        (void)CARD_CALL(device, cusolverDnXsyevd, device->solver, NULL, job, FILL_MODE_LOWER,
                        a.rows, R_64F, a.data, a.stride, R_64F, found.data, R_64F, on_card,
                        card_bytes, on_host, host_bytes, card_info);
        device_fetch(ctx, card_info, sizeof *info, info);
        device_download(ctx, found, values, a.rows);
    }
    pool_release(&pool);
    return on_host != NULL;
}
