/* k-means on distributed rows: the best of several runs of Lloyd's iteration, each from a seeded
 * k-means++ start. */
#ifndef MERCER_METHODS_SPECTRAL_KMEANS_H
#define MERCER_METHODS_SPECTRAL_KMEANS_H

#include "core/layout.h"

/* Collective. `points` is an array over the layout, with rows of about unit length. Writes each
 * row's cluster and the sum of squared distances. With fewer distinct rows than clusters, some
 * clusters stay empty. */
bool kmeans(context *ctx, const struct layout *layout, int64_t width, const double *points,
            int64_t clusters, int64_t *labels, double *inertia);

#endif
