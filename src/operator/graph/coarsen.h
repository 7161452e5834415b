/* Merges neighbouring rows of a graph into aggregates, which are the rows of a smaller one. */
#ifndef MERCER_OPERATOR_GRAPH_COARSEN_H
#define MERCER_OPERATOR_GRAPH_COARSEN_H

#include "operator/graph/sparse_graph.h"

/* With P(i, a) = 1 where row i is in aggregate a, the coarse graph is P^T W P. */
struct coarsening {
    struct sparse_graph coarse;
    int32_t *aggregates; /* of each own row, as places in `halo` */
    struct halo halo;    /* over the coarse layout */
};

/* Collective. Every row with an edge gets company, so there are at most half as many of those. The
 * aggregates do not depend on the ranks. */
bool graph_coarsen(struct pool *pool, const struct sparse_graph *fine, struct coarsening *result);

#endif
