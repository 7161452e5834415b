/* Evaluates a kernel's expression on one tile. A term is f(s), for a metric s and a profile f. Sums
 * and products go entry by entry, and a number that multiplies a term becomes part of its profile.
 */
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

/* From rows of K(test, train): the listed entries of each of `count` of them. In `out`, a step
 * along the list and a step to the next row are as given. */
static void pick_entries(const struct points *test, int64_t first, int64_t count,
                         const int64_t *listed, int64_t listed_count, int64_t entry_step,
                         int64_t row_step, double *out) {
    const double *doubles = points_doubles(test);
    for (int64_t row = first; row < first + count; row++, out += row_step) {
        if (doubles)
            for (int64_t k = 0; k < listed_count; k++)
                out[k * entry_step] = doubles[row * test->width + listed[k]];
        else
            for (int64_t k = 0; k < listed_count; k++)
                out[k * entry_step] = point_value(test, row, listed[k]);
    }
}

/* Among rows of K(test, train), nothing is known but a diagonal that was given. */
static void unknown_tile(const struct packed *a, const struct packed *b, struct span span,
                         double *out) {
    bool has_diagonal = a->diagonal && a->diagonal == b->diagonal;
    for (int64_t j = 0; j < span.columns; j++, out += padded(span.rows))
        for (int64_t i = 0; i < span.rows; i++) {
            int64_t row = span.first_row + i;
            out[i] = has_diagonal && row == span.first_column + j ? a->diagonal[row] : NAN;
        }
}

/* What cannot be read is NaN, which every user of a tile refuses. */
static void lookup_tile(const struct packed *a, const struct packed *b, int64_t term,
                        struct span span, double *out) {
    const int64_t *rows = a->terms[term].indices;
    const int64_t *columns = b->terms[term].indices;
    int64_t stride = padded(span.rows);
    const struct term *own = &a->kernel->terms[term];
    const struct matrix_file *matrix = own->lookup == DATA_MATRIX ? a->kernel->matrix : own->matrix;
    if (rows && columns && matrix)
        (void)matrix_file_read_symmetric(matrix, span.rows, rows + span.first_row, span.columns,
                                         columns + span.first_column, out, stride);
    else if (rows && !columns)
        pick_entries(&b->points, span.first_column, span.columns, rows + span.first_row, span.rows,
                     1, stride, out);
    else if (columns && !rows)
        pick_entries(&a->points, span.first_row, span.rows, columns + span.first_column,
                     span.columns, stride, 1, out);
    else
        unknown_tile(a, b, span, out);
}

/* x.z becomes x.z / (x.x + z.z - x.z), and 1 for two zero vectors. */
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
    double *right = out + padded(span.rows) * padded(span.columns);
    if (node->kind == NODE_NUMBER) {
        for (int64_t i = 0; i < count; i++)
            out[i] = factor * node->number.value;
    } else if (node->kind == NODE_TERM) {
        struct profile profile = a->kernel->terms[node->term].profile;
        profile.amplitude = factor;
        term_tile(a, b, node->term, &profile, span, out);
    } else if (node->kind == NODE_PRODUCT && node->left->kind == NODE_NUMBER) {
        node_tile(a, b, node->right, factor * node->left->number.value, span, out);
    } else if (node->kind == NODE_SUM) {
        node_tile(a, b, node->left, factor, span, out);
        node_tile(a, b, node->right, factor, span, right);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            out[i] += right[i];
    } else {
        node_tile(a, b, node->left, factor, span, out);
        node_tile(a, b, node->right, 1, span, right);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            out[i] *= right[i];
    }
}

void kernel_tile(const struct packed *a, const struct packed *b, struct span span, double *space) {
    node_tile(a, b, a->kernel->root, 1, span, space);
    zero_padding(span, sizeof *space, space);
}

void zero_padding(struct span span, size_t size, void *values) {
    int64_t stride = padded(span.rows);
    if (stride == span.rows)
        return;
    for (int64_t j = 0; j < span.columns; j++)
        memset((char *)values + (size_t)(span.rows + j * stride) * size, 0,
               (size_t)(stride - span.rows) * size);
}

int64_t strip_height(int64_t rows) {
    return min64(TILE, padded(max64(1, rows / omp_get_max_threads())));
}

static int64_t tiles_needed(const struct node *node) {
    if (!node->left)
        return 1;
    return max64(tiles_needed(node->left), 1 + tiles_needed(node->right));
}

int64_t kernel_tile_space(const struct kernel *kernel) {
    return tiles_needed(kernel->root) * TILE_AREA;
}

struct tile_workspace kernel_workspace(struct pool *pool, const struct kernel *kernel, int64_t rows,
                                       int64_t columns) {
    int64_t area = padded(min64(rows, TILE)) * padded(min64(columns, TILE));
    int64_t each = tiles_needed(kernel->root) * area;
    return (struct tile_workspace){
        .values = pool_scratch(pool, each * omp_get_max_threads(), sizeof(double)), .each = each};
}

double *thread_workspace(struct tile_workspace workspace) {
    return workspace.values + workspace.each * omp_get_thread_num();
}
