/* One point given a few others. Let A be the covariance of them all, with that point last. The row
 * u that ends in 1 and has A u = (0, ..., 0, v) gives the error of the best prediction from the
 * others, and v is its variance. So g = u / sqrt(v) is a row of Vecchia's factor. Each thread has
 * one of these, and nothing here is collective. */
#ifndef MERCER_SOLVE_VECCHIA_ROW_H
#define MERCER_SOLVE_VECCHIA_ROW_H

#include "core/memory/estimate.h"
#include "kernel/block.h"

struct vecchia_row {
    _Alignas(64) struct block block;
    const struct simd *simd;
    int64_t size, *members; /* the caller lists them here */

    /* From vecchia_row_solve(). A member that those before it determine is dropped: it gets no
     * weight. `dropped` is the first such member, which may be the last, or -1. */
    double *weights;        /* u */
    double variance, prior; /* v, and the last point's variance given no others */
    int64_t dropped;
    double *inverse_pivots; /* 1 over the diagonal of A's Cholesky factor, or 0 */

    /* From vecchia_row_differentiate(). These are made of rows of `sides` values: one for each of
     * the block's parameters, one for the noise, one more, and padding. */
    int64_t sides;
    double *derivatives;         /* a row for each member: dg, and in the one more, g */
    double *information;         /* Fisher's: a row for each parameter and for the noise */
    double *log_variance_slopes; /* one row: d log v */
    double *product;             /* room for dA u */
};

/* One for each thread, for up to `most` members; NULL on failure. See block_create(). */
struct vecchia_row *vecchia_rows_create(struct pool *pool, const struct kernel *kernel,
                                        const struct points *like, int64_t most, int64_t count,
                                        double *const *parameters);

/* The `sides` for so many parameters. */
int64_t vecchia_row_sides(int64_t count);

/* What they all take; and the work of one on so many members. */
double vecchia_rows_bytes(const struct kernel *kernel, int64_t width, int64_t most, int64_t count);
struct work vecchia_row_work(int64_t size, int64_t count);

/* Makes A: K on the first `size` members, which are rows of these points, plus their `noise` unless
 * that is NULL. */
void vecchia_row_assemble(struct vecchia_row *row, const struct block_source *points, int64_t size,
                          const double *noise);

/* An entry of A on or below the diagonal, until the solve overwrites it. */
double vecchia_row_covariance(const struct vecchia_row *row, int64_t i, int64_t j);

/* A member is dropped if no more than the share `least` of its own variance is left. */
void vecchia_row_solve(struct vecchia_row *row, double least);

/* After a solve that dropped nothing. The noise of a member changes by `noise` times its share. */
void vecchia_row_differentiate(struct vecchia_row *row, double noise, const double *shares);

#endif
