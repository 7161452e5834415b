/* The programme of qp.h over a working set, whose kernel matrix is dense and on one rank. Nothing
 * here is collective. */
#ifndef MERCER_SOLVE_QP_BLOCK_H
#define MERCER_SOLVE_QP_BLOCK_H

#include "core/memory/pool.h"
#include "kernel/simd/simd.h"

#include <math.h>
#include <string.h>

/* With r = y - K a, raising a coefficient gains r + rise_shift() per unit, and lowering one loses
 * r + fall_shift(). At the optimum no gain exceeds any loss, and the offset lies between them. */
static inline double rise_shift(double value, double upper, double epsilon) {
    if (value >= upper)
        return -INFINITY;
    return value < 0 ? epsilon : -epsilon;
}

static inline double fall_shift(double value, double lower, double epsilon) {
    if (value <= lower)
        return INFINITY;
    return value > 0 ? -epsilon : epsilon;
}

static inline bool is_free(double value, double lower, double upper, double epsilon) {
    return lower < value && value < upper && (value != 0 || epsilon == 0);
}

/* A move ends at a bound, or at zero where the objective has a corner. */
static inline double rise_limit(double value, double upper, double epsilon) {
    return value < 0 && epsilon > 0 ? 0 : upper;
}

static inline double fall_limit(double value, double lower, double epsilon) {
    return value > 0 && epsilon > 0 ? 0 : lower;
}

/* An integer that orders as the value does, with `tie` in its last TIE_BITS. Values that differ by
 * rounding alone then compare by `tie`, so that choices don't follow the order of a sum. */
enum { TIE_BITS = 30, TIE_MASK = (1 << TIE_BITS) - 1 };

static inline int64_t order_key(double value, int64_t tie) {
    int64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return ((bits < 0 ? bits ^ INT64_MAX : bits) & ~(int64_t)TIE_MASK) | tie;
}

struct qp_block {
    int64_t count, stride;
    double epsilon;
    double *matrix;
    double *values, *residuals, *lower, *upper; /* `stride` each, in a row; zeros past `count` */
    double *rise, *fall;                        /* the shifts above */
    double *diagonal;
};

/* Room for `capacity` rows. The matrix takes memory only once it is written. */
bool qp_block_create(struct pool *pool, int64_t capacity, double epsilon, struct qp_block *block);

/* Lowers the objective until the violation is `tolerance` or `limit` steps are taken, and returns
 * how many were; -1 without memory. */
int64_t qp_block_solve(context *ctx, const struct simd *simd, struct qp_block *block,
                       double tolerance, int64_t limit);

#endif
