/* Where `spectral` takes a sparse graph in place of K, and how that is made. */
#ifndef MERCER_METHODS_SPECTRAL_EDGES_H
#define MERCER_METHODS_SPECTRAL_EDGES_H

#include "methods/method.h"
#include "operator/graph/sparse_graph.h"

/* To how many neighbours each of so many distinct rows is joined; 0 where K is the graph. */
int64_t neighbors_wanted(const options *opts, const struct kernel *kernel,
                         const struct point_kind *kind, int64_t rows);

/* Collective. Joins each row to its nearest, by an edge of weight 1 if that is mutual and otherwise
 * 1/2. Identical rows count as one neighbour, and are joined to the first of them, which `firsts`
 * gives as repeats_find() does. */
bool graph_of_neighbors(struct pool *results, struct fit *fit, int64_t neighbors,
                        const int64_t *firsts, struct sparse_graph *graph);

/* Collective. The mean of the table's sparse matrix and its transpose. */
bool graph_of_table(struct pool *results, struct fit *fit, const mercer_table *table,
                    struct sparse_graph *graph);

/* The steps up to the graph of neighbours, which is then held. */
void forecast_neighbors(struct forecast *f, int64_t neighbors);

#endif
