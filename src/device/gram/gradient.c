/* A reverse pass over the expression for each block. A node's adjoint is the block of weights that
 * its values are summed against. Each parameter has a column of sums on the GPU, with a row for
 * each column of a block, and those are added up at the end. */
#include "device/gram/gradient.h"

#include "device/arrays.h"
#include "device/program.h"
#include "kernel/embedding.h"

struct block_pass {
    context *ctx;
    struct device_points a, b;
    int64_t count;
    double *const *parameters;
    struct device_array sums;
};

/* A term, or any node as a term with the identity for its profile. */
struct term_blocks {
    struct profile profile;
    struct device_array metric, adjoint;
    double factor; /* of the adjoint */
};

static const struct profile identity = {.shape = SHAPE_IDENTITY, .scale = 1, .amplitude = 1};

/* -1 for one that is not wanted. */
static int64_t place_of(int64_t count, double *const *parameters, const struct parameter *sought) {
    for (int64_t p = 0; p < count; p++)
        if (parameters[p] == &sought->value)
            return p;
    return -1;
}

bool device_differentiates(const struct kernel *kernel, int64_t count, double *const *parameters) {
    for (int64_t t = 0; t < kernel->term_count; t++)
        if (place_of(count, parameters, &kernel->terms[t].slots[SLOT_PERIOD]) >= 0)
            return false;
    return true;
}

static void add_sum(const struct block_pass *pass, const struct term_blocks *t,
                    const struct parameter *parameter, enum derivative_by by, int64_t coordinate,
                    double factor) {
    int64_t place = place_of(pass->count, pass->parameters, parameter);
    if (place < 0)
        return;
    struct device_array x = device_columns(pass->a.values, coordinate, 1);
    struct device_array z = device_columns(pass->b.values, coordinate, 1);
    struct launch_grid grid = {.down = t->metric.columns, .across = 1, .threads = BLOCK_THREADS};
    LAUNCH(pass->ctx, sum_derivative, grid, INTEGER(t->metric.rows), INTEGER(by),
           REAL(factor * t->factor), POINTER(t->metric.data), INTEGER(t->metric.stride),
           POINTER(t->adjoint.data), INTEGER(t->adjoint.stride), POINTS(x, z), PROFILE(t->profile),
           POINTER(device_columns(pass->sums, place, 1).data));
}

/* A length scales its part of the metric by the power -2, or by -1 in a sum of gaps. */
static void add_lengths(const struct block_pass *pass, const struct term_blocks *t, int64_t index) {
    const struct term *term = &pass->a.kernel->kernel->terms[index];
    int64_t first = pass->a.kernel->firsts[index];
    bool squared = term->family->metric == METRIC_SQUARED;
    double power = squared ? -2 : -1;
    if (!term->ard && term->length_count > 0)
        add_sum(pass, t, term->lengths, BY_SCALE, 0, power);
    for (int64_t k = 0; term->ard && k < term->width; k++) {
        int64_t feature = term->embedding == EMBED_CIRCLE ? k / 2 : k;
        double weight = term_by_product(term) ? 1 : term->weights[k];
        add_sum(pass, t, &term->lengths[feature], squared ? BY_SQUARE : BY_GAP, first + k,
                power * weight);
    }
}

static void reverse_term(const struct block_pass *pass, int64_t index, struct term_blocks t) {
    const struct term *term = &pass->a.kernel->kernel->terms[index];
    device_block_of_term(pass->ctx, pass->a, pass->b, index, identity, t.metric);
    t.profile = device_profile(pass->a.kernel, index);
    add_lengths(pass, &t, index);
    add_sum(pass, &t, &term->slots[SLOT_NU], BY_NU, 0, 1);
    add_sum(pass, &t, &term->slots[SLOT_GAMMA], BY_SCALE, 0, 1);
    add_sum(pass, &t, &term->slots[SLOT_ALPHA], BY_POWER, 0, 1);
    add_sum(pass, &t, &term->slots[SLOT_COEF0], BY_OFFSET, 0, 1);
    if (term->embedding == EMBED_ROTATED) /* turning moves the gaps (u, v) at the rate (v, -u) */
        add_sum(pass, &t, &term->slots[SLOT_ANGLE], BY_TURN, pass->a.kernel->firsts[index],
                2 * (term_weight(term, 0) - term_weight(term, 1)));
}

static void reverse(const struct block_pass *pass, const struct node *node,
                    struct device_array adjoint, double factor) {
    if (node->kind == NODE_SUM) {
        reverse(pass, node->left, adjoint, factor);
        reverse(pass, node->right, adjoint, factor);
        return;
    }
    struct pool pool = {.ctx = pass->ctx};
    struct device_array room = device_array_create(&pool, adjoint.rows, adjoint.columns, DOUBLE);
    struct term_blocks t = {
        .profile = identity, .metric = room, .adjoint = adjoint, .factor = factor};
    if (node->kind == NODE_TERM) {
        reverse_term(pass, node->term, t);
    } else if (node->kind == NODE_NUMBER || node->left->kind == NODE_NUMBER) {
        /* By log c, the derivative of c k is c k itself. */
        const struct parameter *number = node->left ? &node->left->number : &node->number;
        device_block_of_node(pass->ctx, pass->a, pass->b, node, 1, room);
        add_sum(pass, &t, number, BY_AMPLITUDE, 0, 1);
        if (node->left)
            reverse(pass, node->right, adjoint, factor * number->value);
    } else {
        const struct node *operands[] = {node->left, node->right};
        for (int own = 0; own < 2; own++) {
            device_block_of_node(pass->ctx, pass->a, pass->b, operands[1 - own], 1, room);
            device_multiply_entries(pass->ctx, adjoint, room);
            reverse(pass, operands[own], room, factor);
        }
    }
    pool_release(&pool);
}

void device_contract(context *ctx, struct device_points points, device_visitor *weigh,
                     void *weigher, int64_t count, double *const *parameters, double *sums) {
    const struct kernel *kernel = points.kernel->kernel;
    int64_t n = points.values.rows;
    int64_t edge = min64(n, block_edge(ctx, kernel));
    struct pool pool = {.ctx = ctx};
    struct device_array room = device_array_create(&pool, edge, edge, DOUBLE);
    struct block_pass pass = {.ctx = ctx,
                              .count = count,
                              .parameters = parameters,
                              .sums = device_zeros(&pool, edge, count, DOUBLE)};
    struct block_walk walk = {.rows = n, .columns = n, .edge = edge, .lower = true};
    while (block_next(&walk)) {
        struct device_tile weights = {.row = walk.row,
                                      .column = walk.column,
                                      .values = device_part(room, 0, 0, walk.height, walk.width)};
        weigh(&weights, weigher);
        pass.a = device_points_run(points, walk.row, walk.height);
        pass.b = device_points_run(points, walk.column, walk.width);
        reverse(&pass, kernel->root, weights.values, 1);
    }
    device_measure_columns(ctx, REDUCE_SUM, BOTH_TRIANGLES, pass.sums, sums);
    pool_release(&pool);
}
