/* Clusters from a graph's connected parts. Each part has an eigenvalue of 1, so with as many parts
 * as clusters they are the answer, and with more the eigenvectors are an arbitrary choice. */
#ifndef MERCER_METHODS_SPECTRAL_PARTS_H
#define MERCER_METHODS_SPECTRAL_PARTS_H

#include "methods/spectral/graph.h"

/* The largest parts get a cluster each, and the rest share cluster 0, which the labels start as. */
void cluster_parts_by_size(const struct layout *layout, const struct graph *graph, int64_t clusters,
                           int64_t *labels);

/* Collective. By k-means, with every row at the mean of its part. */
bool cluster_parts_by_means(const struct fit *fit, const struct graph *graph, int64_t clusters,
                            int64_t *labels);

#endif
