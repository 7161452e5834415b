/* The rows of a distributed vector that a rank refers to. Its own rows come first in a local array,
 * and copies of the others, its halo, after them. */
#ifndef MERCER_OPERATOR_GRAPH_HALO_H
#define MERCER_OPERATOR_GRAPH_HALO_H

#include "core/route.h"

/* Vectors go through a graph in bundles, so that an edge fetches them all from one cache line. */
enum { BUNDLE = 4 };

struct bundle {
    double values[BUNDLE];
};

struct halo {
    int64_t first, own; /* as in the layout */
    int64_t places;     /* the length of a local array */
    int64_t *rows;      /* the global rows past the own, ascending */
    struct route route;
};

/* Collective. Writes the local place of each of these global rows, which may repeat. */
bool halo_create(struct pool *pool, const struct layout *layout, int64_t count, const int64_t *rows,
                 int32_t *places, struct halo *halo);

static inline int64_t halo_row(const struct halo *halo, int64_t place) {
    return place < halo->own ? halo->first + place : halo->rows[place - halo->own];
}

/* Collective. Brings the copies in a local array of such items up to date. */
bool halo_fill(const struct halo *halo, size_t size, void *items);

/* Collective. Adds each copy to the row that it stands for. */
bool halo_add_back(const struct halo *halo, struct bundle *items);

/* Not collective. Between a bundle for each row, and up to BUNDLE columns of an array. */
void bundles_pack(int64_t rows, int64_t columns, const double *array, struct bundle *bundles);
void bundles_unpack(int64_t rows, int64_t columns, const struct bundle *bundles, double *array);

#endif
