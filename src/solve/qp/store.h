/* Whole columns of K, each computed when it is first wanted and then kept, for one programme or
 * several on the same points. They must all be on one rank, and nothing here is collective. */
#ifndef MERCER_SOLVE_QP_STORE_H
#define MERCER_SOLVE_QP_STORE_H

#include "operator/cross.h"

struct qp_store;

/* What it may grow to; 0 where computing the entries again is about as quick as keeping them. */
double qp_store_bytes(const struct kernel *kernel, const struct point_kind *kind, int64_t count,
                      bool reused);

/* NULL if there is no use or no room for it in `most_bytes`, which is no error, or on failure. It
 * is `reused` by several programmes. */
struct qp_store *qp_store_create(struct pool *pool, const struct kernel *kernel,
                                 const struct points *points, bool reused, double most_bytes);

/* The points of a store within a matrix that is known already: two runs of its rows. */
struct qp_known {
    const double *matrix;
    int64_t stride;
    int64_t firsts[2], counts[2];
};

/* A store that computes nothing, and borrows that matrix. NULL on failure. */
struct qp_store *qp_store_within(struct pool *pool, struct qp_known known);

/* K among these distinct rows, column-major. */
bool qp_store_block(struct qp_store *store, int64_t count, const int64_t *rows, double *matrix,
                    int64_t stride);

/* out += K(all, rows) steps. */
bool qp_store_multiply(struct qp_store *store, int64_t count, const int64_t *rows,
                       const double *steps, double *out);

#endif
