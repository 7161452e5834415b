#include "support/matrices.h"
#include "support/support.h"

#include "linalg/factor/cholesky.h"
#include "linalg/factor/inverse.h"

#include <math.h>
#include <stdlib.h>

/* The covariance RHO^|i - j| of an autoregression has a bidiagonal L^-1, and a tridiagonal
 * inverse. */
static const double RHO = 0.99;
static const double UNTOUCHED = 7;

static double covariance(int64_t n, int64_t i, int64_t j) {
    (void)n;
    return pow(RHO, (double)(i - j));
}

static double inverted_factor(int64_t n, int64_t i, int64_t j) {
    (void)n;
    return i == 0 ? 1 : ((i == j) - RHO * (i == j + 1)) / sqrt(1 - RHO * RHO);
}

static double inverse(int64_t n, int64_t i, int64_t j) {
    double sum = 0;
    for (int64_t k = i; k < min64(n, i + 2); k++)
        sum += inverted_factor(n, k, i) * inverted_factor(n, k, j);
    return sum;
}

static void visit(const struct matrix *a, double (*entry)(int64_t, int64_t, int64_t), bool write) {
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++) {
            int64_t row = cycle_global(a->row_cycle, i);
            int64_t column = cycle_global(a->column_cycle, j);
            double expected = row < column ? UNTOUCHED : entry(a->rows, row, column);
            double *actual = matrix_at(a, i, j);
            if (write)
                *actual = expected;
            assert_close(*actual, expected, 1e-9);
        }
}

static void check(context *ctx, int64_t n, int64_t block, int64_t stride) {
    struct pool pool = {.ctx = ctx};
    struct grid grid;
    struct matrix a;
    int64_t bad_row = 0;
    assert_succeeds(ctx, grid_create(ctx, &grid));
    assert_succeeds(ctx, create_matrix(&pool, &grid, n, n, block, DOUBLE, STORE_LOWER, &a));
    if (stride) {
        a.stride = stride;
        a.data = pool_reserve(&pool, stride * a.local_columns, sizeof(double));
        assert_succeeds(ctx, agree(ctx));
    }
    visit(&a, covariance, true);
    assert_succeeds(ctx, cholesky_factor(&a, &bad_row) && inverse_of_factor(&a));
    visit(&a, inverted_factor, false);
    assert_succeeds(ctx, inverse_from_inverted_factor(&a));
    visit(&a, inverse, false);
    pool_release(&pool);
    grid_destroy(&grid);
}

static void inverts_on_every_grid(void **state) {
    context *ctx = *state;
    for (ctx->grid_rows = 1; ctx->grid_rows <= ctx->ranks; ctx->grid_rows++)
        if (ctx->ranks % ctx->grid_rows == 0) {
            check(ctx, 1, 1, 0);
            check(ctx, 5, 8, 0);
            check(ctx, 33, 4, 0);
            check(ctx, 601, 48, 0);
        }
}

/* A huge stride on a small, lazily mapped matrix stands for a large one. */
static void inverts_past_32_bit_offsets(void **state) {
    context *ctx = *state;
    if (ctx->ranks > 1)
        skip();
    check(ctx, 2400, 128, 1 << 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(inverts_on_every_grid),
                                       cmocka_unit_test(inverts_past_32_bit_offsets)};
    return RUN_WITH_CONTEXT(tests);
}
