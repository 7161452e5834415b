/* Small matrices whose columns lie as far apart as those of the largest that can be made. They are
 * mapped lazily, and give the PBLAS the offsets of a job of millions of rows. */
#include "support/matrices.h"
#include "support/support.h"

#include "linalg/eigen.h"
#include "linalg/factor/cholesky.h"
#include "linalg/factor/inverse.h"
#include "linalg/pblas.h"

#include <math.h>

enum { ORDER = 900, WIDEST = 70 };

/* Naming it links the library's own, whose wide strips make the largest offsets. */
int pilaenv_(const int *handle, const char *precision);

struct scene {
    struct pool pool;
    struct grid grid;
    int64_t block, stride;
    enum precision precision;
};

typedef double entry_fn(double i, double j);

static double one(double i, double j) {
    return i >= j;
}

/* L L^T, where L is a triangle of ones. */
static double least(double i, double j) {
    return i >= j ? j + 1 : 0;
}

static double least_inverted(double i, double j) {
    return i == j ? 2 - (i == ORDER - 1) : -(i == j + 1);
}

/* L^T L. */
static double from_the_end(double i, double j) {
    return i >= j ? ORDER - i : 0;
}

/* A B whose columns are constant; and L B and L^T B. */
static double flat(double i, double j) {
    (void)i;
    return j + 1;
}

static double rising(double i, double j) {
    return (i + 1) * (j + 1);
}

static double falling(double i, double j) {
    return (ORDER - i) * (j + 1);
}

static double rising_across(double i, double j) {
    return rising(j, i);
}

static double falling_across(double i, double j) {
    return falling(j, i);
}

static double flat_across(double i, double j) {
    return flat(j, i);
}

static void visit(const struct matrix *a, entry_fn *entry, bool write) {
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++) {
            double value = entry((double)cycle_global(a->row_cycle, i),
                                 (double)cycle_global(a->column_cycle, j));
            if (!write)
                assert_close(matrix_entry(a, i, j), value, 0); /* whole numbers are exact */
            else if (a->precision == SINGLE)
                *(float *)matrix_at(a, i, j) = (float)value;
            else
                *(double *)matrix_at(a, i, j) = value;
        }
}

static struct matrix spread(struct scene *s, int64_t rows, int64_t columns, entry_fn *entry) {
    struct matrix a;
    context *ctx = s->pool.ctx;
    assert_succeeds(ctx, create_matrix(&s->pool, &s->grid, rows, columns, s->block, s->precision,
                                       STORE_LOWER, &a));
    a.stride = a.longest_stride = s->stride;
    a.data = pool_reserve(&s->pool, a.stride * a.local_columns, s->precision);
    assert_succeeds(ctx, agree(ctx));
    if (entry)
        visit(&a, entry, true);
    return a;
}

static void check_solve(struct scene *s, const struct matrix *l, const char *how, int64_t width,
                        entry_fn *given) {
    bool left = how[0] == 'L';
    struct matrix b = spread(s, left ? ORDER : width, left ? width : ORDER, given);
    matrix_solve_triangular(how[0], how[1], l, &b);
    visit(&b, left ? flat : flat_across, false);
    pool_free(&s->pool, b.data);
}

static void check_triangles(struct scene *s) {
    context *ctx = s->pool.ctx;
    struct matrix l = spread(s, ORDER, ORDER, least);
    int64_t bad_row = 0;
    assert_succeeds(ctx, cholesky_factor(&l, &bad_row) && bad_row == -1);
    visit(&l, one, false);
    for (int64_t width = 1; width <= WIDEST; width += WIDEST - 1) {
        check_solve(s, &l, "LN", width, rising);
        check_solve(s, &l, "LT", width, falling);
    }
    check_solve(s, &l, "RT", WIDEST, rising_across);
    check_solve(s, &l, "RN", WIDEST, falling_across);
    struct matrix square = spread(s, ORDER, ORDER, NULL);
    matrix_square('T', 1, &l, 0, &square);
    visit(&square, from_the_end, false);
    matrix_square('N', 1, &l, 0, &square);
    visit(&square, least, false);
    if (s->precision == SINGLE)
        return;
    assert_succeeds(ctx, inverse_of_factor(&l) && inverse_from_inverted_factor(&l));
    visit(&l, least_inverted, false);
}

/* The most local rows that such a square matrix may have. */
static int64_t longest_allowed(struct placement place, int64_t block) {
    int64_t rows = 0;
    for (int64_t step = 1 << 24; step > 0; step /= 2)
        if (matrix_indexable(place, (rows + step) * place.rows, ORDER, block))
            rows += step;
    return rows;
}

static void factors_solves_and_inverts(void **state) {
    context *ctx = *state;
    for (ctx->grid_rows = 1; ctx->grid_rows <= ctx->ranks; ctx->grid_rows++)
        for (int k = 0; ctx->ranks % ctx->grid_rows == 0 && k < 2; k++) {
            struct scene s = {
                {.ctx = ctx}, .block = k ? 48 : 256, .precision = k ? SINGLE : DOUBLE};
            assert_succeeds(ctx, grid_create(ctx, &s.grid));
            s.stride = longest_allowed(s.grid.place, s.block);
            assert_in_range(s.stride, 500000, 1 << 20);
            check_triangles(&s);
            pool_release(&s.pool);
            grid_destroy(&s.grid);
        }
}

static void finds_eigenvalues(void **state) {
    context *ctx = *state;
    enum { N = 600 };
    struct scene s = {{.ctx = ctx}, .block = 64, .precision = DOUBLE};
    assert_succeeds(ctx, grid_create(ctx, &s.grid));
    s.stride = longest_allowed(s.grid.place, s.block);
    struct matrix a = spread(&s, N, N, least);
    struct matrix *vectors = NULL;
    double values[N];
    assert_succeeds(ctx, matrix_eigen(&s.pool, &a, 2, values, &vectors));
    for (int k = 0; k < N; k++)
        assert_close(values[k], pow(2 * sin((2 * k + 1) * M_PI / (4 * N + 2)), -2), 1e-8);
    pool_release(&s.pool);
    grid_destroy(&s.grid);
}

static void refuses_what_is_longer_still(void **state) {
    context *ctx = *state;
    struct pool pool = {.ctx = ctx};
    struct grid grid;
    ctx->grid_rows = 1;
    ctx->block = 65536;
    assert_succeeds(ctx, grid_create(ctx, &grid));
    assert_int_equal(grid_block(grid.place, 5000), 5000);
    assert_int_equal(grid_block(grid.place, 70000), 256);
    assert_true(cholesky_estimate(grid.place, 1 << 20, DOUBLE).unindexable);
    assert_fails(ctx, matrix_create(&pool, &grid, 1 << 20, 256, 256, DOUBLE, STORE_LOWER),
                 MERCER_ERROR_RESOURCE, "32-bit");
    pool_release(&pool);
    grid_destroy(&grid);
}

/* pdtrsm passes whatever is on its stack, which differs between ranks. */
static void the_strip_width_ignores_the_handle(void **state) {
    struct grid grid;
    assert_succeeds((context *)*state, grid_create(*state, &grid));
    assert_int_equal(pilaenv_(&grid.handle, "D"), 256);
    assert_int_equal(pilaenv_(&(int){-12345}, "D"), 256);
    grid_destroy(&grid);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(factors_solves_and_inverts),
                                       cmocka_unit_test(finds_eigenvalues),
                                       cmocka_unit_test(the_strip_width_ignores_the_handle),
                                       cmocka_unit_test(refuses_what_is_longer_still)};
    return RUN_WITH_CONTEXT(tests);
}
