/* The PBLAS are written in C and take no string lengths. The two precisions differ only in what
 * the pointers point to. */
#include "linalg/pblas.h"

#include "core/collective.h"
#include "linalg/local.h"
#include "linalg/tall_solve.h"

#include <string.h>

typedef void gemm_fn(const char *, const char *, const int *, const int *, const int *,
                     const void *, OPERAND, OPERAND, const void *, OPERAND);
typedef void syrk_fn(const char *, const char *, const int *, const int *, const void *, OPERAND,
                     const void *, OPERAND);
typedef void trsm_fn(const char *, const char *, const char *, const char *, const int *,
                     const int *, const void *, OPERAND, OPERAND);
typedef void trsv_fn(const char *, const char *, const char *, const int *, OPERAND, OPERAND,
                     const int *);
gemm_fn pdgemm_, psgemm_;
syrk_fn pdsyrk_, pssyrk_;
trsm_fn pdtrsm_, pstrsm_;
trsv_fn pdtrsv_, pstrsv_;

#define SCALAR(matrix, value)                                                                      \
    ((matrix)->precision == SINGLE ? (void *)&(float){(float)(value)} : (void *)&(double){value})

void matrix_multiply(const char *ops, double alpha, const struct matrix *a, const struct matrix *b,
                     double beta, const struct matrix *c) {
    gemm_fn *gemm = c->precision == SINGLE ? psgemm_ : pdgemm_;
    if (c->rows > 0 && c->columns > 0)
        gemm(ops, ops + 1, SIZE(c->rows), SIZE(c->columns),
             SIZE(ops[0] == 'N' ? a->columns : a->rows), SCALAR(c, alpha), WHOLE(a), WHOLE(b),
             SCALAR(c, beta), WHOLE(c));
}

/* On a grid of one row each rank has whole columns of A, so A A^T is a sum of local products. That
 * takes a third less time than the PBLAS, and is used where C is no larger than a rank's part of A.
 */
double *matrix_square_room(struct pool *pool, const struct matrix *a) {
    struct placement place = a->grid->place;
    if (place.rows > 1 || place.columns == 1 || a->rows * place.columns > a->columns)
        return NULL;
    double *room = pool_try(pool, a->rows * a->rows, sizeof *room);
    return any_across(pool->ctx, !room) ? NULL : room;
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

void matrix_square(char op, double alpha, const struct matrix *a, double beta,
                   const struct matrix *c) {
    syrk_fn *syrk = c->precision == SINGLE ? pssyrk_ : pdsyrk_;
    if (c->rows > 0)
        syrk("L", &op, SIZE(c->rows), SIZE(op == 'N' ? a->columns : a->rows), SCALAR(c, alpha),
             WHOLE(a), SCALAR(c, beta), WHOLE(c));
}

void matrix_solve_triangular(char side, char op, const struct matrix *l, const struct matrix *b) {
    if (side == 'R' && op == 'T' && tall_solve(l, b))
        return;
    trsm_fn *trsm = b->precision == SINGLE ? pstrsm_ : pdtrsm_;
    trsv_fn *trsv = b->precision == SINGLE ? pstrsv_ : pdtrsv_;
    if (b->rows > 0 && b->columns == 1 && side == 'L')
        trsv("L", &op, "N", SIZE(b->rows), WHOLE(l), WHOLE(b), SIZE(1));
    else if (b->rows > 0 && b->columns > 0)
        trsm(&side, "L", &op, "N", SIZE(b->rows), SIZE(b->columns), SCALAR(b, 1), WHOLE(l),
             WHOLE(b));
}
