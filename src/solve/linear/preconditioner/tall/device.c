/* The tall matrix in the GPU's memory. */
#include "device/device.h"
#include "core/collective.h"
#include "device/arrays.h"
#include "device/dense.h"
#include "kernel/tile_product.h"
#include "solve/linear/preconditioner/tall/type.h"

/* Memory on a GPU is not lazy, so a reserve starts at this fraction of its capacity. */
enum { FIRST_FRACTION = 8, STRIP_VALUES = 1 << 23 };

static context *context_of(const struct tall *l) {
    return l->pool->ctx;
}

static struct device_array array_of(const struct tall *l) {
    return (struct device_array){.data = l->values,
                                 .rows = l->rows,
                                 .columns = l->columns,
                                 .stride = max64(l->stride, 1),
                                 .precision = l->precision};
}

static int64_t bytes_for(const struct tall *l, int64_t columns) {
    return l->stride * columns * (int64_t)l->precision;
}

static void close_pool(void *pool) {
    pool_release(pool);
}

static bool open_device_pool(struct tall *l) {
    l->device_pool = pool_allocate_closing(l->pool, sizeof *l->device_pool, close_pool);
    if (l->device_pool)
        l->device_pool->ctx = context_of(l);
    return l->device_pool != NULL;
}

static void allocate(struct tall *l, bool lazily) {
    int64_t columns = lazily ? l->capacity / FIRST_FRACTION : l->capacity;
    if (open_device_pool(l))
        l->values = device_allocate(l->device_pool, bytes_for(l, columns));
}

static void free_values(struct tall *l) {
    pool_release(l->device_pool);
}

static void will_append(struct tall *l, int64_t count) {
    int64_t first_room = l->capacity / FIRST_FRACTION;
    if (l->is_whole || l->columns + count <= first_room)
        return;
    struct device_array old = array_of(l);
    struct pool earlier = *l->device_pool;
    *l->device_pool = (struct pool){.ctx = earlier.ctx};
    l->values = device_allocate(l->device_pool, bytes_for(l, l->capacity));
    l->is_whole = true;
    device_copy(earlier.ctx, BOTH_TRIANGLES, 1, old, array_of(l));
    pool_release(&earlier);
}

void tall_move_to_device(struct tall *l) {
    if (l->rows * l->columns < TALL_LEAST_ON_DEVICE || !device_in_use(context_of(l)) ||
        !open_device_pool(l))
        return;
    double capacitance = 2 * sizeof(double) * (double)(l->columns * l->columns);
    if ((double)bytes_for(l, l->columns) + capacitance > device_room(context_of(l)))
        return;
    void *on_host = l->values;
    l->type = &device_tall;
    l->values = device_allocate(l->device_pool, bytes_for(l, l->columns));
    device_upload(context_of(l), on_host, l->stride, array_of(l));
    pool_free(l->pool, on_host);
}

/* In a precision, which may be its own. */
static struct device_array converted(struct pool *pool, struct device_array a,
                                     enum precision precision) {
    if (a.precision == precision)
        return a;
    struct device_array copy = device_array_create(pool, a.rows, a.columns, precision);
    device_copy(pool->ctx, BOTH_TRIANGLES, 1, a, copy);
    return copy;
}

/* The rows of a strip of L that can be held beside it in doubles. */
static int64_t strip_rows(const struct tall *l) {
    double values = fmin(STRIP_VALUES, device_budget(context_of(l)) / 40 / sizeof(double));
    return max64(PANEL, (int64_t)values / max64(l->columns, 1));
}

struct column_assignment {
    struct tall *l;
    double factor;
};

static void put_tile(const struct device_tile *tile, void *state) {
    const struct column_assignment *to = state;
    device_copy(context_of(to->l), BOTH_TRIANGLES, to->factor, tile->values,
                device_part(array_of(to->l), tile->row, tile->column, tile->values.rows,
                            tile->values.columns));
}

static bool assign_columns(struct tall *l, double factor, struct linear_operator *op,
                           const int64_t *columns) {
    struct column_assignment to = {.l = l, .factor = factor};
    if (operator_is_on_device(op))
        return operator_sweep_on_device(op, l->columns, columns, put_tile, &to);
    struct pool pool = {.ctx = context_of(l)};
    double *entries = NEW(&pool, l->rows * l->columns, double);
    bool ok = agree(pool.ctx) && operator_columns(op, l->columns, columns, entries);
    if (ok)
        put_tile(
            &(struct device_tile){.values = device_copy_of(&pool, l->rows, l->columns, entries)},
            &to);
    pool_release(&pool);
    return ok;
}

static void scale_rows(struct tall *l, const double *scale) {
    struct pool pool = {.ctx = context_of(l)};
    device_scale(pool.ctx, device_copy_of(&pool, l->rows, 1, scale).data, NULL, array_of(l));
    pool_release(&pool);
}

static void subtract_product(struct tall *l, const struct tall *a, const double *b) {
    struct pool pool = {.ctx = context_of(l)};
    struct device_array sent = device_copy_of(&pool, l->columns, a->columns, b);
    device_multiply(pool.ctx, "NT", -1, array_of(a), converted(&pool, sent, l->precision), 1,
                    array_of(l));
    pool_release(&pool);
}

static void append_product(struct tall *l, const struct tall *a, int64_t count, const double *b) {
    struct pool pool = {.ctx = context_of(l)};
    struct device_array sent = device_copy_of(&pool, a->columns, count, b);
    device_multiply(pool.ctx, "NN", 1, array_of(a), converted(&pool, sent, l->precision), 0,
                    device_columns(array_of(l), l->columns, count));
    l->columns += count;
    pool_release(&pool);
}

static void pick_rows(const struct tall *l, int64_t count, const int64_t *rows, double *out) {
    struct pool pool = {.ctx = context_of(l)};
    struct device_array picked = device_array_create(&pool, count, l->columns, DOUBLE);
    device_pick_rows(pool.ctx, array_of(l), rows, picked);
    device_download(pool.ctx, picked, out, count);
    pool_release(&pool);
}

/* The host turns each strip. */
static void copy_by_rows(const struct tall *l, void *out, int64_t stride) {
    struct pool pool = {.ctx = context_of(l)};
    int64_t step = min64(strip_rows(l), l->rows);
    struct tall strip = *l;
    strip.stride = step;
    strip.values = pool_allocate(&pool, step * l->columns, l->precision);
    for (int64_t top = 0; strip.values && top < l->rows; top += step) {
        strip.rows = min64(step, l->rows - top);
        device_download(pool.ctx, device_rows(array_of(l), top, strip.rows), strip.values, step);
        host_tall.copy_by_rows(&strip, (char *)out + top * stride * (int64_t)l->precision, stride);
    }
    pool_release(&pool);
}

static void subtract_squares(const struct tall *l, int64_t first_column, double *sums) {
    struct pool pool = {.ctx = context_of(l)};
    struct device_array negated = device_copy_of(&pool, l->rows, 1, sums);
    device_copy(pool.ctx, BOTH_TRIANGLES, -1, negated, negated);
    device_reduce_rows(pool.ctx, REDUCE_SQUARES,
                       device_columns(array_of(l), first_column, l->columns - first_column),
                       (struct device_array){0}, negated);
    device_copy(pool.ctx, BOTH_TRIANGLES, -1, negated, negated);
    device_download(pool.ctx, negated, sums, l->rows);
    pool_release(&pool);
}

static double squared_norm(const struct tall *l) {
    struct pool pool = {.ctx = context_of(l)};
    double *squares = NEW(&pool, l->columns, double);
    double sum = 0;
    if (squares)
        device_measure_columns(pool.ctx, REDUCE_SQUARES, BOTH_TRIANGLES, array_of(l), squares);
    for (int64_t j = 0; squares && j < l->columns; j++)
        sum += squares[j];
    pool_release(&pool);
    return sum;
}

static struct device_array capacitance_of(const struct tall *l) {
    return (struct device_array){.data = l->capacitance,
                                 .rows = l->columns,
                                 .columns = l->columns,
                                 .stride = max64(l->columns, 1),
                                 .precision = DOUBLE};
}

/* Adds the lower triangle of L^T L. Floats are widened a strip of rows at a time. */
static void add_gram(const struct tall *l, enum precision precision, struct device_array gram) {
    struct pool pool = {.ctx = context_of(l)};
    if (l->precision == SINGLE && precision == SINGLE) {
        struct device_array square = device_zeros(&pool, l->columns, l->columns, SINGLE);
        device_square(pool.ctx, 'T', 1, array_of(l), 1, square);
        device_add(pool.ctx, square, gram);
        pool_release(&pool);
        return;
    }
    int64_t step = l->precision == DOUBLE ? l->rows : strip_rows(l);
    for (int64_t top = 0; top < l->rows; top += step) {
        struct device_array strip = device_rows(array_of(l), top, min64(step, l->rows - top));
        device_square(pool.ctx, 'T', 1, converted(&pool, strip, DOUBLE), 1, gram);
        pool_release(&pool);
    }
}

static bool factor_capacitance(struct tall *l, enum precision precision) {
    context *ctx = context_of(l);
    int64_t r = l->columns;
    struct pool pool = {.ctx = ctx};
    l->capacitance = device_allocate(l->device_pool, r * r * (int64_t)sizeof(double));
    double *on_host = NEW(&pool, ctx->ranks > 1 ? r * r : 0, double);
    struct device_array gram = capacitance_of(l);
    device_fill(ctx, 0, gram);
    add_gram(l, precision, gram);
    bool ok = agree(ctx);
    if (ok && ctx->ranks > 1) {
        device_download(ctx, gram, on_host, r);
        sum_across(ctx, on_host, r * r);
        device_upload(ctx, on_host, r, gram);
    }
    pool_release(&pool);
    device_add_number(ctx, 1, device_diagonal(gram));
    return ok && device_cholesky(ctx, gram) < 0;
}

static void solve_capacitance(const struct tall *l, int64_t vectors, double *values) {
    struct pool pool = {.ctx = context_of(l)};
    struct device_array x = device_copy_of(&pool, l->columns, vectors, values);
    device_solve_triangular(pool.ctx, 'L', 'N', capacitance_of(l), x);
    device_solve_triangular(pool.ctx, 'L', 'T', capacitance_of(l), x);
    device_download(pool.ctx, x, values, l->columns);
    pool_release(&pool);
}

/* out += op(L) in. Floats are read as they are for a few vectors, and widened for more. */
static void add_product(const struct tall *l, char op, struct device_array in,
                        struct device_array out) {
    struct pool pool = {.ctx = context_of(l)};
    if (in.columns <= FEW_VECTORS && op == 'T') {
        device_reduce_columns(pool.ctx, REDUCE_PRODUCTS, BOTH_TRIANGLES, array_of(l), in, out);
        return;
    }
    if (in.columns <= FEW_VECTORS && l->precision == SINGLE) {
        device_reduce_rows(pool.ctx, REDUCE_PRODUCTS, array_of(l), in, out);
        return;
    }
    int64_t step = l->precision == DOUBLE ? l->rows : strip_rows(l);
    for (int64_t top = 0; top < l->rows; top += step) {
        int64_t rows = min64(step, l->rows - top);
        struct device_array strip = converted(&pool, device_rows(array_of(l), top, rows), DOUBLE);
        if (op == 'T')
            device_multiply(pool.ctx, "TN", 1, strip, device_rows(in, top, rows), 1, out);
        else
            device_multiply(pool.ctx, "NN", 1, strip, in, 1, device_rows(out, top, rows));
        pool_release(&pool);
    }
}

static void multiply_as(const struct tall *l, char op, int64_t vectors, const double *in,
                        double *out) {
    struct pool pool = {.ctx = context_of(l)};
    struct device_array tall = device_array_create(&pool, l->rows, vectors, DOUBLE);
    struct device_array small = device_array_create(&pool, l->columns, vectors, DOUBLE);
    device_upload(pool.ctx, op == 'T' ? in : out, l->stride, tall);
    device_upload(pool.ctx, op == 'T' ? out : in, l->columns, small);
    if (op == 'T') {
        add_product(l, op, tall, small);
        device_download(pool.ctx, small, out, l->columns);
    } else {
        add_product(l, op, small, tall);
        device_download(pool.ctx, tall, out, l->stride);
    }
    pool_release(&pool);
}

static void multiply_transposed(const struct tall *l, int64_t vectors, const double *in,
                                double *out, double *workspace) {
    (void)workspace;
    multiply_as(l, 'T', vectors, in, out);
}

static void multiply(const struct tall *l, int64_t vectors, const double *in, double *out,
                     double *workspace) {
    (void)workspace;
    multiply_as(l, 'N', vectors, in, out);
}

const struct tall_type device_tall = {.allocate = allocate,
                                      .free = free_values,
                                      .assign_columns = assign_columns,
                                      .scale_rows = scale_rows,
                                      .subtract_product = subtract_product,
                                      .will_append = will_append,
                                      .append_product = append_product,
                                      .pick_rows = pick_rows,
                                      .copy_by_rows = copy_by_rows,
                                      .subtract_squares = subtract_squares,
                                      .squared_norm = squared_norm,
                                      .factor_capacitance = factor_capacitance,
                                      .solve_capacitance = solve_capacitance,
                                      .multiply_transposed = multiply_transposed,
                                      .multiply = multiply};
