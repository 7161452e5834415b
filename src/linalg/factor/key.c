#include "linalg/factor/key.h"

#include "core/collective.h"
#include "core/random.h"
#include "device/arrays.h"
#include "linalg/device/residence.h"

#include <stdio.h>

/* The sums of a local column's entries from `top` on: with the signs, and of their squares. */
static void sum_column(const struct matrix *a, int64_t top, int64_t j, const double *signs,
                       double unit, double sums[2]) {
    double projection = 0;
    double square = 0;
#define SUM_AS(type)                                                                               \
    _Pragma("omp simd reduction(+ : projection, square)") for (int64_t i = top; i < a->local_rows; \
                                                               i++) {                              \
        double value = unit * ((const type *)column)[i];                                           \
        projection += signs[i] * value;                                                            \
        square += value * value;                                                                   \
    }
    const void *column = matrix_at(a, 0, j);
    if (a->precision == SINGLE) {
        SUM_AS(float)
    } else {
        SUM_AS(double)
    }
#undef SUM_AS
    sums[0] = projection;
    sums[1] = square;
}

/* Both sums of every local column's lower triangle. A GPU scales only the sums, which is safe for
 * entries whose squares are far from the ends of the range. */
static void sum_columns(const struct matrix *a, const double *signs, double unit,
                        double *projections, double *squares) {
    struct pool pool = {.ctx = a->grid->ctx};
    if (a->on_device && fabs(log10(unit)) < 100) {
        struct device_array sums = device_zeros(&pool, a->columns, 1, DOUBLE);
        device_reduce_columns(pool.ctx, REDUCE_PRODUCTS, LOWER_ONLY, matrix_array(a),
                              device_copy_of(&pool, a->rows, 1, signs), sums);
        device_download(pool.ctx, sums, projections, a->columns);
        device_measure_columns(pool.ctx, REDUCE_SQUARES, LOWER_ONLY, matrix_array(a), squares);
        for (int64_t j = 0; j < a->columns; j++) {
            projections[j] *= unit;
            squares[j] *= unit * unit;
        }
        pool_release(&pool);
        return;
    }
    matrix_to_host(a);
#pragma omp parallel for schedule(static, 16)
    for (int64_t j = 0; j < a->local_columns; j++) {
        double sums[2];
        sum_column(a, first_lower_row(a, j), j, signs, unit, sums);
        projections[j] = sums[0];
        squares[j] = sums[1];
    }
}

/* By local column, over zeros. */
static void read_diagonal(const struct matrix *a, double *diagonal) {
    if (a->on_device) {
        device_measure_columns(a->grid->ctx, REDUCE_SUM, BOTH_TRIANGLES,
                               device_diagonal(matrix_array(a)), diagonal);
        return;
    }
    for (int64_t j = 0; j < a->local_columns; j++)
        if (holds_diagonal(a, j))
            diagonal[j] = matrix_entry(a, first_lower_row(a, j), j);
}

static double sign_of(const char *purpose, int64_t index) {
    return random_bits(random_stream(0, purpose), index) & 1 ? 1 : -1;
}

/* The key is of the entries themselves, and so covers the kernel, the weights and the diagonal
 * terms of any caller. With random signs, u^T A v moves by about the Frobenius norm of a change in
 * A, so a matrix that matches is within the rounding that its factorisation would add anyway. The
 * diagonal, where a small lambda would be lost among the rest, is judged on its own. */
bool factor_key(const struct matrix *a, struct stage_key *key) {
    context *ctx = a->grid->ctx;
    struct pool pool = {.ctx = ctx};
    double *signs = NEW(&pool, a->local_rows, double);
    double *diagonal = NEW(&pool, a->local_columns, double);
    double *column_sums = NEW(&pool, 2 * a->local_columns, double);
    if (!agree(ctx)) {
        pool_release(&pool);
        return false;
    }
    for (int64_t i = 0; i < a->local_rows; i++)
        signs[i] = sign_of("checkpoint rows", cycle_global(a->row_cycle, i));
    read_diagonal(a, diagonal);
    double largest = largest_across(ctx, dense_largest(a->local_columns, diagonal));
    double unit = isnormal(largest) ? 1 / largest : 1;
    double *projections = column_sums;
    double *squares = column_sums + a->local_columns;
    sum_columns(a, signs, unit, projections, squares);
    long double exact[4] = {0}; /* a long sum must not itself use up the slack */
    for (int64_t j = 0; j < a->local_columns; j++) {
        double sign = sign_of("checkpoint columns", cycle_global(a->column_cycle, j));
        exact[0] += sign * projections[j];
        exact[1] += squares[j];
        exact[2] += unit * diagonal[j];
        exact[3] += sign * unit * diagonal[j];
    }
    double sums[] = {(double)exact[0], (double)exact[1], (double)exact[2], (double)exact[3]};
    sum_across(ctx, sums, COUNT_OF(sums));
    double slack = a->precision == SINGLE ? 2e-7 : 2e-14;
    *key = (struct stage_key){.kind = "factor",
                              .count = 5,
                              .figures = {largest, sums[0], sums[1], sums[2], sums[3]},
                              .slacks = {slack * largest, 10 * slack * sqrt(sums[1]),
                                         10 * slack * sums[1], slack * fabs(sums[2]),
                                         10 * slack * sqrt((double)a->rows)}};
    snprintf(key->label, sizeof key->label, "order %lld, %d bytes", (long long)a->rows,
             (int)a->precision);
    pool_release(&pool);
    return agree(ctx);
}
