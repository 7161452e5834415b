/* A Gram operator on every grid, and dense references to compare with. A "whole" array is
 * column-major, and has all its rows on every rank. */
#ifndef MERCER_TESTS_OPERATOR_FIXTURE_H
#define MERCER_TESTS_OPERATOR_FIXTURE_H

#include "support/support.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/random.h"
#include "methods/advice.h"
#include "operator/gram.h"
#include "operator/wrappers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FEATURES = 3 };
static const double AMPLITUDE = 1.5, LENGTH = 0.4;

struct design {
    int64_t rows;
    int block;
    bool gaps; /* ranks 0 and 2 hold no rows, if there are others */
};

struct scene {
    context *ctx;
    struct pool pool;
    struct grid grid;
    struct layout layout;
    struct kernel kernel;
    struct linear_operator *gram;
    int64_t n;
    double *points;        /* all of them, row-major */
    struct points own;     /* this rank's */
    double *k;             /* whole */
    double *scale, *shift; /* whole */
    char label[96];        /* the case at hand, for messages */
};

static inline double *zeros(struct scene *s, int64_t count) {
    double *values = NEW(&s->pool, count, double);
    if (!values)
        fail_msg("out of memory");
    return values;
}

/* Room for a result, where an entry that is not written shows. */
static inline double *unwritten(struct scene *s, int64_t count) {
    double *values = zeros(s, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = NAN;
    return values;
}

static inline double *copied(struct scene *s, int64_t count, const double *values) {
    return memcpy(zeros(s, count), values, (size_t)count * sizeof *values);
}

static inline double *uniform(struct scene *s, const char *purpose, int64_t count, double low,
                              double high) {
    double *values = zeros(s, count);
    uint64_t stream = random_stream(1, purpose);
    for (int64_t i = 0; i < count; i++)
        values[i] = low + (high - low) * random_uniform(stream, i);
    return values;
}

/* A copy of this rank's rows. NULL stays NULL. */
static inline double *own_rows(struct scene *s, int64_t columns, const double *whole) {
    int64_t count = s->layout.count;
    double *own = whole ? zeros(s, count * columns) : NULL;
    for (int64_t j = 0; whole && j < columns; j++)
        for (int64_t i = 0; i < count; i++)
            own[i + j * count] = whole[s->layout.first + i + j * s->n];
    return own;
}

static inline double *all_rows(struct scene *s, int64_t columns, const double *own) {
    double *whole = zeros(s, s->n * columns);
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < s->layout.count; i++)
            whole[s->layout.first + i + j * s->n] = own[i + j * s->layout.count];
    sum_across(s->ctx, whole, s->n * columns);
    return whole;
}

static inline void expect(const struct scene *s, const char *what, int64_t count,
                          const double *actual, const double *expected, double tolerance) {
    for (int64_t i = 0; i < count; i++)
        if (!(fabs(actual[i] - expected[i]) <= tolerance * (1 + fabs(expected[i]))))
            fail_msg("%s, %d rows on a %d x %d grid: %s[%d] is %.17g, not %.17g", s->label,
                     (int)s->n, s->grid.place.rows, s->grid.place.columns, what, (int)i, actual[i],
                     expected[i]);
}

static inline void expect_rows(struct scene *s, const char *what, int64_t columns,
                               const double *own, const double *whole, double tolerance) {
    expect(s, what, s->n * columns, all_rows(s, columns, own), whole, tolerance);
}

static inline double plain_dot(int64_t n, const double *a, const double *b) {
    double sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

/* For a symmetric A. */
static inline double *plain_product(struct scene *s, const double *a, int64_t columns,
                                    const double *x) {
    double *out = zeros(s, s->n * columns);
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < s->n; i++)
            out[i + j * s->n] = plain_dot(s->n, a + i * s->n, x + j * s->n);
    return out;
}

static inline double *plain_diagonal(struct scene *s, const double *a) {
    double *diagonal = zeros(s, s->n);
    for (int64_t i = 0; i < s->n; i++)
        diagonal[i] = a[i + i * s->n];
    return diagonal;
}

/* |x_i - x_j|^2 / l^2. */
static inline double plain_distance(const struct scene *s, int64_t i, int64_t j) {
    double sum = 0;
    for (int64_t f = 0; f < FEATURES; f++)
        sum += pow((s->points[i * FEATURES + f] - s->points[j * FEATURES + f]) / LENGTH, 2);
    return sum;
}

static inline double *plain_scaled(struct scene *s, const double *a, const double *scale,
                                   const double *shift) {
    double *out = copied(s, s->n * s->n, a);
    for (int64_t j = 0; j < s->n; j++) {
        for (int64_t i = 0; scale && i < s->n; i++)
            out[i + j * s->n] *= scale[i] * scale[j];
        out[j + j * s->n] += shift ? shift[j] : 0;
    }
    return out;
}

/* H: a column of ones, and then seeded ones. */
static inline double *plain_basis(struct scene *s, int64_t count) {
    double *h = uniform(s, "basis", s->n * count, -1, 2);
    for (int64_t i = 0; count > 0 && i < s->n; i++)
        h[i] = 1;
    return h;
}

/* P A P + c Q Q^T, one Gram-Schmidt direction of plain_basis() at a time. */
static inline double *plain_projected(struct scene *s, const double *a, int64_t count, double c) {
    int64_t n = s->n;
    double *out = copied(s, n * n, a);
    double *basis = plain_basis(s, count);
    for (int64_t k = 0; k < count; k++) {
        double *q = basis + k * n;
        for (const double *earlier = basis; earlier < q; earlier += n) {
            double along = plain_dot(n, earlier, q);
            for (int64_t i = 0; i < n; i++)
                q[i] -= along * earlier[i];
        }
        double norm = sqrt(plain_dot(n, q, q));
        for (int64_t i = 0; i < n; i++)
            q[i] /= norm;
        const double *image = plain_product(s, out, 1, q);
        double energy = plain_dot(n, q, image) + c;
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = 0; i < n; i++)
                out[i + j * n] += energy * q[i] * q[j] - q[i] * image[j] - image[i] * q[j];
    }
    return out;
}

static inline void run_scene(context *ctx, struct design design, void (*check)(struct scene *)) {
    int64_t n = design.rows;
    struct scene s = {.ctx = ctx, .pool = {.ctx = ctx}, .n = n};
    struct schema schema = {.kind = &dense_points, .feature_count = FEATURES};
    char text[64];
    snprintf(text, sizeof text, "%g*rbf(l=%g)", AMPLITUDE, LENGTH);
    s.points = uniform(&s, "points", n * FEATURES, 0, 1);
    s.scale = uniform(&s, "scale", n, 0.5, 2);
    s.shift = uniform(&s, "shift", n, 0.1, 1);
    s.k = zeros(&s, n * n);
    for (int64_t i = 0; i < n * n; i++)
        s.k[i] = AMPLITUDE * exp(-plain_distance(&s, i % n, i / n) / 2);

    int64_t first = ctx->ranks == 4 ? n / 3 : n;
    int64_t count = ctx->rank == 1 ? first : ctx->rank == 3 ? n - first : 0;
    assert_succeeds(ctx, design.gaps && ctx->ranks > 1
                             ? layout_from_count(&s.pool, count, &s.layout)
                             : layout_even(&s.pool, n, &s.layout));
    s.own = points_of_doubles(s.layout.count, FEATURES, s.points + s.layout.first * FEATURES);
    ctx->block = design.block;
    assert_succeeds(ctx, grid_create(ctx, &s.grid) && kernel_parse(ctx, text, &s.kernel) &&
                             kernel_bind(&s.kernel, &schema, &s.layout, &s.own));
    s.gram = gram_create(&s.grid, &s.kernel, &s.layout, &s.own);
    assert_succeeds(ctx, s.gram);
    check(&s);
    gram_release(&s.gram);
    kernel_release(&s.kernel);
    grid_destroy(&s.grid);
    pool_release(&s.pool);
}

/* With fewer rows than a block, with ragged blocks and empty ranks, and with `most` rows. */
static inline void on_every_grid(context *ctx, int64_t most, void (*check)(struct scene *)) {
    const struct design designs[] = {{3, 4, false}, {37, 5, true}, {most, 16, false}};
    memory_set_budget(ctx, 0);
    advise_for(ctx, NULL);
    for (ctx->grid_rows = 1; ctx->grid_rows <= ctx->ranks; ctx->grid_rows++)
        for (int64_t d = 0; ctx->ranks % ctx->grid_rows == 0 && d < COUNT_OF(designs); d++)
            run_scene(ctx, designs[d], check);
}

#endif
