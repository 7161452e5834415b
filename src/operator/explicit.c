/* Linear terms and constants as a form of K. Their feature map is explicit, K = c X Z^T + d 1 1^T,
 * so a product is c X (Z^T v) + d 1 (1^T v), which takes time in proportion to the points and not
 * to their pairs. */
#include "core/collective.h"
#include "kernel/packed.h"
#include "kernel/sparse.h"
#include "operator/forms.h"

#include <string.h>

/* Z^T v has a row for each feature, even of sparse points. */
enum { WIDEST = 1 << 22, MOST_WEIGHTS = 1 << 22 };

/* In flops: of one feature of one point with the first vector, and of a product's calls. */
enum { FEATURE_COST = 8, CALL_COST = 20000 };

/* One summand's features of some points. */
struct features {
    double scale, offset; /* c and d */
    int64_t width;
    const double *rows; /* row-major; NULL for sparse points, which are their own features */
};

struct explicit_side {
    context *ctx;
    struct points points;
    int64_t count;
    struct features *summands;
};

static const struct term *term_of(const struct kernel *kernel, const struct summand *summand) {
    return &kernel->terms[summand->bare->term];
}

static bool serves(const struct kernel *kernel, const struct summand *summand,
                   const struct point_kind *kind) {
    if (!summand->bare)
        return true;
    if (summand->bare->kind != NODE_TERM)
        return false;
    const struct term *term = term_of(kernel, summand);
    const struct profile *profile = &term->profile;
    bool is_affine =
        profile->shape == SHAPE_IDENTITY || (profile->shape == SHAPE_POWER && profile->power == 1);
    if (term->family->metric != METRIC_DOT || term->family->jaccard || !is_affine ||
        term->width > WIDEST)
        return false;
    if (kind->sparse)
        return term->embedding == EMBED_PLAIN && term_stays_sparse(term);
    return kind->coordinates;
}

/* An entry on tiles costs about two flops for each feature that a point has. */
static struct form_cost cost(const struct kernel *kernel, const struct matrix_shape *shape) {
    double features = 1 + kernel_entry_cost(kernel, shape->row_kind) / 2;
    double values = features * (double)(shape->rows + shape->columns);
    for (int64_t t = 0; t < kernel->term_count; t++)
        values += (double)kernel->terms[t].width;
    return (struct form_cost){.product = CALL_COST + FEATURE_COST * values, .further = 2 * values};
}

static bool find_features(struct pool *pool, const struct kernel *kernel,
                          const struct summand *summand, const struct points *points,
                          struct features *features) {
    double amplitude = summand_amplitude(summand);
    if (!summand->bare) {
        features->offset = amplitude;
        return true;
    }
    const struct term *term = term_of(kernel, summand);
    features->scale = amplitude * term->profile.scale;
    features->offset = amplitude * term->profile.offset;
    features->width = term->width;
    if (points->kind->sparse || points->count == 0)
        return true;
    features->rows = term_rows(pool, term, points);
    return features->rows != NULL;
}

static void *prepare(struct pool *pool, const struct kernel *kernel, const struct points *points,
                     const struct point_kind *partner) {
    (void)partner;
    int64_t count = 0;
    const struct summand *summands = kernel_summands(pool, kernel, &count);
    struct explicit_side *side = NEW(pool, 1, struct explicit_side);
    struct features *features = NEW(pool, count, struct features);
    if (!summands || !side || !features)
        return NULL;
    *side = (struct explicit_side){
        .ctx = pool->ctx, .points = *points, .count = count, .summands = features};
    for (int64_t s = 0; s < count; s++)
        if (!find_features(pool, kernel, &summands[s], points, &features[s]))
            return NULL;
    return side;
}

/* A sparse feature past the width is one that the training rows lack. */
static void project_sparse(const struct points *points, int64_t width, const double *in,
                           double *weights) {
    for (int64_t i = 0; i < points->count; i++)
        for (int64_t k = 0; k < point_entry_count(points, i); k++) {
            struct sparse_entry entry = point_entry(points, i, k);
            if (entry.index < width)
                weights[entry.index] += entry.value * in[i];
        }
}

static void expand_sparse(const struct points *points, const struct features *x,
                          const double *weights, double *out) {
    for (int64_t i = 0; i < points->count; i++) {
        double sum = 0;
        for (int64_t k = 0; k < point_entry_count(points, i); k++) {
            struct sparse_entry entry = point_entry(points, i, k);
            if (entry.index < x->width)
                sum += entry.value * weights[entry.index];
        }
        out[i] += x->scale * sum;
    }
}

/* Each column of the weights gets Z^T in, and then 1^T in. */
static void project(const struct points *points, const struct features *z, int64_t columns,
                    const double *in, double *weights) {
    int64_t count = points->count;
    int64_t stride = z->width + 1;
    memset(weights, 0, (size_t)(stride * columns) * sizeof *weights);
    if (z->rows)
        dense_multiply("NN", z->width, columns, count, 1, z->rows, z->width, in, count, 1, weights,
                       stride);
    for (int64_t j = 0; j < columns; j++, in += count, weights += stride) {
        if (!z->rows && z->width > 0)
            project_sparse(points, z->width, in, weights);
        for (int64_t i = 0; z->offset != 0 && i < count; i++)
            weights[z->width] += in[i];
    }
}

/* out += (c X, d 1) weights. */
static void expand(const struct points *points, const struct features *x, int64_t columns,
                   const double *weights, double *out) {
    int64_t count = points->count;
    int64_t stride = x->width + 1;
    if (x->rows)
        dense_multiply("TN", count, columns, x->width, x->scale, x->rows, x->width, weights, stride,
                       1, out, count);
    for (int64_t j = 0; j < columns; j++, out += count, weights += stride) {
        if (!x->rows && x->width > 0)
            expand_sparse(points, x, weights, out);
        for (int64_t i = 0; x->offset != 0 && i < count; i++)
            out[i] += x->offset * weights[x->width];
    }
}

/* out += K(a, b) in. If `distributed` this is collective, and b is the points of all ranks. */
static bool add_product(context *ctx, const struct explicit_side *a, const struct explicit_side *b,
                        bool distributed, int64_t columns, const double *in, double *out) {
    struct pool pool = {.ctx = ctx};
    int64_t widest = 1;
    for (int64_t s = 0; s < a->count; s++)
        widest = max64(widest, a->summands[s].width + 1);
    int64_t batch = min64(columns, max64(1, MOST_WEIGHTS / widest));
    double *weights = pool_scratch(&pool, widest * batch, sizeof *weights);
    bool ok = distributed ? agree(ctx) : weights != NULL;
    for (int64_t first = 0; ok && first < columns; first += batch) {
        int64_t count = min64(batch, columns - first);
        for (int64_t s = 0; s < a->count; s++) {
            project(&b->points, &b->summands[s], count, in + first * b->points.count, weights);
            if (distributed)
                sum_across(ctx, weights, (b->summands[s].width + 1) * count);
            expand(&a->points, &a->summands[s], count, weights, out + first * a->points.count);
        }
    }
    pool_release(&pool);
    return ok;
}

static bool multiply(const struct operands *k, int64_t columns, const double *in, double *out) {
    return add_product(k->ctx, k->a, k->b, false, columns, in, out);
}

static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    (void)accuracy;
    const struct explicit_side *side = state;
    memset(out, 0, (size_t)(side->points.count * columns) * sizeof *out);
    return add_product(side->ctx, side, side, true, columns, in, out);
}

static struct linear_operator *square(const struct linear_operator *frame) {
    static const struct operator_type type = {.apply = apply};
    return operator_implement(frame, &type,
                              prepare(frame->pool, frame->kernel, frame->points, NULL));
}

const struct form explicit_form = {
    .serves = serves, .cost = cost, .square = square, .prepare = prepare, .multiply = multiply};
