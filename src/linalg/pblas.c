/* The PBLAS are written in C and take no string lengths. The two precisions differ only in what
 * the pointers point to. On a grid of one rank they would only add copies, so the BLAS is called.
 */
#include "linalg/pblas.h"

#include "core/collective.h"
#include "device/dense.h"
#include "linalg/blas/threads.h"
#include "linalg/device/residence.h"
#include "linalg/local.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef void gemm_fn(const char *, const char *, const int *, const int *, const int *,
                     const void *, OPERAND, OPERAND, const void *, OPERAND);
typedef void syrk_fn(const char *, const char *, const int *, const int *, const void *, OPERAND,
                     const void *, OPERAND);
typedef void trsm_fn(const char *, const char *, const char *, const char *, const int *,
                     const int *, const void *, OPERAND, OPERAND);
typedef void trsv_fn(const char *, const char *, const char *, const int *, OPERAND, OPERAND,
                     const int *);
typedef void potrf_fn(const char *, const int *, OPERAND, int *, size_t);
potrf_fn pdpotrf_, pspotrf_;
gemm_fn pdgemm_, psgemm_;
syrk_fn pdsyrk_, pssyrk_;
trsm_fn pdtrsm_, pstrsm_;
trsv_fn pdtrsv_, pstrsv_;

#define SCALAR(matrix, value)                                                                      \
    ((matrix)->precision == SINGLE ? (void *)&(float){(float)(value)} : (void *)&(double){value})

/* For a step that costs each entry of C a product of this length. */
static double flops_for(const struct matrix *c, int64_t length) {
    double entries = (double)c->rows * (double)c->columns / c->grid->ctx->ranks;
    return 2 * entries * (double)length;
}

static int threads_for(const struct matrix *c, int64_t length) {
    return blas_threads_for(flops_for(c, length));
}

/* The ranks of the grid in a call from this file. Any other call is taken to have several. */
static _Thread_local int calling_ranks;

#define CALL_ON(matrix, call)                                                                      \
    (calling_ranks = grid_ranks((matrix)->grid->place), (call), calling_ranks = 0)

int pblas_strip(bool single) {
    return grid_strip(calling_ranks, single);
}

void matrix_multiply(const char *ops, double alpha, const struct matrix *a, const struct matrix *b,
                     double beta, const struct matrix *c) {
    gemm_fn *gemm = c->precision == SINGLE ? psgemm_ : pdgemm_;
    int64_t length = ops[0] == 'N' ? a->columns : a->rows;
    if (matrices_gather(flops_for(c, length), a, b, c)) {
        device_multiply(c->grid->ctx, ops, alpha, matrix_array(a), matrix_array(b), beta,
                        matrix_array(c));
        return;
    }
    if (matrix_is_local(c)) {
        dense_multiply_as(c->precision, ops, c->rows, c->columns, length, alpha, a->data, a->stride,
                          b->data, b->stride, beta, c->data, c->stride);
        return;
    }
    int threads = threads_for(c, length);
    if (c->rows > 0 && c->columns > 0)
        CALL_ON(c, gemm(ops, ops + 1, SIZE(c->rows), SIZE(c->columns), SIZE(length),
                        SCALAR(c, alpha), WHOLE(a), WHOLE(b), SCALAR(c, beta), WHOLE(c)));
    blas_set_threads(threads);
}

/* On a grid of one row each rank has whole columns of A, so A A^T is a sum of local products. That
 * takes a third less time than the PBLAS, and is used where C is no larger than a rank's part of A.
 */
double *matrix_square_room(struct pool *pool, const struct matrix *a) {
    struct placement place = a->grid->place;
    if (place.rows > 1 || place.columns == 1 || a->rows * place.columns > a->columns)
        return NULL;
    double *room = pool_try(pool, a->rows * a->rows, sizeof *room);
    if (any_across(pool->ctx, !room))
        return NULL;
    return room;
}

void matrix_square_wide(const struct matrix *a, double *room, const struct matrix *c) {
    if (!room) {
        matrix_square('N', 1, a, 0, c);
        return;
    }
    int64_t m = a->rows;
    memset(room, 0, (size_t)(m * m) * sizeof *room);
    if (a->local_columns > 0)
        dense_square_as(DOUBLE, 'N', m, a->local_columns, 1, a->data, a->stride, 1, room, m);
    sum_across(a->grid->ctx, room, m * m);
    for (int64_t j = 0; j < c->local_columns; j++) {
        int64_t top = cycle_global(c->column_cycle, j);
        memcpy(matrix_at(c, top, j), room + top * (m + 1), (size_t)(m - top) * sizeof *room);
    }
}

/* The PBLAS go along a triangle in stretches of 2 lcm(P, Q) strips, and count the bytes across one
 * in 32 bits. Returns where to cut a triangle in two so that they need not, or 0. */
static int64_t cut_for_offsets(const struct matrix *triangle, const struct matrix *other) {
    struct placement place = triangle->grid->place;
    int64_t block = triangle->column_cycle.block;
    int64_t strip = grid_strip(grid_ranks(place), triangle->precision == SINGLE);
    int64_t columns =
        min64(cycle_most(triangle->rows, block, place.columns), 2 * strip * place.rows + block);
    int64_t stride = max64(triangle->longest_stride, other->longest_stride);
    int64_t unit = block;
    while (unit % other->column_cycle.block != 0)
        unit += block;
    if (columns * stride * (int64_t)triangle->precision <= INT_MAX)
        return 0;
    return ceil_div(triangle->rows, unit) / 2 * unit;
}

struct halves {
    struct matrix first, second;
};

static struct halves halves_of(const struct matrix *a, int64_t cut, bool by_rows) {
    if (by_rows)
        return (struct halves){.first = matrix_view(a, 0, 0, cut, a->columns),
                               .second = matrix_view(a, cut, 0, a->rows - cut, a->columns)};
    return (struct halves){.first = matrix_view(a, 0, 0, a->rows, cut),
                           .second = matrix_view(a, 0, cut, a->rows, a->columns - cut)};
}

/* The two triangles on the diagonal, and the rectangle between them. */
static struct halves triangles_of(const struct matrix *l, int64_t cut, struct matrix *corner) {
    int64_t rest = l->rows - cut;
    *corner = matrix_view(l, cut, 0, rest, cut);
    return (struct halves){.first = matrix_view(l, 0, 0, cut, cut),
                           .second = matrix_view(l, cut, cut, rest, rest)};
}

void matrix_square(char op, double alpha, const struct matrix *a, double beta,
                   const struct matrix *c) {
    syrk_fn *syrk = c->precision == SINGLE ? pssyrk_ : pdsyrk_;
    int64_t length = op == 'N' ? a->columns : a->rows;
    if (matrices_gather(flops_for(c, length / 2), a, c, NULL)) {
        device_square(c->grid->ctx, op, alpha, matrix_array(a), beta, matrix_array(c));
        return;
    }
    if (matrix_is_local(c)) {
        dense_square_as(c->precision, op, c->rows, length, alpha, a->data, a->stride, beta, c->data,
                        c->stride);
        return;
    }
    int64_t cut = cut_for_offsets(c, a);
    if (cut) {
        struct matrix corner;
        struct halves cs = triangles_of(c, cut, &corner);
        struct halves as = halves_of(a, cut, op == 'N');
        matrix_square(op, alpha, &as.first, beta, &cs.first);
        matrix_multiply(op == 'N' ? "NT" : "TN", alpha, &as.second, &as.first, beta, &corner);
        matrix_square(op, alpha, &as.second, beta, &cs.second);
    } else if (c->rows > 0) {
        int threads = threads_for(c, length / 2);
        CALL_ON(c, syrk("L", &op, SIZE(c->rows), SIZE(length), SCALAR(c, alpha), WHOLE(a),
                        SCALAR(c, beta), WHOLE(c)));
        blas_set_threads(threads);
    }
}

/* Block substitution: solve for one half, take its share from the other, and solve for that. */
static void solve_by_halves(char side, char op, const struct matrix *l, const struct matrix *b,
                            int64_t cut) {
    struct matrix corner;
    struct halves ls = triangles_of(l, cut, &corner);
    struct halves bs = halves_of(b, cut, side == 'L');
    bool forward = (side == 'L') == (op == 'N');
    if (!forward) {
        ls = (struct halves){.first = ls.second, .second = ls.first};
        bs = (struct halves){.first = bs.second, .second = bs.first};
    }
    matrix_solve_triangular(side, op, &ls.first, &bs.first);
    if (side == 'L')
        matrix_multiply((char[]){op, 'N'}, -1, &corner, &bs.first, 1, &bs.second);
    else
        matrix_multiply((char[]){'N', op}, -1, &bs.first, &corner, 1, &bs.second);
    matrix_solve_triangular(side, op, &ls.second, &bs.second);
}

void matrix_solve_triangular(char side, char op, const struct matrix *l, const struct matrix *b) {
    if (b->rows == 0 || b->columns == 0)
        return;
    if (matrices_gather(flops_for(b, l->rows / 2), l, b, NULL)) {
        device_solve_triangular(b->grid->ctx, side, op, matrix_array(l), matrix_array(b));
        return;
    }
    if (matrix_is_local(b)) {
        dense_solve_triangular_as(b->precision, side, op, b->rows, b->columns, l->data, l->stride,
                                  b->data, b->stride);
        return;
    }
    trsm_fn *trsm = b->precision == SINGLE ? pstrsm_ : pdtrsm_;
    trsv_fn *trsv = b->precision == SINGLE ? pstrsv_ : pdtrsv_;
    int threads = threads_for(b, l->rows / 2);
    int64_t cut = cut_for_offsets(l, b);
    if (cut)
        solve_by_halves(side, op, l, b, cut);
    else if (b->columns == 1 && side == 'L')
        CALL_ON(b, trsv("L", &op, "N", SIZE(b->rows), WHOLE(l), WHOLE(b), SIZE(1)));
    else
        CALL_ON(b, trsm(&side, "L", &op, "N", SIZE(b->rows), SIZE(b->columns), SCALAR(b, 1),
                        WHOLE(l), WHOLE(b)));
    blas_set_threads(threads);
}

int64_t matrix_factor_block(const struct matrix *a) {
    if (a->on_device)
        return device_cholesky(a->grid->ctx, matrix_array(a));
    if (matrix_is_local(a))
        return dense_factor_as(a->precision, a->rows, a->data, a->stride);
    potrf_fn *potrf = a->precision == SINGLE ? pspotrf_ : pdpotrf_;
    int info = 0;
    potrf("L", SIZE(a->rows), WHOLE(a), &info, 1);
    return abs(info) - 1;
}
