/* Whole columns of K, each computed when it is first wanted and then kept, for several programmes
 * on the same few points. They must all be on one rank, and nothing here is collective. */
#ifndef MERCER_SOLVE_QP_STORE_H
#define MERCER_SOLVE_QP_STORE_H

#include "operator/cross.h"

struct qp_store;

/* What it may grow to; 0 for too many points. */
double qp_store_bytes(int64_t count);

/* NULL if it would not fit in `most_bytes`, which is no error, or on failure. */
struct qp_store *qp_store_create(struct pool *pool, const struct kernel *kernel,
                                 const struct points *points, double most_bytes);

/* K among these distinct rows, column-major. */
bool qp_store_block(struct qp_store *store, int64_t count, const int64_t *rows, double *matrix,
                    int64_t stride);

/* out += K(all, rows) steps. */
bool qp_store_multiply(struct qp_store *store, int64_t count, const int64_t *rows,
                       const double *steps, double *out);

#endif
