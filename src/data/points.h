/* A rank's block of points, as kernels see them. */
#ifndef MERCER_DATA_POINTS_H
#define MERCER_DATA_POINTS_H

#include "core/route.h"
#include "io/source.h"

enum points_kind {
    POINTS_DENSE,
    POINTS_SPARSE,
    POINTS_INDEX /* width 1: the point's 0-based row in a precomputed matrix */
};

struct points {
    enum points_kind kind;
    int64_t count, width;
    double *values;  /* row-major; unused when sparse */
    int64_t *starts; /* sparse: row i has entries [starts[i], starts[i + 1]) */
    struct sparse_entry *entries;
};

/* Collective. The points that the route wants, allocated from the pool. */
bool points_fetch(struct pool *pool, const struct route *route, const struct points *owned,
                  struct points *wanted);

/* Collective. The same for a list of global rows, which may differ by rank. */
bool points_gather(struct pool *pool, const struct layout *layout, const struct points *owned,
                   int64_t count, const int64_t *rows, struct points *wanted);

/* Collective. For a list that is the same on every rank, or for the run [first, first + count).
 * Through a route, an owner would hold a copy of its rows for each rank. */
bool points_share(struct pool *pool, const struct layout *layout, const struct points *owned,
                  int64_t count, const int64_t *rows, struct points *shared);
bool points_share_run(struct pool *pool, const struct layout *layout, const struct points *owned,
                      int64_t first, int64_t count, struct points *shared);

/* Not collective. Copies some of this rank's points. */
bool points_pick(struct pool *pool, const struct points *points, int64_t count, const int64_t *rows,
                 struct points *picked);

/* A view of some of the rows. */
struct points points_slice(const struct points *points, int64_t first, int64_t count);

double points_bytes(const struct points *points);

#endif
