/* The tall matrix in the host's memory: column-major, with each column padded to whole panels. */
#include "core/collective.h"
#include "kernel/tile_product.h"
#include "solve/linear/preconditioner/tall/type.h"

#include <omp.h>
#include <string.h>

static void *entry_at(const struct tall *l, int64_t row, int64_t column) {
    return (char *)l->values + (row + column * l->stride) * (int64_t)l->precision;
}

static double entry(const struct tall *l, int64_t row, int64_t column) {
    return precision_get(l->precision, l->values, row + column * l->stride);
}

static void set_entry(struct tall *l, int64_t row, int64_t column, double value) {
    precision_put(l->precision, l->values, row + column * l->stride, value);
}

static void allocate(struct tall *l, bool lazily) {
    int64_t entries = l->stride * l->capacity;
    if (!lazily) {
        l->values = pool_allocate(l->pool, entries, l->precision);
        return;
    }
    l->values = pool_reserve_part(l->pool, entries, l->precision, 0);
    pool_use_huge_pages(l->values, (size_t)entries * l->precision);
}

static void free_values(struct tall *l) {
    pool_free(l->pool, l->values);
}

static bool assign_columns(struct tall *l, double factor, struct linear_operator *op,
                           const int64_t *columns) {
    struct pool pool = {.ctx = l->pool->ctx};
    double *entries = NEW(&pool, l->rows * l->columns, double);
    bool ok = agree(pool.ctx) && operator_columns(op, l->columns, columns, entries);
    if (ok) {
#pragma omp parallel for
        for (int64_t j = 0; j < l->columns; j++)
            for (int64_t i = 0; i < l->rows; i++)
                set_entry(l, i, j, entries[i + j * l->rows] * factor);
    }
    pool_release(&pool);
    return ok;
}

static void scale_rows(struct tall *l, const double *scale) {
#pragma omp parallel for
    for (int64_t j = 0; j < l->columns; j++)
        for (int64_t i = 0; i < l->rows; i++)
            set_entry(l, i, j, entry(l, i, j) * scale[i]);
}

/* NULL on failure. */
static void *copy_as(struct pool *pool, enum precision precision, int64_t count,
                     const double *values) {
    void *copy = pool_allocate(pool, count, precision);
    if (!copy)
        return NULL;
    for (int64_t i = 0; i < count; i++)
        precision_put(precision, copy, i, values[i]);
    return copy;
}

static void subtract_product(struct tall *l, const struct tall *a, const double *b) {
    struct pool pool = {.ctx = l->pool->ctx};
    const void *copy = copy_as(&pool, l->precision, l->columns * a->columns, b);
    if (copy)
        dense_multiply_as(l->precision, "NT", l->rows, l->columns, a->columns, -1, a->values,
                          a->stride, copy, l->columns, 1, l->values, l->stride);
    pool_release(&pool);
}

static void will_append(struct tall *l, int64_t count) {
    double entries = (double)(l->stride * (l->columns + count));
    pool_will_write(l->pool, l->values, entries * (double)l->precision);
}

static void append_product(struct tall *l, const struct tall *a, int64_t count, const double *b) {
    struct pool pool = {.ctx = l->pool->ctx};
    const void *copy = copy_as(&pool, l->precision, a->columns * count, b);
    if (copy) {
        dense_multiply_as(l->precision, "NN", l->rows, count, a->columns, 1, a->values, a->stride,
                          copy, a->columns, 0, entry_at(l, 0, l->columns), l->stride);
        l->columns += count;
    }
    pool_release(&pool);
}

static void pick_rows(const struct tall *l, int64_t count, const int64_t *rows, double *out) {
    for (int64_t k = 0; k < count; k++) {
        if (rows[k] < 0)
            continue;
        for (int64_t j = 0; j < l->columns; j++)
            out[k + j * count] = entry(l, rows[k], j);
    }
}

static void copy_by_rows(const struct tall *l, void *out, int64_t stride) {
    enum { WIDTH = 16 }; /* columns at a time, so that both sides stay in cache */
#pragma omp parallel for
    for (int64_t top = 0; top < l->rows; top += TILE)
        for (int64_t left = 0; left < l->columns; left += WIDTH)
            for (int64_t i = top; i < min64(top + TILE, l->rows); i++)
                for (int64_t j = left; j < min64(left + WIDTH, l->columns); j++)
                    precision_put(l->precision, out, i * stride + j, entry(l, i, j));
}

static void subtract_squares(const struct tall *l, int64_t first_column, double *sums) {
#pragma omp parallel for
    for (int64_t top = 0; top < l->rows; top += TILE)
        for (int64_t j = first_column; j < l->columns; j++)
            for (int64_t i = top; i < min64(top + TILE, l->rows); i++) {
                double value = entry(l, i, j);
                sums[i] -= value * value;
            }
}

static double squared_norm(const struct tall *l) {
    enum precision precision = l->precision;
    const void *values = l->values;
    int64_t count = l->stride * l->columns;
    double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) {
        double value = precision_get(precision, values, i);
        sum += value * value;
    }
    return sum;
}

static void gram_in_single(struct pool *pool, const struct tall *l, double *gram) {
    int64_t r = l->columns;
    float *square = NEW(pool, r * r, float);
    if (!square)
        return;
    dense_square_as(SINGLE, 'T', r, l->rows, 1, l->values, l->stride, 0, square, r);
    for (int64_t i = 0; i < r * r; i++)
        gram[i] = square[i];
}

/* Of floats, which are widened a strip of rows at a time. */
static void gram_in_double(struct pool *pool, const struct tall *l, double *gram) {
    double *strip = NEW(pool, TILE * l->columns, double);
    if (!strip)
        return;
    for (int64_t top = 0; top < l->rows; top += TILE) {
        int64_t rows = min64(TILE, l->rows - top);
#pragma omp parallel for
        for (int64_t j = 0; j < l->columns; j++) {
            const float *column = entry_at(l, top, j);
            for (int64_t i = 0; i < rows; i++)
                strip[i + j * TILE] = column[i];
        }
        dense_square_as(DOUBLE, 'T', l->columns, rows, 1, strip, TILE, 1, gram, l->columns);
    }
}

/* Writes the lower triangle of L^T L over zeros. */
static void find_gram(const struct tall *l, enum precision precision, double *gram) {
    struct pool pool = {.ctx = l->pool->ctx};
    if (l->precision == DOUBLE)
        dense_square_as(DOUBLE, 'T', l->columns, l->rows, 1, l->values, l->stride, 0, gram,
                        l->columns);
    else if (precision == DOUBLE)
        gram_in_double(&pool, l, gram);
    else
        gram_in_single(&pool, l, gram);
    pool_release(&pool);
}

static bool factor_capacitance(struct tall *l, enum precision precision) {
    context *ctx = l->pool->ctx;
    int64_t r = l->columns;
    double *capacitance = NEW(l->pool, r * r, double);
    if (capacitance)
        find_gram(l, precision, capacitance);
    if (!agree(ctx) || !capacitance)
        return false;
    sum_across(ctx, capacitance, r * r);
    for (int64_t j = 0; j < r; j++)
        capacitance[j + j * r] += 1;
    l->capacitance = capacitance;
    return dense_cholesky(r, capacitance, r);
}

static void solve_capacitance(const struct tall *l, int64_t vectors, double *values) {
    dense_cholesky_solve(l->columns, vectors, l->capacitance, l->columns, values, l->columns);
}

/* The first of a thread's share of the columns. */
static int64_t first_of_share(const struct tall *l, int64_t thread) {
    return l->columns * thread / omp_get_num_threads();
}

static void multiply_one_transposed(const struct tall *l, const double *in, double *out) {
    const struct simd *simd = simd_select();
#pragma omp parallel
    {
        int64_t first = first_of_share(l, omp_get_thread_num());
        int64_t end = first_of_share(l, omp_get_thread_num() + 1);
        simd->product(l->stride, end - first, entry_at(l, 0, first), l->precision == SINGLE, NULL,
                      NULL, in, out + first);
    }
}

/* The threads' shares are summed in order, so that a run repeats. */
static void multiply_one(const struct tall *l, const double *in, double *out, double *shares) {
    const struct simd *simd = simd_select();
    int64_t stride = l->stride;
#pragma omp parallel
    {
        int64_t team = omp_get_num_threads();
        int64_t thread = omp_get_thread_num();
        int64_t first = first_of_share(l, thread);
        int64_t end = first_of_share(l, thread + 1);
        double *share = shares + thread * stride;
        memset(share, 0, (size_t)stride * sizeof *share);
        simd->product(stride, end - first, entry_at(l, 0, first), l->precision == SINGLE,
                      in + first, share, NULL, NULL);
#pragma omp barrier
#pragma omp for
        for (int64_t i = 0; i < stride; i++)
            for (int64_t t = 0; t < team; t++)
                out[i] += shares[i + t * stride];
    }
}

/* Narrow enough for every thread to have columns of its own. */
static int64_t tile_width(const struct tall *l) {
    return min64(TILE, ceil_div(l->columns, omp_get_max_threads()));
}

/* Copies the tile whose corner is (top, left) to the thread's workspace, and multiplies by it. */
static void multiply_tile(const struct tall *l, const struct simd *simd, int64_t top, int64_t left,
                          int64_t width, const struct tile_product *product, double *workspace) {
    int64_t size = l->precision;
    int64_t rows = min64(TILE, l->stride - top);
    int64_t columns = min64(width, l->columns - left);
    char *tile = (char *)workspace + omp_get_thread_num() * TILE_AREA * size;
    for (int64_t j = 0; j < columns; j++)
        memcpy(tile + j * rows * size, entry_at(l, top, left + j), (size_t)(rows * size));
    tile_multiply(simd, rows, columns, tile, l->precision, product);
}

static void multiply_transposed(const struct tall *l, int64_t vectors, const double *in,
                                double *out, double *workspace) {
    if (vectors == 1) {
        multiply_one_transposed(l, in, out);
        return;
    }
    const struct simd *simd = simd_select();
    int64_t width = tile_width(l);
#pragma omp parallel for schedule(dynamic)
    for (int64_t left = 0; left < l->columns; left += width)
        for (int64_t top = 0; top < l->rows; top += TILE) {
            struct tile_product product = {.vectors = vectors,
                                           .row_stride = l->stride,
                                           .column_stride = l->columns,
                                           .row_in = in + top,
                                           .column_out = out + left};
            multiply_tile(l, simd, top, left, width, &product, workspace);
        }
}

static void multiply(const struct tall *l, int64_t vectors, const double *in, double *out,
                     double *workspace) {
    if (vectors == 1) {
        multiply_one(l, in, out, workspace);
        return;
    }
    const struct simd *simd = simd_select();
    int64_t width = tile_width(l);
#pragma omp parallel for schedule(dynamic)
    for (int64_t top = 0; top < l->rows; top += TILE)
        for (int64_t left = 0; left < l->columns; left += width) {
            struct tile_product product = {.vectors = vectors,
                                           .row_stride = l->stride,
                                           .column_stride = l->columns,
                                           .column_in = in + left,
                                           .row_out = out + top};
            multiply_tile(l, simd, top, left, width, &product, workspace);
        }
}

const struct tall_type host_tall = {.allocate = allocate,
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
