#include "kernel/neighbors/groups.h"

#include "core/random.h"

#include <string.h>

/* Is the node zero between points that this lookup puts in different groups? */
static bool separates(const struct kernel *kernel, const struct node *node, int64_t lookup) {
    if (node->kind == NODE_NUMBER)
        return false;
    if (node->kind == NODE_TERM) {
        const struct term *term = &kernel->terms[node->term];
        return term->family->groups && term->lookup == lookup;
    }
    bool left = separates(kernel, node->left, lookup);
    bool right = separates(kernel, node->right, lookup);
    if (node->kind == NODE_SUM)
        return left && right;
    return left || right;
}

double *kernel_groups(struct pool *pool, const struct kernel *kernel, const struct points *points) {
    double *groups = NEW(pool, points->count, double);
    if (!groups)
        return NULL;
    for (int64_t lookup = 0; lookup < kernel->lookup_count; lookup++) {
        if (!separates(kernel, kernel->root, lookup))
            continue;
        for (int64_t i = 0; i < points->count; i++) {
            double code = point_code(points, i, lookup);
            int64_t bits = 0;
            memcpy(&bits, &code, sizeof bits);
            groups[i] = (double)(random_bits((uint64_t)groups[i], bits) >> (64U - GROUP_BITS));
        }
    }
    return groups;
}

const struct lookup_request *kernel_unseen_lookup(const struct kernel *kernel) {
    for (int64_t lookup = 0; lookup < kernel->lookup_count; lookup++)
        if (!separates(kernel, kernel->root, lookup))
            return &kernel->lookups[lookup];
    return NULL;
}
