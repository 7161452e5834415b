/* Private to the Gram operator: its state, and the sweep over its tiles. Collective. */
#ifndef MERCER_OPERATOR_SWEEP_H
#define MERCER_OPERATOR_SWEEP_H

#include "kernel/single.h"
#include "operator/implementation.h"

struct gram {
    struct linear_operator op;
    struct pool pool;

    struct tiling tiling;

    struct packed own;           /* this rank's own points, packed on first use */
    struct packed rows, columns; /* the points of the two sides, if they are cached; */
    int64_t chunk;               /* or else how many are fetched at a time */

    struct pool store_pool;
    struct single_pair single; /* of the two sides, while the store is in single precision */
    void *store;
    int64_t stored_strips; /* the leading strips of TILE local columns that `store` holds */
    int64_t *strip_offsets;
};

/* Fetches and packs up to `count` of a side's points. */
bool gram_fetch(struct gram *gram, struct pool *pool, const struct side *side, int64_t first,
                int64_t count, struct packed *packed);

/* operator_sweep(), but the visitor evaluates a tile only if it needs to. */
typedef bool gram_visitor(const struct tile *tile, const struct point_tile *points, void *state);
bool gram_sweep(struct gram *gram, const char *what, gram_visitor *visit, void *state);

#endif
