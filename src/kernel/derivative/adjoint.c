#include "kernel/derivative/adjoint.h"

#include "kernel/summands.h"

#include <string.h>

static void multiply(int64_t count, const double *factors, double *values) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        values[i] *= factors[i];
}

void adjoint_of_root(struct span span, double *out) {
    int64_t stride = padded(span.rows);
    for (int64_t i = 0; i < span.rows; i++)
        out[i] = 1;
    for (int64_t i = span.rows; i < stride; i++)
        out[i] = 0;
    for (int64_t j = 1; j < span.columns; j++)
        memcpy(out + j * stride, out, (size_t)stride * sizeof *out);
}

void adjoint_of_operand(const struct point_tile *tile, struct node *other, const double *adjoint,
                        double *out) {
    struct kernel part = kernel_view(tile->a->kernel, other);
    struct packed rows = *tile->a;
    rows.kernel = &part;
    kernel_tile(&rows, tile->b, tile->span, out);
    multiply(tile_area(tile), adjoint, out);
}

void term_forward(const struct point_tile *tile, int64_t term, double *metric, double *values) {
    static const struct profile identity = {.shape = SHAPE_IDENTITY, .scale = 1, .amplitude = 1};
    const struct kernel *kernel = tile->a->kernel;
    struct span span = tile->span;
    term_tile(tile->a, tile->b, term, &identity, span, metric);
    zero_padding(span, sizeof *metric, metric);
    memcpy(values, metric, (size_t)tile_area(tile) * sizeof *values);
    kernel->simd->apply(&kernel->terms[term].profile, tile_area(tile), values);
}

void adjoint_of_metric(const struct point_tile *tile, int64_t term, const double *adjoint,
                       const double *metric, const double *values, double *out) {
    const struct kernel *kernel = tile->a->kernel;
    kernel->simd->slopes(&kernel->terms[term].profile, tile_area(tile), metric, values, out);
    multiply(tile_area(tile), adjoint, out);
}

static int64_t product_depth(const struct node *node) {
    if (!node->left)
        return 0;
    int64_t below = max64(product_depth(node->left), product_depth(node->right));
    if (node->kind == NODE_PRODUCT && node->left->kind != NODE_NUMBER)
        return below + 1;
    return below;
}

int64_t adjoint_space(const struct kernel *kernel, int64_t for_term) {
    return padded(max64(kernel_tile_space(kernel), for_term)) +
           (1 + product_depth(kernel->root)) * TILE_AREA;
}
