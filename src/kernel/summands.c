#include "kernel/summands.h"

/* Either side may be NULL, for 1. */
static struct node *product_of(struct pool *pool, struct node *left, struct node *right) {
    if (!left)
        return right;
    if (!right)
        return left;
    struct node *node = NEW(pool, 1, struct node);
    if (node)
        *node = (struct node){.kind = NODE_PRODUCT, .left = left, .right = right};
    return node;
}

static bool is_scalar(const struct node *node) {
    return node->kind == NODE_NUMBER ||
           (node->kind == NODE_PRODUCT && is_scalar(node->left) && is_scalar(node->right));
}

static struct node *without_numbers(struct pool *pool, struct node *node) {
    if (node->kind == NODE_PRODUCT)
        return product_of(pool, without_numbers(pool, node->left),
                          without_numbers(pool, node->right));
    if (node->kind == NODE_NUMBER)
        return NULL;
    return node;
}

/* Appends the node's summands to a list of `count`, and returns the new count. The list may be
 * NULL.
 */
static int64_t expand(struct pool *pool, struct node *node, struct summand *list, int64_t count) {
    if (node->kind == NODE_SUM) {
        count = expand(pool, node->left, list, count);
        return expand(pool, node->right, list, count);
    }
    if (node->kind == NODE_PRODUCT && (is_scalar(node->left) || is_scalar(node->right))) {
        struct node *scalar = node->left;
        struct node *rest = node->right;
        if (!is_scalar(node->left)) {
            scalar = node->right;
            rest = node->left;
        }
        int64_t end = expand(pool, rest, list, count);
        if (list)
            for (int64_t k = count; k < end; k++)
                list[k].whole = product_of(pool, scalar, list[k].whole);
        return end;
    }
    if (list)
        list[count] = (struct summand){.whole = node, .bare = without_numbers(pool, node)};
    return count + 1;
}

struct summand *kernel_summands(struct pool *pool, const struct kernel *kernel, int64_t *count) {
    *count = expand(pool, kernel->root, NULL, 0);
    struct summand *list = NEW(pool, *count, struct summand);
    if (list)
        expand(pool, kernel->root, list, 0);
    if (pool->ctx->status != MERCER_OK)
        return NULL;
    return list;
}

static double amplitude_of(const struct node *node) {
    if (node->kind == NODE_PRODUCT)
        return amplitude_of(node->left) * amplitude_of(node->right);
    if (node->kind == NODE_NUMBER)
        return node->number.value;
    return 1;
}

double summand_amplitude(const struct summand *summand) {
    return amplitude_of(summand->whole);
}

static bool has_factor(const struct node *node, const double *number) {
    if (node->kind == NODE_PRODUCT)
        return has_factor(node->left, number) || has_factor(node->right, number);
    return node->kind == NODE_NUMBER && &node->number.value == number;
}

bool summand_is_scaled_by(const struct summand *summand, const double *number) {
    return has_factor(summand->whole, number);
}

int64_t node_count_bare_terms(const struct node *node) {
    if (node->kind == NODE_SUM)
        return node_count_bare_terms(node->left) + node_count_bare_terms(node->right);
    if (node->kind == NODE_PRODUCT)
        return node_count_bare_terms(node->left) > 0 && node_count_bare_terms(node->right) > 0;
    return node->kind == NODE_TERM;
}

static struct node *part_with(struct pool *pool, struct node *node, const double *number) {
    if (node->kind == NODE_NUMBER && &node->number.value == number)
        return node;
    if (node->kind == NODE_NUMBER || node->kind == NODE_TERM)
        return NULL;
    bool is_sum = node->kind == NODE_SUM;
    struct node *part = part_with(pool, node->left, number);
    if (part)
        return is_sum ? part : product_of(pool, part, node->right);
    part = part_with(pool, node->right, number);
    if (!part || is_sum)
        return part;
    return product_of(pool, node->left, part);
}

struct node *kernel_part_with(struct pool *pool, const struct kernel *kernel,
                              const double *number) {
    return part_with(pool, kernel->root, number);
}
