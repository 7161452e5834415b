/* A reusable exchange that brings each rank the rows it wants from their owners, and can send sums
 * back the same way. Rebalancing, sampling, gathering and the block-cyclic grid all use it.
 * Everything here is collective. */
#ifndef MERCER_CORE_ROUTE_H
#define MERCER_CORE_ROUTE_H

#include "core/layout.h"

struct route {
    context *ctx;
    int64_t owned, wanted, served;
    int64_t *wanted_slots; /* where each arriving row goes; arrivals are grouped by owner */
    int64_t *served_rows;  /* the local rows that others want, grouped by rank */
    int *wanted_counts, *wanted_offsets, *served_counts, *served_offsets;
};

/* `rows` are global numbers in any order, repeats allowed. */
bool route_create(struct pool *pool, const struct layout *owners, int64_t count,
                  const int64_t *rows, struct route *route);

/* The same for the run [first, first + count). */
bool route_create_run(struct pool *pool, const struct layout *owners, int64_t first, int64_t count,
                      struct route *route);

/* A route that takes each of `count` items to a rank of its own choice. `served` items arrive here,
 * in the order of their senders' ranks, and route_fetch() carries an answer back for each. */
bool route_create_to_ranks(struct pool *pool, int64_t count, const int64_t *ranks,
                           struct route *route);

/* The `count` global rows that this rank holds once those marked in `keep` (NULL for all) are
 * evenly spread. */
bool route_spread_kept(struct pool *pool, const struct layout *owners, const bool *keep,
                       int64_t *count, int64_t **rows);

/* Rows of `size` contiguous bytes each. */
bool route_fetch(const struct route *route, size_t size, const void *owned, void *wanted);

/* A message of `size` bytes from each wanted row to its owner, and one back. The owner has one
 * for each of its `served_rows`: those of lower ranks first, and each rank's in its own order. */
bool route_send(const struct route *route, size_t size, const void *wanted, void *served);
bool route_reply(const struct route *route, size_t size, const void *served, void *wanted);

/* Rows of different lengths: row i is items [starts[i], starts[i + 1]), of `size` bytes each. */
bool route_fetch_ragged(const struct route *route, struct pool *pool, size_t size,
                        const int64_t *starts, const void *items, int64_t **wanted_starts,
                        void **wanted_items);

/* Column-major arrays. route_add_back() adds each wanted row to its owner's, in rank order. */
bool route_fetch_columns(const struct route *route, int64_t columns, const double *owned,
                         double *wanted);
bool route_add_back(const struct route *route, int64_t columns, const double *wanted,
                    double *owned);

/* Not collective. The buffer through which route_fetch() sends, or receives, so many bytes. */
double route_buffer_bytes(int ranks, double bytes);

#endif
