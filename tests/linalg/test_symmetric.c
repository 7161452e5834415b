/* Cholesky's factor and the mirror image of a triangle, on every grid. L has small whole numbers
 * that differ from place to place, so L L^T factors exactly and a misplaced block shows. */
#include "support/matrices.h"
#include "support/support.h"

#include "core/random.h"
#include "linalg/factor/cholesky.h"
#include "linalg/symmetric.h"

static const double UNTOUCHED = 7;

struct shape {
    int64_t n, block;
};

/* Both row-major, and on every rank. */
struct known_factor {
    double *l, *product;
};

static struct known_factor known_factor(struct pool *pool, int64_t n) {
    struct known_factor known = {NEW(pool, n * n, double), NEW(pool, n * n, double)};
    assert_succeeds(pool->ctx, known.l && known.product);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j <= i; j++) {
            double entry = (double)(random_bits(1, i * n + j) % 5) - 2;
            known.l[i * n + j] = i == j ? 64 : entry;
        }
    dense_multiply("TN", n, n, n, 1, known.l, n, known.l, n, 0, known.product, n);
    return known;
}

static double lower_entry(const struct matrix *a, const double *whole, int64_t i, int64_t j) {
    int64_t row = cycle_global(a->row_cycle, i);
    int64_t column = cycle_global(a->column_cycle, j);
    return row < column ? UNTOUCHED : whole[row * a->rows + column];
}

static void fill(const struct matrix *a, const double *whole) {
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++)
            dense_narrow(a->precision, 1, &(double){lower_entry(a, whole, i, j)},
                         matrix_at(a, i, j));
}

static int64_t factor(const struct matrix *a, const double *whole) {
    int64_t bad_row = 0;
    fill(a, whole);
    assert_succeeds(a->grid->ctx, cholesky_factor(a, &bad_row));
    return bad_row;
}

static void check_factor(const struct matrix *a, struct known_factor known) {
    assert_int_equal(factor(a, known.product), -1);
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++)
            assert_close(matrix_entry(a, i, j), lower_entry(a, known.l, i, j), 0);
}

/* The last pivot is bad as well, and must not be the one that is named. */
static void check_bad_pivots(const struct matrix *a, struct known_factor known) {
    int64_t n = a->rows;
    const int64_t rows[] = {0, a->row_cycle.block - 1, a->row_cycle.block, n / 2, n - 2};
    double last = known.product[n * n - 1];
    known.product[n * n - 1] = -1;
    for (int64_t r = 0; r < COUNT_OF(rows); r++) {
        double *entry = known.product + rows[r] * (n + 1);
        double sound = *entry;
        *entry = sound - 64 * 64 - (double)(r % 2);
        assert_int_equal(factor(a, known.product), rows[r]);
        *entry = sound;
    }
    known.product[n * n - 1] = last;
}

static void check_mirror(const struct matrix *a, struct known_factor known) {
    fill(a, known.l);
    symmetric_mirror(a);
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++) {
            int64_t row = cycle_global(a->row_cycle, i);
            int64_t column = cycle_global(a->column_cycle, j);
            assert_close(matrix_entry(a, i, j),
                         known.l[max64(row, column) * a->rows + min64(row, column)], 0);
        }
}

static void on_every_grid(context *ctx, struct shape shape, enum precision least,
                          void (*check)(const struct matrix *, struct known_factor)) {
    struct pool pool = {.ctx = ctx};
    struct known_factor known = known_factor(&pool, shape.n);
    for (ctx->grid_rows = 1; ctx->grid_rows <= ctx->ranks; ctx->grid_rows++) {
        if (ctx->ranks % ctx->grid_rows != 0)
            continue;
        struct grid grid;
        assert_succeeds(ctx, grid_create(ctx, &grid));
        for (enum precision precision = least; precision <= DOUBLE; precision += SINGLE) {
            struct pool scratch = {.ctx = ctx};
            struct matrix a;
            assert_succeeds(ctx, create_matrix(&scratch, &grid, shape.n, shape.n, shape.block,
                                               precision, STORE_FULL, &a));
            check(&a, known);
            pool_release(&scratch);
        }
        grid_destroy(&grid);
    }
    pool_release(&pool);
}

/* The largest has several steps of progress, and updates that stop to look for the next panel. */
static const struct shape shapes[] = {{1, 1},   {5, 8},   {13, 1},   {64, 16},
                                      {65, 16}, {131, 7}, {1201, 40}};

static void factors(void **state) {
    for (int64_t s = 0; s < COUNT_OF(shapes); s++)
        on_every_grid(*state, shapes[s], SINGLE, check_factor);
}

static void names_the_first_bad_pivot(void **state) {
    on_every_grid(*state, (struct shape){45, 8}, SINGLE, check_bad_pivots);
}

static void mirrors(void **state) {
    for (int64_t s = 0; s < COUNT_OF(shapes); s++)
        on_every_grid(*state, shapes[s], DOUBLE, check_mirror);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(factors),
                                       cmocka_unit_test(names_the_first_bad_pivot),
                                       cmocka_unit_test(mirrors)};
    return RUN_WITH_CONTEXT(tests);
}
