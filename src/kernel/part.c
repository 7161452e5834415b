#include "kernel/part.h"

/* Copies the expression, and appends its terms to the part's. */
static struct node *copy_into(struct pool *pool, const struct kernel *kernel,
                              const struct node *node, struct kernel *part) {
    struct node *copy = NEW(pool, 1, struct node);
    if (!copy)
        return NULL;
    *copy = *node;
    if (node->kind == NODE_TERM) {
        copy->term = part->term_count++;
        part->terms[copy->term] = kernel->terms[node->term];
    }
    if (node->left) {
        copy->left = copy_into(pool, kernel, node->left, part);
        copy->right = copy_into(pool, kernel, node->right, part);
    }
    return copy;
}

struct kernel *kernel_of_summands(struct pool *pool, const struct kernel *kernel, int64_t count,
                                  const struct summand *summands) {
    struct kernel *part = NEW(pool, 1, struct kernel);
    struct term *terms = NEW(pool, kernel->term_count, struct term);
    struct node *sums = NEW(pool, count, struct node);
    if (!part || !terms || !sums)
        return NULL;
    *part = *kernel;
    part->terms = terms;
    part->term_count = 0;
    part->root = copy_into(pool, kernel, summands[0].whole, part);
    for (int64_t s = 1; s < count; s++) {
        sums[s] = (struct node){.kind = NODE_SUM,
                                .left = part->root,
                                .right = copy_into(pool, kernel, summands[s].whole, part)};
        part->root = &sums[s];
    }
    return pool->ctx->status == MERCER_OK ? part : NULL;
}
