/* Blocks of K in the GPU's memory, in double precision, for any kernel that it serves. Nothing here
 * is collective. */
#ifndef MERCER_DEVICE_GRAM_BLOCKS_H
#define MERCER_DEVICE_GRAM_BLOCKS_H

#include "device/gram/points.h"

/* The rows and the columns of a square block whose workspace suits the GPU's budget. It is the same
 * on all ranks. */
int64_t block_edge(const context *ctx, const struct kernel *kernel);

/* out = K(a, b), which should have no more entries than such a block. */
void device_block(context *ctx, struct device_points a, struct device_points b,
                  struct device_array out);

/* The same for `factor` times a node of the expression; and for one term, under any profile. */
void device_block_of_node(context *ctx, struct device_points a, struct device_points b,
                          const struct node *node, double factor, struct device_array out);
void device_block_of_term(context *ctx, struct device_points a, struct device_points b,
                          int64_t term, struct profile profile, struct device_array out);

/* A term's own profile, with its table on the GPU. */
struct profile device_profile(const struct device_kernel *kernel, int64_t term);

/* A walk over the blocks of a matrix. Set the first line, and call block_next() for each. */
struct block_walk {
    int64_t rows, columns, edge;
    bool lower; /* only the blocks that reach the lower triangle */

    int64_t count; /* the blocks so far, with this one */
    int64_t row, column, height, width;
};

bool block_next(struct block_walk *walk);

/* Offers the blocks of K(a, b); or, for `lower`, those that reach the lower triangle. */
void device_visit_blocks(context *ctx, struct device_points a, struct device_points b, bool lower,
                         device_visitor *visit, void *state);

/* The arguments of the kernels in blocks.cu. */
#define PROFILE(p)                                                                                 \
    INTEGER((p).shape), REAL((p).scale), REAL((p).offset), REAL((p).power), POINTER((p).table)
#define POINTS(x, z) POINTER((x).data), INTEGER((x).stride), POINTER((z).data), INTEGER((z).stride)

#endif
