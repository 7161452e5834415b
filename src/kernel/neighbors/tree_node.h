/* How a tree is stored, for the files that build and search it. */
#ifndef MERCER_KERNEL_NEIGHBORS_TREE_NODE_H
#define MERCER_KERNEL_NEIGHBORS_TREE_NODE_H

#include "kernel/neighbors/tree.h"

/* The left child follows its parent. */
struct tree_node {
    int64_t first, count, least_key;
    int64_t label; /* of all its points, or -1 */
    double least_group, greatest_group;
    struct space_cut cut;
};

/* A point or a query, to be sorted by a value. */
struct tree_entry {
    double value;
    int64_t index;
};

/* No entry before `nth` is then larger than it, and none after it smaller. */
void select_nth(struct tree_entry *entries, int64_t count, int64_t nth);

static inline int64_t right_child(int64_t node, int64_t count) {
    return node + 2 * tree_left_count(count) / PANEL;
}

static inline int64_t box_width(const struct tree *tree) {
    return min64(tree->space.width, BOX_WIDTH);
}

static inline double *box_of(const struct tree *tree, int64_t node) {
    return tree->boxes + 2 * node * box_width(tree);
}

static inline int64_t in_panels(int64_t width, int64_t place, int64_t k) {
    return (place / PANEL * width + k) * PANEL + place % PANEL;
}

#endif
