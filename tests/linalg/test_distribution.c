/* Routes, shuffles and the block-cyclic matrix, with uneven and empty ranks. */
#include "core/collective.h"
#include "core/random.h"
#include "core/route.h"
#include "data/kinds/kinds.h"
#include "linalg/factor/cholesky.h"
#include "support/matrices.h"
#include "support/support.h"

#include <limits.h>
#include <math.h>

/* Rank 1 has no rows, and the others ever more. */
static struct layout uneven_layout(struct pool *pool, int64_t unit) {
    struct layout layout;
    int rank = pool->ctx->rank;
    assert_succeeds(pool->ctx, layout_from_count(pool, rank == 1 ? 0 : unit * (rank + 1), &layout));
    return layout;
}

static void shuffles_are_permutations(void **state) {
    (void)state;
    for (int64_t n = 1; n < 300; n += 7)
        for (int64_t row = 0; row < n; row++) {
            int64_t position = shuffle_position((uint64_t)n, n, row);
            assert_in_range(position, 0, n - 1);
            assert_int_equal(shuffle_row((uint64_t)n, n, position), row);
        }
    enum { N = 10, TRIALS = 20000 };
    int64_t counts[N] = {0};
    for (uint64_t seed = 0; seed < TRIALS; seed++)
        counts[shuffle_row(seed, N, 0)]++;
    for (int row = 0; row < N; row++)
        assert_close((double)counts[row] / TRIALS, 1.0 / N, 0.01);
}

/* Row r has the value -r, which tells the zeros apart; when sparse, r % 3 entries of it. */
static void points_are_shared_to_the_bit(void **state) {
    context *ctx = *state;
    enum { WANTED = 20 };
    struct pool pool = {.ctx = ctx};
    struct layout layout = uneven_layout(&pool, 7);
    double *values = NEW(&pool, layout.count, double);
    struct sparse_entry *entries = NEW(&pool, 2 * layout.count, struct sparse_entry);
    int64_t *starts = NEW(&pool, layout.count + 1, int64_t);
    for (int64_t i = 0, next = 0; i < layout.count; i++) {
        values[i] = -(double)(layout.first + i);
        for (int64_t k = 0; k < (layout.first + i) % 3; k++)
            entries[next++] = (struct sparse_entry){.index = INT64_MAX - 2 + k, .value = values[i]};
        starts[i + 1] = next;
    }
    struct points owned = points_of_doubles(layout.count, 1, values);
    struct points owned_sparse = {.kind = kind_named("sparse"),
                                  .count = layout.count,
                                  .width = 1,
                                  .records = entries,
                                  .starts = starts};
    int64_t rows[WANTED] = {0};
    for (int64_t i = 1; i < WANTED; i++)
        rows[i] = (int64_t)(random_bits(1, i) % (uint64_t)layout.total);
    struct points dense;
    struct points sparse;
    assert_succeeds(ctx, points_share(&pool, &layout, &owned, WANTED, rows, &dense));
    assert_succeeds(ctx, points_share(&pool, &layout, &owned_sparse, WANTED, rows, &sparse));
    for (int64_t i = 0; i < WANTED; i++) {
        assert_memory_equal(&points_doubles(&dense)[i], &(double){-(double)rows[i]},
                            sizeof(double));
        assert_int_equal(sparse.starts[i + 1] - sparse.starts[i], rows[i] % 3);
        for (int64_t k = 0; k < rows[i] % 3; k++) {
            assert_int_equal(point_entry(&sparse, i, k).index, INT64_MAX - 2 + k);
            assert_close(point_entry(&sparse, i, k).value, -(double)rows[i], 0);
        }
    }
    pool_release(&pool);
}

static void routes_fetch_rows_and_add_them_back(void **state) {
    context *ctx = *state;
    enum { WANTED = 50, COLUMNS = 19 };
    struct pool pool = {.ctx = ctx};
    struct layout layout = uneven_layout(&pool, 7);
    int64_t rows[WANTED];
    double fetched[WANTED * COLUMNS];
    double *owned = NEW(&pool, COLUMNS * layout.count, double);
    double *sums = NEW(&pool, COLUMNS * layout.count, double);
    for (int64_t i = 0; i < WANTED; i++)
        rows[i] = (int64_t)(random_bits((uint64_t)ctx->rank, i) % (uint64_t)layout.total);
    for (int64_t j = 0; j < COLUMNS; j++)
        for (int64_t i = 0; i < layout.count; i++)
            owned[i + j * layout.count] = (double)(100 * (layout.first + i) + j);
    struct route route;
    assert_succeeds(ctx, route_create(&pool, &layout, WANTED, rows, &route) &&
                             route_fetch_columns(&route, COLUMNS, owned, fetched) &&
                             route_add_back(&route, COLUMNS, fetched, sums));
    for (int64_t j = 0; j < COLUMNS; j++)
        for (int64_t i = 0; i < WANTED; i++)
            assert_close(fetched[i + j * WANTED], (double)(100 * rows[i] + j), 0);
    for (int64_t i = 0; i < layout.count; i++) {
        double takers = 0;
        for (uint64_t rank = 0; rank < (uint64_t)ctx->ranks; rank++)
            for (int64_t k = 0; k < WANTED; k++)
                takers +=
                    (int64_t)(random_bits(rank, k) % (uint64_t)layout.total) == layout.first + i;
        for (int64_t at = i; at < COLUMNS * layout.count; at += layout.count)
            assert_close(sums[at], takers * owned[at], 0);
    }
    pool_release(&pool);
}

/* min(i, j) + 1 is L L^T for the lower triangle of ones. NaN above the diagonal shows that the
 * upper triangle is neither read nor written. */
static void fill_minimum(const struct matrix *a, int64_t spoilt_row) {
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++) {
            int64_t row = cycle_global(a->row_cycle, i);
            int64_t column = cycle_global(a->column_cycle, j);
            double value = row < column ? NAN : (double)(column + 1);
            *(double *)matrix_at(a, i, j) = row == spoilt_row && column == row ? value - 2 : value;
        }
}

static void check_factor_and_solve(const struct matrix *a, const struct layout *layout) {
    context *ctx = a->grid->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t bad_row = 0;
    fill_minimum(a, -1);
    assert_succeeds(ctx, cholesky_factor(a, &bad_row));
    assert_int_equal(bad_row, -1);
    for (int64_t j = 0; j < a->local_columns; j++)
        for (int64_t i = 0; i < a->local_rows; i++) {
            double value = *(double *)matrix_at(a, i, j);
            bool upper = cycle_global(a->row_cycle, i) < cycle_global(a->column_cycle, j);
            assert_true(upper ? isnan(value) : value == 1);
        }
    /* Column k of A solves to the k-th unit vector. One column and several take different paths. */
    for (int64_t columns = 1; columns <= 3; columns += 2) {
        double *values = NEW(&pool, columns * layout->count, double);
        for (int64_t c = 0; c < columns; c++)
            for (int64_t i = 0; i < layout->count; i++)
                values[i + c * layout->count] = (double)min64(layout->first + i + 1, a->rows - c);
        assert_succeeds(ctx, cholesky_solve(a, "NT", layout, columns, values));
        for (int64_t c = 0; c < columns; c++)
            for (int64_t i = 0; i < layout->count; i++)
                assert_close(values[i + c * layout->count], layout->first + i + 1 == a->rows - c,
                             0);
    }
    pool_release(&pool);
}

static void cholesky_on_every_grid(void **state) {
    context *ctx = *state;
    for (ctx->grid_rows = 1; ctx->grid_rows <= ctx->ranks; ctx->grid_rows++) {
        struct pool pool = {.ctx = ctx};
        struct grid grid;
        struct matrix a;
        if (ctx->ranks % ctx->grid_rows != 0)
            continue;
        struct layout layout = uneven_layout(&pool, ctx->ranks < 3 ? 1103 : 139);
        int64_t n = layout.total;
        assert_succeeds(ctx, grid_create(ctx, &grid) &&
                                 create_matrix(&pool, &grid, n, n, 47, DOUBLE, STORE_FULL, &a));
        check_factor_and_solve(&a, &layout);
        int64_t bad_row = 0;
        fill_minimum(&a, n - 5);
        assert_succeeds(ctx, cholesky_factor(&a, &bad_row));
        assert_int_equal(bad_row, n - 5);
        grid_destroy(&grid);
        pool_release(&pool);
    }
}

/* A huge stride on a lazily mapped matrix gives offsets past 2^31 at little cost. */
static void cholesky_past_32_bit_offsets(void **state) {
    context *ctx = *state;
    enum { N = 2400 };
    struct pool pool = {.ctx = ctx};
    struct grid grid;
    struct matrix a;
    struct layout layout;
    assert_succeeds(ctx, grid_create(ctx, &grid) && layout_even(&pool, N, &layout) &&
                             create_matrix(&pool, &grid, N, N, 64, DOUBLE, STORE_LOWER, &a));
    a.stride = (int64_t)1100000 * grid.place.columns + 8;
    a.data = pool_reserve(&pool, a.stride * a.local_columns, sizeof(double));
    assert_true(a.stride * (a.local_columns - 1) > INT_MAX);
    if (!agree(ctx))
        skip(); /* where the address space is limited */
    check_factor_and_solve(&a, &layout);
    grid_destroy(&grid);
    pool_release(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(shuffles_are_permutations),
                                       cmocka_unit_test(routes_fetch_rows_and_add_them_back),
                                       cmocka_unit_test(points_are_shared_to_the_bit),
                                       cmocka_unit_test(cholesky_on_every_grid),
                                       cmocka_unit_test(cholesky_past_32_bit_offsets)};
    return RUN_WITH_CONTEXT(tests);
}
