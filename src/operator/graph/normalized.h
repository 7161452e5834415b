/* A sparse graph as an operator, in time and memory in proportion to its edges. */
#ifndef MERCER_OPERATOR_GRAPH_NORMALIZED_H
#define MERCER_OPERATOR_GRAPH_NORMALIZED_H

#include "operator/graph/sparse_graph.h"
#include "operator/operator.h"

/* Collective. D^-1/2 W D^-1/2, for the degrees D. A row of degree 0 counts as having an edge to
 * itself. It borrows the graph, and lasts as long as the pool. */
struct linear_operator *operator_normalized_graph(struct pool *pool, const struct grid *grid,
                                                  const struct sparse_graph *graph);

/* The graph of such an operator; NULL for any other. */
const struct sparse_graph *operator_graph(const struct linear_operator *op);

/* Its traits, for a plan. */
struct operator_traits normalized_graph_traits(int64_t rows, double entries);

#endif
