/* The expression is evaluated a node at a time, as tiles are on the CPU, so these kernels suit
 * every expression. A block passes through the GPU's memory a few times, which costs little beside
 * a factorisation, or beside a metric of many coordinates. */
#include "device/gram/blocks.h"

#include "device/arrays.h"
#include "device/dense.h"
#include "device/program.h"
#include "kernel/packed.h"

enum { LONGEST_EDGE = 2048, EDGE_STEP = 32 };

/* Of the budget, for the blocks that are in use at once. */
static const double block_share = 0.04;

static int64_t depth_of(const struct node *node) {
    if (!node->left)
        return 1;
    return 1 + max64(depth_of(node->left), depth_of(node->right));
}

int64_t block_edge(const context *ctx, const struct kernel *kernel) {
    double blocks = 2 + (double)depth_of(kernel->root);
    double edge = sqrt(block_share * device_budget(ctx) / blocks / sizeof(double));
    return EDGE_STEP * max64(1, (int64_t)fmin(edge, LONGEST_EDGE) / EDGE_STEP);
}

struct profile device_profile(const struct device_kernel *kernel, int64_t term) {
    struct profile profile = kernel->kernel->terms[term].profile;
    if (profile.table)
        profile.table = kernel->tables + table_index(kernel->kernel, term);
    return profile;
}

void device_block_of_term(context *ctx, struct device_points a, struct device_points b,
                          int64_t term, struct profile profile, struct device_array out) {
    const struct term *own = &a.kernel->kernel->terms[term];
    int64_t first = a.kernel->firsts[term];
    int64_t width = term_coordinates(own);
    struct device_array x = device_columns(a.values, first, width);
    struct device_array z = device_columns(b.values, first, width);
    struct device_array weights = device_rows(a.kernel->weights, first, width);
    if (term_by_product(own))
        device_multiply(ctx, "NT", 1, x, z, 0, out);
    LAUNCH(ctx, evaluate_term, grid_over(out.rows, out.columns), INTEGER(out.rows),
           INTEGER(out.columns), INTEGER(own->family->metric), INTEGER(term_by_product(own)),
           INTEGER(own->family->jaccard), INTEGER(width), POINTER(weights.data), REAL(CANCELLATION),
           POINTS(x, z), PROFILE(profile), REAL(profile.amplitude), POINTER(out.data),
           INTEGER(out.stride));
}

void device_block_of_node(context *ctx, struct device_points a, struct device_points b,
                          const struct node *node, double factor, struct device_array out) {
    if (node->kind == NODE_NUMBER) {
        device_fill(ctx, factor * node->number.value, out);
    } else if (node->kind == NODE_TERM) {
        struct profile profile = device_profile(a.kernel, node->term);
        profile.amplitude = factor;
        device_block_of_term(ctx, a, b, node->term, profile, out);
    } else if (node->kind == NODE_PRODUCT && node->left->kind == NODE_NUMBER) {
        device_block_of_node(ctx, a, b, node->right, factor * node->left->number.value, out);
    } else {
        struct pool pool = {.ctx = ctx};
        device_block_of_node(ctx, a, b, node->left, factor, out);
        struct device_array right = device_array_create(&pool, out.rows, out.columns, DOUBLE);
        device_block_of_node(ctx, a, b, node->right, node->kind == NODE_SUM ? factor : 1, right);
        if (node->kind == NODE_SUM)
            device_add(ctx, right, out);
        else
            device_multiply_entries(ctx, right, out);
        pool_release(&pool);
    }
}

void device_block(context *ctx, struct device_points a, struct device_points b,
                  struct device_array out) {
    device_block_of_node(ctx, a, b, a.kernel->kernel->root, 1, out);
}

/* Down each column of blocks. A narrow matrix has taller blocks, of the same area. */
bool block_next(struct block_walk *walk) {
    if (walk->rows == 0 || walk->columns == 0)
        return false;
    int64_t tallest = walk->edge * max64(1, walk->edge / walk->columns);
    walk->row += walk->height;
    if (walk->row == walk->rows) {
        walk->column += walk->width;
        walk->row = walk->lower ? walk->column : 0;
    }
    walk->height = min64(tallest, walk->rows - walk->row);
    walk->width = min64(walk->edge, walk->columns - walk->column);
    walk->count++;
    return walk->width > 0;
}

void device_visit_blocks(context *ctx, struct device_points a, struct device_points b, bool lower,
                         device_visitor *visit, void *state) {
    struct block_walk walk = {.rows = a.values.rows,
                              .columns = b.values.rows,
                              .edge = block_edge(ctx, a.kernel->kernel),
                              .lower = lower};
    struct pool pool = {.ctx = ctx};
    struct device_array room = {0};
    while (block_next(&walk)) {
        if (walk.count == 1) /* the first is the largest */
            room = device_array_create(&pool, walk.height, walk.width, DOUBLE);
        struct device_tile tile = {.row = walk.row,
                                   .column = walk.column,
                                   .values = device_part(room, 0, 0, walk.height, walk.width)};
        device_block(ctx, device_points_run(a, walk.row, walk.height),
                     device_points_run(b, walk.column, walk.width), tile.values);
        visit(&tile, state);
    }
    pool_release(&pool);
}
