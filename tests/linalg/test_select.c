#include "support/matrices.h"
#include "support/support.h"

#include "core/random.h"
#include "linalg/select.h"

static double entry(int64_t row, int64_t column) {
    return (double)(row * 10000 + column);
}

/* Picks m rows and, unless `all_columns`, the same m columns of a matrix of order n. */
static void check_selection(const struct grid *grid, int64_t n, int64_t m, bool all_columns) {
    context *ctx = grid->ctx;
    struct pool pool = {.ctx = ctx};
    struct matrix from;
    struct matrix to;
    int64_t *list = NEW(&pool, m, int64_t);
    assert_succeeds(ctx, create_matrix(&pool, grid, n, n, 7, DOUBLE, STORE_FULL, &from));
    assert_succeeds(ctx,
                    create_matrix(&pool, grid, m, all_columns ? n : m, 5, DOUBLE, STORE_FULL, &to));
    for (int64_t i = 0; i < m; i++)
        list[i] = shuffle_row(1, n, i);
    for (int64_t j = 0; j < from.local_columns; j++)
        for (int64_t i = 0; i < from.local_rows; i++)
            *(double *)matrix_at(&from, i, j) =
                entry(cycle_global(from.row_cycle, i), cycle_global(from.column_cycle, j));
    assert_succeeds(ctx, matrix_select(&from, list, all_columns ? NULL : list, &to));
    for (int64_t j = 0; j < to.local_columns; j++) {
        int64_t column = cycle_global(to.column_cycle, j);
        column = all_columns ? column : list[column];
        for (int64_t i = 0; i < to.local_rows; i++)
            assert_close(*(double *)matrix_at(&to, i, j),
                         entry(list[cycle_global(to.row_cycle, i)], column), 0);
    }
    pool_release(&pool);
}

static void selects_on_every_grid(void **state) {
    context *ctx = *state;
    for (ctx->grid_rows = 1; ctx->grid_rows <= ctx->ranks; ctx->grid_rows++) {
        if (ctx->ranks % ctx->grid_rows != 0)
            continue;
        struct grid grid;
        assert_succeeds(ctx, grid_create(ctx, &grid));
        check_selection(&grid, 3, 1, true);
        check_selection(&grid, 40, 23, true);
        check_selection(&grid, 1200, 1100, false); /* more than one exchange holds */
        grid_destroy(&grid);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(selects_on_every_grid)};
    return RUN_WITH_CONTEXT(tests);
}
