/* From a point's features to the coordinates that a term's metric sees. */
#ifndef MERCER_KERNEL_EMBEDDING_H
#define MERCER_KERNEL_EMBEDDING_H

#include "kernel/kernel.h"

/* Writes the `term->width` coordinates of one point. False outside the term's domain. */
bool term_embed(context *ctx, const struct term *term, const struct points *points, int64_t row,
                double *coordinates);

#endif
