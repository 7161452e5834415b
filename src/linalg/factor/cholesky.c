/* A = L L^T, a panel of columns at a time. Several ranks look right, in lookahead.c. One rank
 * looks left: with the finished columns [L1; L2] beside the panel [A11; A21], its part of the
 * factor is L11 = chol(A11 - L1 L1^T),   L21 = (A21 - L2 L1^T) L11^-T. */
#include "linalg/factor/cholesky.h"

#include "core/collective.h"
#include "core/progress.h"
#include "device/dense.h"
#include "linalg/blas/core.h"
#include "linalg/cost.h"
#include "linalg/device/residence.h"
#include "linalg/factor/lookahead.h"
#include "linalg/factor/panel_store.h"
#include "linalg/local.h"
#include "linalg/pblas.h"
#include "linalg/redistribute.h"
#include "linalg/subnormal.h"

#include <math.h>

enum {
    PANEL_WIDTH = 512,
    MOST_BLOCKS = 8,
    STRIP_BYTES = 2048,
    SOLVE_BATCH = 1024,
    DEVICE_PANELS = 16
};

/* In a factorisation, a rank sends this many n^2 bytes, over P, to the rest of its grid row; and
 * likewise along its column. Fitted to counts on 4 to 64 ranks. */
static const double traffic = 4.1;

/* The columns between two steps of progress. All ranks meet at each, so each grid column should
 * have had its turn to factor. */
static int64_t panel_width(const struct matrix *a) {
    int64_t block = a->column_cycle.block;
    return block * max64(min64(a->column_cycle.places, MOST_BLOCKS), PANEL_WIDTH / block);
}

/* One left-looking step. Returns the panel's first bad row, or -1. */
static int64_t factor_panel(const struct matrix *a, int64_t first, int64_t width) {
    int64_t below = a->rows - first - width;
    struct matrix diagonal = matrix_view(a, first, first, width, width);
    struct matrix left = matrix_view(a, first, 0, width, first);
    if (first > 0)
        matrix_square('N', -1, &left, 1, &diagonal);
    int64_t bad = matrix_factor_block(&diagonal);
    if (bad >= 0)
        return first + bad;
    if (below > 0) {
        struct matrix panel = matrix_view(a, first + width, first, below, width);
        struct matrix below_left = matrix_view(a, first + width, 0, below, first);
        if (first > 0)
            matrix_multiply("NT", -1, &below_left, &left, 1, &panel);
        matrix_solve_triangular('R', 'T', &diagonal, &panel);
    }
    return -1;
}

/* cuSOLVER is quickest on the whole matrix, but a checkpoint needs steps. */
static int64_t device_panel_width(const struct matrix *a, bool checkpointed) {
    int64_t width = panel_width(a);
    return checkpointed ? width * max64(1, a->rows / DEVICE_PANELS / width) : max64(a->rows, 1);
}

/* A loop over views, and not one pdpotrf, reports progress, can be checkpointed, and lifts that
 * routine's ceiling of 2^31 local elements. */
bool cholesky_factor(const struct matrix *a, int64_t *bad_row) {
    context *ctx = a->grid->ctx;
    int64_t width = panel_width(a);
    double flops = pow((double)a->rows, 3) / 3;
    blas_warn_of_core(ctx, flops);
    enum phase outer = phase_enter(ctx, PHASE_FACTOR);
    struct stage *stage = NULL;
    int64_t done = 0;
    bool ok = panels_begin(a, &stage, &done);
    struct pool pool = {.ctx = ctx};
    struct lookahead *lookahead = NULL;
    if (matrix_place_for(flops, a, "the factorisation"))
        width = device_panel_width(a, stage != NULL);
    bool flushed = subnormals_flush(true);
    if (ok && !matrix_is_local(a)) {
        lookahead = lookahead_create(&pool, a, done);
        ok = lookahead != NULL;
    }
    *bad_row = -1;
    for (int64_t first = done; ok && first < a->rows; first += width) {
        double share = (double)first / (double)a->rows;
        panels_offer(stage, first);
        ok = progress_step(ctx, "factoring", share * share * (3 - 2 * share));
        int64_t end = min64(first + width, a->rows);
        if (ok && lookahead)
            *bad_row = lookahead_factor(lookahead, end);
        else if (ok)
            *bad_row = factor_panel(a, first, end - first);
        if (*bad_row >= 0)
            break;
    }
    pool_release(&pool);
    subnormals_flush(flushed);
    ok = ok && matrix_finish(a);
    if (ok && *bad_row < 0) {
        panels_offer(stage, a->rows);
        ok = stage_last_step(stage);
    }
    stage_end(stage);
    phase_leave(ctx, outer);
    return ok;
}

double cholesky_panel_bytes(struct placement place, int64_t n, enum precision precision) {
    return grid_ranks(place) == 1 ? 0 : lookahead_bytes(place, n, precision);
}

double cholesky_workspace_bytes(struct placement place, int64_t n, enum precision precision) {
    if (grid_ranks(place) == 1)
        return 0;
    /* To solve, the PBLAS hold a panel of the local rows and, on several grid rows, a strip of the
     * columns. */
    int64_t rows = n / place.rows + PANEL_WIDTH;
    int64_t columns = place.rows > 1 ? n / place.columns : 0;
    double solving = PANEL_WIDTH * (double)precision * (double)rows + STRIP_BYTES * (double)columns;
    return fmax(solving, cholesky_panel_bytes(place, n, precision));
}

struct estimate cholesky_estimate(struct placement place, int64_t n, enum precision precision) {
    int64_t block = grid_block(place, n);
    double triangle = (double)n * (double)n / 2;
    double width = (double)precision / DOUBLE;
    double others = place.rows + place.columns - 2;
    struct work even = {.flops = width * triangle * (double)n * 2 / 3,
                        .entries = triangle,
                        .filled = triangle * (double)precision};
    even = dense_work(place, precision, 2 * triangle * (double)precision, even);
    struct work messages = {.sent = traffic * 2 * triangle * width * others / grid_ranks(place)};
    double imbalance = 1 + 2 * (double)block * others / (double)n;
    double panels = cholesky_panel_bytes(place, n, precision);
    return (struct estimate){.bytes =
                                 matrix_bytes(place, n, n, block, precision, STORE_LOWER) + panels,
                             .spare = cholesky_workspace_bytes(place, n, precision) - panels,
                             .saved = triangle * (double)precision,
                             .work = work_plus(messages, imbalance, even),
                             .unindexable = !matrix_indexable(place, n, n, block)};
}

static bool solve(const struct matrix *factor, const struct matrix *later, const char *ops,
                  const struct layout *layout, int64_t columns, double *values) {
    struct pool pool = {.ctx = factor->grid->ctx};
    struct matrix *batch =
        matrix_create(&pool, factor->grid, factor->rows, min64(columns, SOLVE_BATCH),
                      factor->row_cycle.block, factor->precision, STORE_FULL);
    bool ok = batch != NULL;
    for (int64_t first = 0; ok && first < columns; first += SOLVE_BATCH) {
        matrix_resize(batch, factor->rows, min64(SOLVE_BATCH, columns - first));
        ok = matrix_from_rows(batch, layout, values + first * layout->count);
        for (const char *op = ops; ok && *op; op++)
            matrix_solve_triangular('L', *op, op == ops ? factor : later, batch);
        ok = ok && matrix_to_rows(batch, layout, values + first * layout->count);
    }
    pool_release(&pool);
    return ok;
}

bool cholesky_solve(const struct matrix *factor, const char *ops, const struct layout *layout,
                    int64_t columns, double *values) {
    return solve(factor, factor, ops, layout, columns, values);
}

bool cholesky_solve_twice(const struct matrix *inner, const struct matrix *outer, char op,
                          const struct layout *layout, int64_t columns, double *values) {
    return solve(inner, outer, (char[]){op, op, '\0'}, layout, columns, values);
}
