#include "kernel/summands.h"

/* Either side may be NULL, for 1. */
static struct node *product_of(struct pool *pool, struct node *left, struct node *right) {
    if (!left || !right)
        return left ? left : right;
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
    return node->kind == NODE_NUMBER ? NULL : node;
}

/* Appends the node's summands, or just counts them without a list. */
static int64_t expand(struct pool *pool, struct node *node, struct summand *list, int64_t count) {
    if (node->kind == NODE_SUM)
        return expand(pool, node->right, list, expand(pool, node->left, list, count));
    if (node->kind == NODE_PRODUCT && (is_scalar(node->left) || is_scalar(node->right))) {
        bool leading = is_scalar(node->left);
        int64_t end = expand(pool, leading ? node->right : node->left, list, count);
        for (; list && count < end; count++)
            list[count].whole =
                product_of(pool, leading ? node->left : node->right, list[count].whole);
        return end;
    }
    if (list)
        list[count] = (struct summand){node, without_numbers(pool, node)};
    return count + 1;
}

struct summand *kernel_summands(struct pool *pool, const struct kernel *kernel, int64_t *count) {
    *count = expand(pool, kernel->root, NULL, 0);
    struct summand *list = NEW(pool, *count, struct summand);
    if (list)
        expand(pool, kernel->root, list, 0);
    return pool->ctx->status == MERCER_OK ? list : NULL;
}

static double amplitude_of(const struct node *node) {
    if (node->kind == NODE_PRODUCT)
        return amplitude_of(node->left) * amplitude_of(node->right);
    return node->kind == NODE_NUMBER ? node->number.value : 1;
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
    if (!node->left)
        return node->kind == NODE_NUMBER && &node->number.value == number ? node : NULL;
    struct node *left = part_with(pool, node->left, number);
    struct node *right = left ? NULL : part_with(pool, node->right, number);
    if (node->kind == NODE_SUM || !(left || right))
        return left ? left : right;
    return product_of(pool, left ? left : node->left, right ? right : node->right);
}

struct node *kernel_part_with(struct pool *pool, const struct kernel *kernel,
                              const double *number) {
    return part_with(pool, kernel->root, number);
}
