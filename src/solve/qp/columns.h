/* Columns of K over this rank's active rows, the newest of them cached. Nothing here is collective,
 * and each rank caches what fits its own memory. */
#ifndef MERCER_SOLVE_QP_COLUMNS_H
#define MERCER_SOLVE_QP_COLUMNS_H

#include "operator/cross.h"
#include "solve/qp/qp.h"
#include "solve/qp/working_set.h"

struct qp_columns {
    struct pool pool; /* of the active points */
    const struct qp_problem *problem;
    int64_t count;
    int64_t *active;                /* local rows, ascending */
    struct prepared_points *points; /* of those rows; NULL before a reset, or with a store */

    double *cache;
    int64_t cache_size, slot_limit; /* in values, and in columns */
    int64_t used, next;             /* slots; the oldest is overwritten first */
    int64_t *slot_rows;             /* the global row of each */
};

/* Does evaluating the kernel cost more than reading memory? */
bool qp_caches(const struct kernel *kernel, const struct point_kind *kind);

/* Caches only if so. Every row is active, but has no columns until the first reset. Release `pool`
 * in the result even after a failure. */
bool qp_columns_create(struct pool *pool, const struct qp_problem *problem, int64_t total,
                       double cache_bytes, struct qp_columns *columns);

/* Makes every row active, and empties the cache. */
bool qp_columns_reset(struct qp_columns *columns);

/* Keeps the active rows at these ascending positions. */
bool qp_columns_shrink(struct qp_columns *columns, int64_t count, const int64_t *positions);

/* out += K(active, set) steps, through the cache. `points` are the set's. The columns marked in
 * `worth_caching` enter the cache. Overwrites `steps`. */
bool qp_columns_apply(struct qp_columns *columns, const struct working_set *set,
                      const struct points *points, const bool *worth_caching, double *steps,
                      double *out);

#endif
