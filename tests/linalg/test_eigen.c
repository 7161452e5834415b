#include "support/matrices.h"
#include "support/support.h"

#include "core/random.h"
#include "linalg/eigen.h"
#include "linalg/pblas.h"

#include <math.h>

/* A = H diag(spectrum) H for a reflection H = I - 2 u u^T, so every pair is known. */
struct problem {
    int64_t n;
    double (*spectrum)(int64_t);
    double scale;
};

static double decaying(int64_t j) {
    return 3 / (1 + (double)j) - 0.1;
}

static double repeated(int64_t j) {
    return j < 7 ? 2 : 0;
}

static double ones(int64_t j) {
    (void)j;
    return 1;
}

static void fill(struct pool *pool, const struct problem *p, const struct matrix *a, bool lower) {
    double *u = NEW(pool, p->n, double);
    double squares = 0;
    double mean = 0;
    for (int64_t i = 0; i < p->n; i++) {
        u[i] = p->spectrum == ones ? (double)(i == 0) : random_normal(7, i);
        squares += u[i] * u[i];
        mean += u[i] * u[i] * p->spectrum(i);
    }
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++) {
            int64_t r = cycle_global(a->row_cycle, i);
            int64_t c = cycle_global(a->column_cycle, j);
            double entry =
                (r == c) * p->spectrum(r) +
                2 * u[r] * u[c] / squares * (2 * mean / squares - p->spectrum(r) - p->spectrum(c));
            *(double *)matrix_at(a, i, j) = lower && r < c ? NAN : p->scale * entry;
        }
}

static struct matrix create(struct pool *pool, const struct grid *grid, int64_t rows,
                            int64_t columns, int64_t block) {
    struct matrix a;
    assert_succeeds(pool->ctx,
                    create_matrix(pool, grid, rows, columns, block, DOUBLE, STORE_FULL, &a));
    return a;
}

static void check_vectors(struct pool *pool, const struct problem *p, const struct matrix *z) {
    int64_t block = z->row_cycle.block;
    struct matrix a = create(pool, z->grid, p->n, p->n, block);
    struct matrix image = create(pool, z->grid, p->n, z->columns, block);
    struct matrix products = create(pool, z->grid, z->columns, z->columns, block);
    fill(pool, p, &a, false);
    matrix_multiply("NN", 1 / p->scale, &a, z, 0, &image);
    matrix_multiply("TN", 1, z, z, 0, &products);
    for (int64_t j = 0; j < z->local_columns; j++) {
        int64_t column = cycle_global(z->column_cycle, j);
        for (int64_t i = 0; i < z->local_rows; i++)
            assert_close(*(double *)matrix_at(&image, i, j),
                         p->spectrum(column) * *(double *)matrix_at(z, i, j), 1e-13);
        for (int64_t i = 0; i < products.local_rows; i++)
            assert_close(*(double *)matrix_at(&products, i, j),
                         cycle_global(z->row_cycle, i) == column, 1e-13);
    }
}

static void check_on_every_grid(context *ctx, struct problem p, int64_t block, int64_t count) {
    for (ctx->grid_rows = 1; ctx->grid_rows <= ctx->ranks; ctx->grid_rows++) {
        if (ctx->ranks % ctx->grid_rows != 0)
            continue;
        struct pool pool = {.ctx = ctx};
        struct grid grid;
        assert_succeeds(ctx, grid_create(ctx, &grid));
        struct matrix a = create(&pool, &grid, p.n, p.n, block);
        struct matrix *z = NULL;
        double *values = NEW(&pool, p.n, double);
        fill(&pool, &p, &a, true);
        assert_succeeds(ctx, matrix_eigen(&pool, &a, count, values, &z));
        for (int64_t j = 0; j < p.n; j++)
            assert_close(values[j] / p.scale, p.spectrum(j), 1e-13);
        if (count > 0)
            check_vectors(&pool, &p, z);
        grid_destroy(&grid);
        pool_release(&pool);
    }
}

/* pdsyevr returns T's vectors here, with INFO = 0. */
static void fewer_vectors_than_a_block(void **state) {
    check_on_every_grid(*state, (struct problem){200, decaying, 1}, 32, 5);
}

/* pdsyevd's workspace query is too small here, with the same effect. */
static void small_orders_with_large_blocks(void **state) {
    check_on_every_grid(*state, (struct problem){50, decaying, 1}, 64, 50);
    check_on_every_grid(*state, (struct problem){140, decaying, 1}, 128, 140);
}

/* Up to one block, pdstedc leaves the values on the first rank only. */
static void orders_around_one_block(void **state) {
    const int64_t orders[] = {1, 2, 3, 7, 8, 9, 17, 25};
    for (int64_t i = 0; i < COUNT_OF(orders); i++)
        check_on_every_grid(*state, (struct problem){orders[i], decaying, 1}, 8, orders[i]);
    check_on_every_grid(*state, (struct problem){2, decaying, 1}, 1, 2);
    check_on_every_grid(*state, (struct problem){11, decaying, 1}, 1, 11);
}

static void repeated_values_get_orthonormal_vectors(void **state) {
    check_on_every_grid(*state, (struct problem){37, repeated, 1}, 4, 37);
    check_on_every_grid(*state, (struct problem){37, ones, 1}, 4, 37);
}

static void values_alone_and_extreme_scales(void **state) {
    check_on_every_grid(*state, (struct problem){45, decaying, 1}, 8, 0);
    check_on_every_grid(*state, (struct problem){20, decaying, 1e200}, 8, 20);
    check_on_every_grid(*state, (struct problem){20, decaying, 1e-200}, 8, 20);
}

static void refuses_what_is_not_finite(void **state) {
    context *ctx = *state;
    struct pool pool = {.ctx = ctx};
    struct grid grid;
    assert_succeeds(ctx, grid_create(ctx, &grid));
    struct matrix a = create(&pool, &grid, 9, 9, 2);
    double values[9];
    if (ctx->rank == 0)
        *(double *)a.data = NAN;
    assert_fails(ctx, matrix_eigen(&pool, &a, 0, values, NULL), MERCER_ERROR_NUMERICAL,
                 "overflows");
    grid_destroy(&grid);
    pool_release(&pool);
}

static void refuses_orders_beyond_32_bits(void **state) {
    context *ctx = *state;
    struct placement one = {.rows = 1, .columns = 1};
    struct grid four = {.ctx = ctx, .place = {.rows = 2, .columns = 2}};
    assert_true(matrix_eigen_indexable(one, 46000, 64, true));
    assert_false(matrix_eigen_indexable(one, 46341, 64, false));
    assert_true(matrix_eigen_indexable(four.place, 65000, 64, true));
    assert_true(matrix_eigen_indexable(four.place, 92000, 64, false));
    assert_fails(ctx, matrix_eigen_require_indexable(&four, 65600, 64, true), MERCER_ERROR_RESOURCE,
                 "use 9 ranks");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fewer_vectors_than_a_block),
        cmocka_unit_test(small_orders_with_large_blocks),
        cmocka_unit_test(orders_around_one_block),
        cmocka_unit_test(repeated_values_get_orthonormal_vectors),
        cmocka_unit_test(values_alone_and_extreme_scales),
        cmocka_unit_test(refuses_what_is_not_finite),
        cmocka_unit_test(refuses_orders_beyond_32_bits),
    };
    return RUN_WITH_CONTEXT(tests);
}
