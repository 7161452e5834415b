/* A symmetric matrix W of few weights, none of them negative. Each rank holds its own rows. */
#ifndef MERCER_OPERATOR_GRAPH_SPARSE_GRAPH_H
#define MERCER_OPERATOR_GRAPH_SPARSE_GRAPH_H

#include "operator/graph/halo.h"

#include <string.h>

/* Half of its weight goes to W(from, to), and half to W(to, from). */
struct edge {
    int64_t from, to;
    double weight;
};

struct sparse_graph {
    context *ctx;
    struct layout layout;
    int64_t entries; /* off the diagonal, on all ranks */

    /* Row i has the entries [starts[i], starts[i + 1]), by ascending column. */
    int64_t *starts;
    int32_t *places; /* of their columns */
    double *weights;
    struct halo halo;

    double *loops; /* the diagonal */
    double *ties;  /* each row's sum without it */
};

/* Collective. Any rank may give any edge, and those that repeat add up. The layout's pool must last
 * as long as this one. */
bool sparse_graph_create(struct pool *pool, const struct layout *layout, int64_t count,
                         const struct edge *edges, struct sparse_graph *graph);

static inline double sparse_graph_degree(const struct sparse_graph *graph, int64_t row) {
    return graph->loops[row] + graph->ties[row];
}

/* Row i of W x without the diagonal, where x has its halo. */
static inline struct bundle sparse_graph_gather(const struct sparse_graph *graph, int64_t row,
                                                const struct bundle *x) {
    typedef double pair __attribute__((vector_size(2 * sizeof(double))));
    pair sums[BUNDLE / 2] = {0};
    for (int64_t k = graph->starts[row]; k < graph->starts[row + 1]; k++) {
        pair values[BUNDLE / 2];
        memcpy(values, &x[graph->places[k]], sizeof values);
        for (int j = 0; j < BUNDLE / 2; j++)
            sums[j] += graph->weights[k] * values[j];
    }
    struct bundle sum;
    memcpy(&sum, sums, sizeof sum);
    return sum;
}

/* Is a pass over this rank's entries worth several threads? */
static inline bool sparse_graph_is_large(const struct sparse_graph *graph) {
    return graph->starts[graph->layout.count] > 1 << 15;
}

/* What a rank with so many rows and edges holds; and needs besides while the graph is made. */
double sparse_graph_bytes(double rows, double edges);
double sparse_graph_create_bytes(int ranks, double edges);

#endif
