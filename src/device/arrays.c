#include "device/arrays.h"

#include "device/program.h"

enum { BUSY_THREADS = 1 << 20, SHORTEST_SLICE = 64 };

void device_copy_checked(context *ctx, enum triangle part, double factor, struct device_array from,
                         struct device_array to, double *flag) {
    LAUNCH(ctx, copy_entries, grid_over(to.rows, to.columns), INTEGER(to.rows), INTEGER(to.columns),
           INTEGER(part), REAL(factor), ARRAY(from), ARRAY(to), POINTER(flag));
}

void device_copy(context *ctx, enum triangle part, double factor, struct device_array from,
                 struct device_array to) {
    device_copy_checked(ctx, part, factor, from, to, NULL);
}

static void set_or_add(context *ctx, bool adds, double value, struct device_array a) {
    LAUNCH(ctx, put_number, grid_over(a.rows, a.columns), INTEGER(a.rows), INTEGER(a.columns),
           INTEGER(adds), REAL(value), ARRAY(a));
}

void device_fill(context *ctx, double value, struct device_array a) {
    set_or_add(ctx, false, value, a);
}

void device_add_number(context *ctx, double value, struct device_array a) {
    set_or_add(ctx, true, value, a);
}

void device_scale(context *ctx, const double *left, const double *right, struct device_array a) {
    LAUNCH(ctx, scale_entries, grid_over(a.rows, a.columns), INTEGER(a.rows), INTEGER(a.columns),
           POINTER(left), POINTER(right), ARRAY(a));
}

static void combine(context *ctx, bool adds, struct device_array b, struct device_array a) {
    LAUNCH(ctx, combine_entries, grid_over(a.rows, a.columns), INTEGER(a.rows), INTEGER(a.columns),
           INTEGER(adds), ARRAY(b), ARRAY(a));
}

void device_add(context *ctx, struct device_array b, struct device_array a) {
    combine(ctx, true, b, a);
}

void device_multiply_entries(context *ctx, struct device_array b, struct device_array a) {
    combine(ctx, false, b, a);
}

void device_pick_rows(context *ctx, struct device_array from, const int64_t *rows,
                      struct device_array to) {
    struct pool pool = {.ctx = ctx};
    const void *listed = device_copy_bytes(&pool, rows, to.rows * (int64_t)sizeof *rows);
    LAUNCH(ctx, pick_rows, grid_over(to.rows, to.columns), INTEGER(to.rows), INTEGER(to.columns),
           POINTER(listed), ARRAY(from), ARRAY(to));
    pool_release(&pool);
}

void device_reduce_columns(context *ctx, enum reduction how, enum triangle part,
                           struct device_array a, struct device_array with,
                           struct device_array out) {
    struct launch_grid grid = {.down = a.columns, .across = out.columns, .threads = BLOCK_THREADS};
    LAUNCH(ctx, reduce_columns, grid, INTEGER(a.rows), INTEGER(how), INTEGER(part), ARRAY(a),
           POINTER(with.data), INTEGER(with.stride), POINTER(out.data), INTEGER(out.stride));
}

static void reduce_slices(context *ctx, int64_t slices, enum reduction how, struct device_array a,
                          struct device_array with, struct device_array out) {
    struct launch_grid grid = {
        .down = ceil_div(a.rows, BLOCK_THREADS), .across = out.columns, .threads = BLOCK_THREADS};
    LAUNCH(ctx, reduce_rows, grid, INTEGER(a.rows), INTEGER(a.columns), INTEGER(slices),
           INTEGER(how), ARRAY(a), POINTER(with.data), INTEGER(with.stride), POINTER(out.data),
           INTEGER(out.stride));
}

/* A thread for each row is too few to keep a card's memory busy, so long rows are cut up. */
void device_reduce_rows(context *ctx, enum reduction how, struct device_array a,
                        struct device_array with, struct device_array out) {
    int64_t slices = min64(BUSY_THREADS / max64(a.rows, 1), a.columns / SHORTEST_SLICE);
    if (slices <= 1) {
        reduce_slices(ctx, 1, how, a, with, out);
        return;
    }
    struct pool pool = {.ctx = ctx};
    struct device_array parts = device_zeros(&pool, a.rows, slices * out.columns, DOUBLE);
    reduce_slices(ctx, slices, how, a, with, parts);
    for (int64_t c = 0; c < out.columns; c++)
        reduce_slices(ctx, 1, REDUCE_SUM, device_columns(parts, c * slices, slices), with,
                      device_columns(out, c, 1));
    pool_release(&pool);
}

void device_measure_columns(context *ctx, enum reduction how, enum triangle part,
                            struct device_array a, double *out) {
    struct pool pool = {.ctx = ctx};
    struct device_array results = device_zeros(&pool, a.columns, 1, DOUBLE);
    device_reduce_columns(ctx, how, part, a, (struct device_array){0}, results);
    device_download(ctx, results, out, a.columns);
    pool_release(&pool);
}
