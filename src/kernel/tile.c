/* Evaluates a kernel expression on one tile. */
#include "kernel/nonzeros.h"
#include "kernel/packed.h"
#include "kernel/sparse.h"
#include "linalg/dense.h"

#include <math.h>
#include <omp.h>
#include <string.h>

static void product_tile(const struct kernel *kernel, const struct term *term,
                         const struct packed_term *a, const struct packed_term *b, struct span span,
                         double *out) {
    int64_t width = term->width;
    int64_t stride = padded(span.rows);
    if (a->nonzeros && b->nonzeros)
        nonzeros_tile(kernel->simd, a->nonzeros, b->nonzeros, span, out);
    else
        dense_multiply("TN", span.rows, span.columns, width, 1, a->centred + span.first_row * width,
                       width, b->centred + span.first_column * width, width, 0, out, stride);
    const double *row_norms = a->norms + span.first_row;
    for (int64_t j = 0; j < span.columns; j++, out += stride) {
        int64_t column = span.first_column + j;
        memset(out + span.rows, 0, (size_t)(stride - span.rows) * sizeof *out);
        if (term->family->metric == METRIC_DOT ||
            !kernel->simd->expand(stride, row_norms, b->norms[column], CANCELLATION, out))
            continue;
        for (int64_t i = 0; i < span.rows; i++)
            if (!(out[i] > CANCELLATION * (row_norms[i] + b->norms[column])))
                out[i] = kernel->simd->squared_distance(
                    width, term->weights, a->coordinates + (span.first_row + i) * width,
                    b->coordinates + column * width);
    }
}

static void group_tile(const int64_t *rows, const int64_t *columns, struct span span, double *out) {
    rows += span.first_row;
    for (int64_t j = 0; j < span.columns; j++, out += padded(span.rows)) {
        int64_t group = columns[span.first_column + j];
#pragma omp simd
        for (int64_t i = 0; i < span.rows; i++)
            out[i] = rows[i] == group ? 1 : 0;
    }
}

static void lookup_tile(const struct packed *a, const struct packed *b, int64_t term,
                        struct span span, double *out) {
    const int64_t *rows = a->terms[term].indices;
    const int64_t *columns = b->terms[term].indices;
    int64_t stride = padded(span.rows);
    const struct term *own = &a->kernel->terms[term];
    const struct matrix_file *matrix = own->lookup == DATA_MATRIX ? a->kernel->matrix : own->matrix;
    if (rows && columns && matrix) {
        /* What cannot be read is NaN, which every user of a tile refuses. */
        (void)matrix_file_read_symmetric(matrix, span.rows, rows + span.first_row, span.columns,
                                         columns + span.first_column, out, stride);
        return;
    }
    for (int64_t j = span.first_column; j < span.first_column + span.columns; j++, out += stride)
        for (int64_t i = span.first_row; i < span.first_row + span.rows; i++) {
            double *value = &out[i - span.first_row];
            if (rows && !columns)
                *value = b->points.values[j * b->points.width + rows[i]];
            else if (columns && !rows)
                *value = a->points.values[i * a->points.width + columns[j]];
            else
                *value = a->diagonal && a->diagonal == b->diagonal && i == j ? a->diagonal[i] : NAN;
        }
}

/* Two zero vectors are alike. */
static void to_jaccard(const struct packed_term *a, const struct packed_term *b, struct span span,
                       double *out) {
    for (int64_t j = 0; j < span.columns; j++, out += padded(span.rows)) {
        const double *row_norms = a->norms + span.first_row;
        double column_norm = b->norms[span.first_column + j];
#pragma omp simd
        for (int64_t i = 0; i < span.rows; i++) {
            double either = row_norms[i] + column_norm - out[i];
            double empty = either == 0;
            out[i] = (out[i] + empty) / (either + empty);
        }
    }
}

void term_tile(const struct packed *a, const struct packed *b, int64_t index,
               const struct profile *profile, struct span span, double *out) {
    static const struct profile metric_only = {.shape = SHAPE_IDENTITY, .scale = 1, .amplitude = 1};
    const struct kernel *kernel = a->kernel;
    const struct term *term = &kernel->terms[index];
    const struct packed_term *x = &a->terms[index];
    const struct packed_term *z = &b->terms[index];
    bool jaccard = term->family->jaccard;
    if (x->packing == PACK_PANELS)
        kernel->simd->tile(term->family->metric, jaccard ? &metric_only : profile, term->width,
                           term->weights, padded(span.rows),
                           x->panels + span.first_row * term->width, span.columns,
                           z->panels + span.first_column * term->width, out);
    else if (x->packing == PACK_ROWS)
        product_tile(kernel, term, x, z, span, out);
    else if (x->packing == PACK_SPARSE)
        sparse_tile(kernel->simd, term->family->metric, x, z, span, out);
    else if (term->family->groups)
        group_tile(x->indices, z->indices, span, out);
    else
        lookup_tile(a, b, index, span, out);
    if (jaccard)
        to_jaccard(x, z, span, out);
    if (jaccard || x->packing != PACK_PANELS)
        kernel->simd->apply(profile, padded(span.rows) * span.columns, out);
}

/* out = factor * node. A right operand uses the tiles after `out`. */
static void node_tile(const struct packed *a, const struct packed *b, const struct node *node,
                      double factor, struct span span, double *out) {
    int64_t count = padded(span.rows) * span.columns;
    if (node->kind == NODE_NUMBER) {
        for (int64_t i = 0; i < count; i++)
            out[i] = factor * node->number.value;
    } else if (node->kind == NODE_TERM) {
        struct profile profile = a->kernel->terms[node->term].profile;
        profile.amplitude = factor;
        term_tile(a, b, node->term, &profile, span, out);
    } else if (node->kind == NODE_PRODUCT && node->left->kind == NODE_NUMBER) {
        node_tile(a, b, node->right, factor * node->left->number.value, span, out);
    } else {
        bool sum = node->kind == NODE_SUM;
        double *right = out + TILE_AREA;
        node_tile(a, b, node->left, factor, span, out);
        node_tile(a, b, node->right, sum ? factor : 1, span, right);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            out[i] = sum ? out[i] + right[i] : out[i] * right[i];
    }
}

void kernel_tile(const struct packed *a, const struct packed *b, struct span span, double *space) {
    int64_t stride = padded(span.rows);
    node_tile(a, b, a->kernel->root, 1, span, space);
    for (int64_t j = 0; stride > span.rows && j < span.columns; j++)
        memset(space + span.rows + j * stride, 0, (size_t)(stride - span.rows) * sizeof *space);
}

static int64_t tiles_needed(const struct node *node) {
    return node->left ? max64(tiles_needed(node->left), 1 + tiles_needed(node->right)) : 1;
}

int64_t kernel_tile_space(const struct kernel *kernel) {
    return tiles_needed(kernel->root) * TILE_AREA;
}

double *kernel_workspace(struct pool *pool, const struct kernel *kernel) {
    return pool_scratch(pool, kernel_tile_space(kernel) * omp_get_max_threads(), sizeof(double));
}

double *thread_workspace(const struct kernel *kernel, double *workspace) {
    return workspace + kernel_tile_space(kernel) * omp_get_thread_num();
}
