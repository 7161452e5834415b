#include "linalg/entries.h"

#include "core/collective.h"
#include "device/arrays.h"
#include "linalg/device/residence.h"
#include "linalg/local.h"

#include <string.h>

enum { WIDEST_PRODUCT = 512, SQUARED_COLUMNS = 256 };

void matrix_put_tile(const struct matrix *matrix, const struct tile *tile, double factor) {
    for (int64_t j = 0; j < tile->columns; j++) {
        const double *values = tile->values + j * tile->stride;
        void *target = matrix_at(matrix, tile->row, tile->column + j);
        if (matrix->precision == DOUBLE)
            for (int64_t i = tile_top(tile, j); i < tile->rows; i++)
                ((double *)target)[i] = factor * values[i];
        else
            for (int64_t i = tile_top(tile, j); i < tile->rows; i++)
                ((float *)target)[i] = (float)(factor * values[i]);
    }
}

void matrix_get_tile(const struct matrix *matrix, const struct tile *tile) {
    memset(tile->values, 0, (size_t)(tile->stride * tile->columns) * sizeof(double));
    for (int64_t j = 0; j < tile->columns; j++) {
        int64_t top = tile_top(tile, j);
        memcpy(tile->values + top + j * tile->stride,
               matrix_at(matrix, tile->row + top, tile->column + j),
               (size_t)(tile->rows - top) * sizeof(double));
    }
}

int64_t matrix_own_columns(const struct matrix *matrix, int64_t *columns) {
    for (int64_t j = 0; j < matrix->local_columns; j++)
        columns[j] = cycle_global(matrix->column_cycle, j);
    return matrix->local_columns;
}

static int64_t top_of(const struct matrix *matrix, enum storage storage, int64_t column) {
    return storage == STORE_LOWER ? first_lower_row(matrix, column) : 0;
}

void matrix_map(const struct matrix *matrix, enum storage storage, entry_map *map,
                const void *state) {
    matrix_to_host(matrix);
    for (int64_t j = 0; j < matrix->local_columns; j++) {
        int64_t column = cycle_global(matrix->column_cycle, j);
        double *values = matrix_at(matrix, 0, j);
        for (int64_t i = top_of(matrix, storage, j); i < matrix->local_rows; i++)
            values[i] = map(state, cycle_global(matrix->row_cycle, i), column, values[i]);
    }
}

void matrix_shift(const struct matrix *from, double shift, const struct matrix *to) {
    if (matrices_gather(0, from, to, NULL)) {
        context *ctx = to->grid->ctx;
        device_copy(ctx, LOWER_ONLY, 1, matrix_array(from), matrix_array(to));
        device_add_number(ctx, shift, device_diagonal(matrix_array(to)));
        return;
    }
    for (int64_t j = 0; j < from->local_columns; j++) {
        int64_t top = first_lower_row(from, j);
        double *values = matrix_at(to, top, j);
        if (from != to)
            memcpy(values, matrix_at(from, top, j),
                   (size_t)(from->local_rows - top) * sizeof *values);
        if (holds_diagonal(from, j))
            values[0] += shift;
    }
}

void matrix_scale_columns(const struct matrix *from, const double *factors,
                          const struct matrix *to) {
    matrix_to_host(from);
    matrix_to_host(to);
#pragma omp parallel for
    for (int64_t j = 0; j < from->local_columns; j++) {
        double factor = factors[cycle_global(from->column_cycle, j)];
        const double *values = matrix_at(from, 0, j);
        double *scaled = matrix_at(to, 0, j);
        for (int64_t i = 0; i < from->local_rows; i++)
            scaled[i] = factor * values[i];
    }
}

void matrix_column_squares(const struct matrix *matrix, enum storage storage, double *squares) {
    if (matrix->on_device) {
        enum triangle part = storage == STORE_LOWER ? LOWER_ONLY : BOTH_TRIANGLES;
        device_measure_columns(matrix->grid->ctx, REDUCE_SQUARES, part, matrix_array(matrix),
                               squares);
        return;
    }
    memset(squares, 0, (size_t)matrix->columns * sizeof *squares);
#pragma omp parallel for schedule(static, 16)
    for (int64_t j = 0; j < matrix->local_columns; j++) {
        const double *column = matrix_at(matrix, 0, j);
        int64_t top = top_of(matrix, storage, j);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = top; i < matrix->local_rows; i++)
            sum += column[i] * column[i];
        squares[cycle_global(matrix->column_cycle, j)] = sum;
    }
    sum_across(matrix->grid->ctx, squares, matrix->columns);
}

bool matrix_diagonal(const struct matrix *matrix, const struct layout *layout, double *diagonal) {
    struct pool pool = {.ctx = matrix->grid->ctx};
    if (matrix->on_device) {
        device_measure_columns(pool.ctx, REDUCE_SUM, BOTH_TRIANGLES,
                               device_diagonal(matrix_array(matrix)), diagonal);
        return agree(pool.ctx);
    }
    double *values = NEW(&pool, matrix->local_columns, double);
    struct side side;
    bool ok =
        side_create(&pool, matrix->grid, SIDE_COLUMNS, layout, matrix->column_cycle.block, &side);
    memset(diagonal, 0, (size_t)layout->count * sizeof *diagonal);
    if (ok) {
        for (int64_t j = 0; j < matrix->local_columns; j++)
            if (holds_diagonal(matrix, j))
                values[j] = matrix_entry(matrix, first_lower_row(matrix, j), j);
        side_reduce(&side, 1, values, diagonal);
    }
    pool_release(&pool);
    return ok;
}

static void multiply_squares(const struct matrix *a, int64_t columns, const double *in,
                             double *squares, double *out) {
    int64_t rows = a->local_rows;
    for (int64_t first = 0; first < a->local_columns; first += SQUARED_COLUMNS) {
        int64_t width = min64(SQUARED_COLUMNS, a->local_columns - first);
#pragma omp parallel for
        for (int64_t j = 0; j < width; j++) {
            const double *column = matrix_at(a, 0, first + j);
            for (int64_t i = 0; i < rows; i++)
                squares[i + j * rows] = column[i] * column[i];
        }
        dense_multiply("NN", rows, columns, width, 1, squares, rows, in + first, a->local_columns,
                       first > 0, out, rows);
    }
}

bool matrix_times(const struct matrix *a, const struct tiling *tiling, const struct layout *layout,
                  char op, int64_t columns, const double *in, double *out) {
    matrix_to_host(a);
    const struct side *from = op == 'T' ? &tiling->rows : &tiling->columns;
    const struct side *to = op == 'T' ? &tiling->columns : &tiling->rows;
    struct pool pool = {.ctx = a->grid->ctx};
    int64_t step = ceil_div(columns, 1 + columns / (WIDEST_PRODUCT + 1));
    double *factor = NEW(&pool, step * from->count, double);
    double *product = NEW(&pool, step * to->count, double);
    double *squares = NEW(&pool, op == 'S' ? SQUARED_COLUMNS * to->count : 0, double);
    memset(out, 0, (size_t)(layout->count * columns) * sizeof *out);
    bool ok = agree(pool.ctx);
    for (int64_t first = 0; ok && first < columns; first += step) {
        int64_t count = min64(step, columns - first);
        side_broadcast(from, count, in + first * layout->count, factor);
        if (op == 'S')
            multiply_squares(a, count, factor, squares, product);
        else if (from->count > 0)
            dense_multiply(op == 'N' ? "NN" : "TN", to->count, count, from->count, 1, a->data,
                           a->stride, factor, from->count, 0, product, to->count);
        side_reduce(to, count, product, out + first * layout->count);
    }
    pool_release(&pool);
    return ok;
}

bool matrix_subtract_outer(const struct matrix *a, const struct tiling *tiling, const double *u,
                           const double *v) {
    matrix_to_host(a);
    struct pool pool = {.ctx = a->grid->ctx};
    double *left = NEW(&pool, a->local_rows, double);
    double *right = NEW(&pool, a->local_columns, double);
    bool ok = agree(pool.ctx);
    if (ok) {
        side_broadcast(&tiling->rows, 1, u, left);
        side_broadcast(&tiling->columns, 1, v, right);
        dense_multiply("NT", a->local_rows, a->local_columns, 1, -1, left, a->local_rows, right,
                       a->local_columns, 1, a->data, a->stride);
    }
    pool_release(&pool);
    return ok;
}
