/* K as a weighted graph. */
#ifndef MERCER_METHODS_SPECTRAL_GRAPH_H
#define MERCER_METHODS_SPECTRAL_GRAPH_H

#include "methods/method.h"
#include "operator/graph/sparse_graph.h"

/* Rows i and j are joined where K_ij / sqrt(d_i d_j) is above rounding, for the degrees d = K 1. */
struct graph {
    double *roots;  /* sqrt(d), over the layout */
    int64_t *parts; /* for every row, on every rank: the first row of its connected part */
    int64_t *sizes; /* of the part that starts at each row; 0 for the other rows */
    int64_t part_count, isolated;
};

/* Collective. Of a sparse graph; or for NULL of the fit's K, where it refuses a negative affinity.
 */
bool graph_survey(struct pool *results, struct fit *fit, const struct sparse_graph *sparse,
                  struct graph *graph);

/* That error, for rows numbered from 1. */
bool refuse_negative_affinity(context *ctx, long long first, long long second);

#endif
