#include "linalg/cholesky.h"

#include "core/collective.h"
#include "core/progress.h"
#include "core/route.h"
#include "linalg/panel_store.h"
#include "linalg/subnormal.h"
#include "linalg/tall_solve.h"

#include <math.h>
#include <stdlib.h>

typedef void potrf_fn(const char *, const int *, void *, const int *, const int *, const int *,
                      int *, size_t);
potrf_fn pdpotrf_, pspotrf_;

enum { PANEL_WIDTH = 512, STRIP_BYTES = 2048, SOLVE_BATCH = 1024 };

static int64_t panel_width(int64_t block) {
    return block * max64(1, PANEL_WIDTH / block);
}

/* One left-looking step. Returns the panel's first bad row, or -1. */
static int64_t factor_panel(const struct matrix *a, int64_t first, int64_t width) {
    int64_t below = a->rows - first - width;
    struct matrix diagonal = matrix_view(a, first, first, width, width);
    struct matrix left = matrix_view(a, first, 0, width, first);
    if (first > 0)
        matrix_square('N', -1, &left, 1, &diagonal);
    potrf_fn *potrf = a->precision == SINGLE ? pspotrf_ : pdpotrf_;
    int order = narrow(width);
    int one = 1;
    int info = 0;
    potrf("L", &order, diagonal.data, &one, &one, matrix_descriptor(&diagonal).fields, &info, 1);
    int64_t bad = first_across(a->grid->ctx, info == 0 ? INT64_MAX : first + abs(info) - 1);
    if (bad != INT64_MAX)
        return bad;
    if (below > 0) {
        struct matrix panel = matrix_view(a, first + width, first, below, width);
        struct matrix below_left = matrix_view(a, first + width, 0, below, first);
        if (first > 0)
            matrix_multiply("NT", -1, &below_left, &left, 1, &panel);
        matrix_solve_triangular('R', 'T', &diagonal, &panel);
    }
    return -1;
}

/* A loop over views, and not one pdpotrf, reports progress, can be checkpointed, and lifts that
 * routine's ceiling of 2^31 local elements. */
bool cholesky_factor(const struct matrix *a, int64_t *bad_row) {
    context *ctx = a->grid->ctx;
    int64_t width = panel_width(a->row_cycle.block);
    enum phase outer = phase_enter(ctx, PHASE_FACTOR);
    struct stage *stage = NULL;
    int64_t done = 0;
    bool ok = panels_begin(a, &stage, &done);
    bool flushed = subnormals_flush(true);
    *bad_row = -1;
    for (int64_t first = done; ok && first < a->rows && *bad_row < 0; first += width) {
        double share = (double)first / (double)a->rows;
        panels_offer(stage, first);
        ok = progress_step(ctx, "factoring", share * share * (3 - 2 * share));
        if (ok)
            *bad_row = factor_panel(a, first, min64(width, a->rows - first));
    }
    subnormals_flush(flushed);
    if (ok && *bad_row < 0) {
        panels_offer(stage, a->rows);
        ok = stage_last_step(stage);
    }
    stage_end(stage);
    phase_leave(ctx, outer);
    return ok;
}

double cholesky_workspace_bytes(const struct grid *grid, int64_t n, enum precision precision) {
    /* The PBLAS hold a panel of the local rows and, on several grid rows, a strip of the columns.
     */
    int64_t rows = n / grid->rows + PANEL_WIDTH;
    int64_t columns = grid->rows > 1 ? n / grid->columns : 0;
    int64_t block = grid_block(grid, n);
    return PANEL_WIDTH * (double)precision * (double)rows + STRIP_BYTES * (double)columns +
           tall_solve_bytes(grid, n, panel_width(block), block, precision);
}

bool cholesky_solve(const struct matrix *factor, const struct layout *layout, int64_t columns,
                    double *values) {
    struct pool pool = {.ctx = factor->grid->ctx};
    struct matrix space;
    bool ok = matrix_create(&pool, factor->grid, factor->rows, min64(columns, SOLVE_BATCH),
                            factor->row_cycle.block, factor->precision, STORE_FULL, &space);
    for (int64_t first = 0; ok && first < columns; first += SOLVE_BATCH) {
        struct matrix batch =
            matrix_view(&space, 0, 0, space.rows, min64(SOLVE_BATCH, columns - first));
        ok = matrix_from_rows(&batch, layout, values + first * layout->count);
        if (ok) {
            matrix_solve_triangular('L', 'N', factor, &batch);
            matrix_solve_triangular('L', 'T', factor, &batch);
            ok = matrix_to_rows(&batch, layout, values + first * layout->count);
        }
    }
    pool_release(&pool);
    return ok;
}

bool matrix_diagonal(const struct matrix *matrix, const struct layout *layout, double *diagonal) {
    struct pool pool = {.ctx = matrix->grid->ctx};
    int64_t *rows = NEW(&pool, matrix->local_columns, int64_t);
    double *values = NEW(&pool, matrix->local_columns, double);
    bool ok = agree(pool.ctx);
    int64_t count = 0;
    for (int64_t j = 0; ok && j < matrix->local_columns; j++) {
        int64_t row = cycle_global(matrix->column_cycle, j);
        if (cycle_owner(matrix->row_cycle, row) != matrix->row_cycle.place)
            continue;
        const void *entry = matrix_at(matrix, cycle_count(matrix->row_cycle, row), j);
        values[count] =
            matrix->precision == SINGLE ? *(const float *)entry : *(const double *)entry;
        rows[count++] = row;
    }
    for (int64_t i = 0; i < layout->count; i++)
        diagonal[i] = 0;
    struct route route;
    ok = ok && route_create(&pool, layout, count, rows, &route) &&
         route_add_back(&route, 1, values, diagonal);
    pool_release(&pool);
    return ok;
}
