/* Parts of a kernel's expression. Each is a node that shares the kernel's numbers and terms, so it
 * follows their values, and may stand in for the root. Nothing here is collective. */
#ifndef MERCER_KERNEL_SUMMANDS_H
#define MERCER_KERNEL_SUMMANDS_H

#include "kernel/kernel.h"

/* One term of the outermost sum, with the numbers around that sum multiplied in. */
struct summand {
    struct node *whole;
    struct node *bare; /* without the numbers that scale it; NULL if it is nothing else */
};

/* In the order written; NULL on failure. */
struct summand *kernel_summands(struct pool *pool, const struct kernel *kernel, int64_t *count);

/* The product of the numbers that scale it; and whether this is one of them. */
double summand_amplitude(const struct summand *summand);
bool summand_is_scaled_by(const struct summand *summand, const double *number);

/* How many terms of the node's outermost sum have no number to scale them. A*(2*B + 3*C) has its
 * numbers, and so has 2*(A + B). */
int64_t node_count_bare_terms(const struct node *node);

/* dK / d log of one of the kernel's numbers, which is the part that it multiplies. NULL for any
 * other parameter, and on failure. */
struct node *kernel_part_with(struct pool *pool, const struct kernel *kernel, const double *number);

/* The kernel with such a part as its root. It borrows all, and is not to be released. */
static inline struct kernel kernel_view(const struct kernel *kernel, struct node *part) {
    struct kernel view = *kernel;
    view.root = part;
    return view;
}

#endif
