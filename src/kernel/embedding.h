/* From a point's features to the coordinates that a term's metric sees. */
#ifndef MERCER_KERNEL_EMBEDDING_H
#define MERCER_KERNEL_EMBEDDING_H

#include "kernel/kernel.h"

/* Of a coordinate, in the term's metric. */
static inline double term_weight(const struct term *term, int64_t coordinate) {
    return term->weights ? term->weights[coordinate] : 1;
}

/* Writes the `term->width` coordinates of one point. False outside the term's domain. */
bool term_embed(context *ctx, const struct term *term, const struct points *points, int64_t row,
                double *coordinates);

/* The error for a feature outside the domain of chi2. */
bool refuse_negative(context *ctx, double value);

#endif
