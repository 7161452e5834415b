/* Linear terms and constants as a form of K. Their feature map is explicit, K = c X Z^T, so a
 * product is c X (Z^T v), which takes time in proportion to the points and not to their pairs. */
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
    struct summand summand;
    int64_t width;      /* 1 for a constant, whose feature is 1 */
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
    bool is_linear = term->family->metric == METRIC_DOT && !term->family->jaccard &&
                     term->profile.shape == SHAPE_IDENTITY && term->profile.offset == 0;
    if (!is_linear || term->width > WIDEST)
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
                          const struct points *points, struct features *features) {
    if (!features->summand.bare) {
        double *ones = NEW(pool, points->count, double);
        for (int64_t i = 0; ones && i < points->count; i++)
            ones[i] = 1;
        features->width = 1;
        features->rows = ones;
        return ones != NULL;
    }
    const struct term *term = term_of(kernel, &features->summand);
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
    for (int64_t s = 0; s < count; s++) {
        features[s].summand = summands[s];
        if (!find_features(pool, kernel, points, &features[s]))
            return NULL;
    }
    return side;
}

/* weights = Z^T in. A sparse feature past the width is one that the training rows lack. */
static void project(const struct points *points, const struct features *z, int64_t columns,
                    const double *in, double *weights) {
    int64_t count = points->count;
    memset(weights, 0, (size_t)(z->width * columns) * sizeof *weights);
    if (z->rows) {
        dense_multiply("NN", z->width, columns, count, 1, z->rows, z->width, in, count, 1, weights,
                       z->width);
        return;
    }
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < count; i++)
            for (int64_t k = 0; k < point_entry_count(points, i); k++) {
                struct sparse_entry entry = point_entry(points, i, k);
                if (entry.index < z->width)
                    weights[entry.index + j * z->width] += entry.value * in[i + j * count];
            }
}

/* out += c X weights. */
static void expand(const struct points *points, const struct features *x, int64_t columns,
                   const double *weights, double *out) {
    int64_t count = points->count;
    double amplitude = summand_amplitude(&x->summand);
    if (x->rows) {
        dense_multiply("TN", count, columns, x->width, amplitude, x->rows, x->width, weights,
                       x->width, 1, out, count);
        return;
    }
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < count; i++) {
            double sum = 0;
            for (int64_t k = 0; k < point_entry_count(points, i); k++) {
                struct sparse_entry entry = point_entry(points, i, k);
                if (entry.index < x->width)
                    sum += entry.value * weights[entry.index + j * x->width];
            }
            out[i + j * count] += amplitude * sum;
        }
}

/* out += K(a, b) in. If `distributed` this is collective, and b is the points of all ranks. */
static bool add_product(context *ctx, const struct explicit_side *a, const struct explicit_side *b,
                        bool distributed, int64_t columns, const double *in, double *out) {
    struct pool pool = {.ctx = ctx};
    int64_t widest = 1;
    for (int64_t s = 0; s < a->count; s++)
        widest = max64(widest, a->summands[s].width);
    int64_t batch = min64(columns, MOST_WEIGHTS / widest);
    double *weights = pool_scratch(&pool, widest * batch, sizeof *weights);
    bool ok = distributed ? agree(ctx) : weights != NULL;
    for (int64_t first = 0; ok && first < columns; first += batch) {
        int64_t count = min64(batch, columns - first);
        for (int64_t s = 0; s < a->count; s++) {
            project(&b->points, &b->summands[s], count, in + first * b->points.count, weights);
            if (distributed)
                sum_across(ctx, weights, b->summands[s].width * count);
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
