/* Holds each call on an operator to its dense matrix. */
#ifndef MERCER_TESTS_OPERATOR_CHECKS_H
#define MERCER_TESTS_OPERATOR_CHECKS_H

#include "support/operator_fixture.h"

#include "linalg/entries.h"

static const double ROUNDING = 1e-11, SINGLE_ROUNDING = 1e-4;

/* An operator and its whole matrix. */
struct subject {
    struct linear_operator *op;
    const double *a;
    const double *slopes[2]; /* dA / d log amplitude, and d log length; NULL if not offered */
};

static inline void check_apply(struct scene *s, struct subject t) {
    const int64_t widths[] = {1, 3, 17};
    bool single = operator_stored(t.op).precision == SINGLE;
    for (int64_t w = 0; w < COUNT_OF(widths); w++) {
        int64_t columns = widths[w];
        const double *x = uniform(s, "vectors", s->n * columns, -1, 1);
        const double *expected = plain_product(s, t.a, columns, x);
        const double *in = own_rows(s, columns, x);
        for (enum accuracy accuracy = AS_STORED; accuracy <= CHECKING; accuracy++) {
            double *out = unwritten(s, s->layout.count * columns);
            assert_succeeds(s->ctx, operator_apply(t.op, accuracy, columns, in, out));
            expect_rows(s, "product", columns, out, expected,
                        single && accuracy == AS_STORED ? SINGLE_ROUNDING : ROUNDING);
        }
    }
}

static inline void check_listed(struct scene *s, struct subject t) {
    int64_t n = s->n;
    const int64_t columns[] = {n - 1, 0, n / 2};
    double *out = unwritten(s, s->layout.count * COUNT_OF(columns));
    assert_succeeds(s->ctx, operator_columns(t.op, COUNT_OF(columns), columns, out));
    for (int64_t j = 0; j < COUNT_OF(columns); j++)
        expect_rows(s, "column", 1, out + j * s->layout.count, t.a + columns[j] * n, ROUNDING);

    /* Each rank lists other rows, and rank 1 none. */
    int64_t rows[9];
    int64_t count = s->ctx->rank == 1 ? 0 : min64(n, COUNT_OF(rows) - s->ctx->rank % 4);
    double *block = unwritten(s, count * count);
    double *expected = zeros(s, count * count);
    for (int64_t i = 0; i < count; i++)
        rows[i] = shuffle_row(random_bits(1, s->ctx->rank), n, i);
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < count; i++)
            expected[i + j * count] = t.a[rows[i] + rows[j] * n];
    assert_succeeds(s->ctx, operator_block(t.op, count, rows, block));
    expect(s, "block", count * count, block, expected, ROUNDING);
}

struct sheet {
    int64_t n;
    double *values; /* whole */
};

static inline bool add_tile(const struct tile *tile, void *state) {
    const struct sheet *sheet = state;
    const int64_t *rows = tile->tiling->rows.globals + tile->row;
    const int64_t *columns = tile->tiling->columns.globals + tile->column;
    for (int64_t j = 0; j < tile->columns; j++)
        for (int64_t i = tile_top(tile, j); i < tile->rows; i++)
            sheet->values[rows[i] + columns[j] * sheet->n] += tile->values[i + j * tile->stride];
    return true;
}

static inline double add_negated(const void *state, int64_t row, int64_t column, double value) {
    const struct sheet *sheet = state;
    sheet->values[row + column * sheet->n] -= row >= column ? value : 0;
    return value;
}

/* Sums over the ranks, so an entry that comes twice shows, as does one that never comes. */
static inline void check_triangle(struct scene *s, struct subject t) {
    int64_t n = s->n;
    double *lower = zeros(s, n * n);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++)
            lower[i + j * n] = t.a[i + j * n];
    struct sheet swept = {n, zeros(s, n * n)};
    assert_succeeds(s->ctx, operator_sweep(t.op, NULL, add_tile, &swept));
    sum_across(s->ctx, swept.values, n * n);
    expect(s, "sweep", n * n, swept.values, lower, ROUNDING);

    struct sheet assembled = {n, zeros(s, n * n)};
    struct matrix *matrix = operator_matrix(&s->pool, t.op, DOUBLE, STORE_LOWER);
    assert_succeeds(s->ctx, matrix && operator_assemble(t.op, -1, matrix));
    matrix_map(matrix, STORE_LOWER, add_negated, &assembled);
    sum_across(s->ctx, assembled.values, n * n);
    expect(s, "assembly", n * n, assembled.values, lower, ROUNDING);
}

static inline void check_sums(struct scene *s, struct subject t) {
    const double *diagonal = plain_diagonal(s, t.a);
    double *own = unwritten(s, s->layout.count);
    double trace = NAN;
    double squares = NAN;
    assert_succeeds(s->ctx, operator_diagonal(t.op, own) && operator_trace(t.op, &trace) &&
                                operator_squares(t.op, 2, &squares));
    expect_rows(s, "diagonal", 1, own, diagonal, ROUNDING);
    expect(s, "trace", 1, &trace, &(double){plain_dot(s->n, diagonal, plain_basis(s, 1))},
           ROUNDING);
    expect(s, "squares", 1, &squares, &(double){plain_dot(s->n * s->n, t.a, t.a) / 4}, ROUNDING);
}

static inline double weight(const void *state, int64_t row, int64_t column, double value) {
    (void)state, (void)value;
    return random_uniform(2, 4096 * max64(row, column) + min64(row, column)) - 0.5;
}

static inline void check_contract(struct scene *s, struct subject t) {
    double *parameters[2];
    double sums[2] = {NAN, NAN};
    assert_int_equal(kernel_tunables(&s->kernel, NULL), 2);
    kernel_tunables(&s->kernel, parameters);
    struct matrix *weights = operator_matrix(&s->pool, t.op, DOUBLE, STORE_LOWER);
    assert_succeeds(s->ctx, weights);
    matrix_map(weights, STORE_LOWER, weight, NULL);
    assert_succeeds(s->ctx, operator_contract(t.op, weights, 2, parameters, sums));
    for (int p = 0; p < 2; p++) {
        const double *slope = t.slopes[*parameters[p] == LENGTH];
        double expected = 0;
        for (int64_t j = 0; j < s->n; j++)
            for (int64_t i = 0; i < s->n; i++)
                expected += weight(NULL, i, j, 0) * slope[i + j * s->n];
        expect(s, "contraction", 1, sums + p, &expected, 100 * ROUNDING);
    }
}

static inline struct subject plain(struct scene *s) {
    double *slope = zeros(s, s->n * s->n);
    for (int64_t j = 0; j < s->n; j++)
        for (int64_t i = 0; i < s->n; i++)
            slope[i + j * s->n] = s->k[i + j * s->n] * plain_distance(s, i, j);
    return (struct subject){s->gram, s->k, {s->k, slope}};
}

static inline struct subject scaled(struct scene *s, struct subject t, const double *scale,
                                    const double *shift) {
    t.op = operator_scaled(&s->pool, t.op, own_rows(s, 1, scale), own_rows(s, 1, shift));
    assert_succeeds(s->ctx, t.op);
    t.a = plain_scaled(s, t.a, scale, shift);
    for (int p = 0; p < 2 && t.slopes[p]; p++)
        t.slopes[p] = plain_scaled(s, t.slopes[p], scale, NULL);
    return t;
}

static inline struct subject projected(struct scene *s, struct subject t, int64_t count, double c) {
    struct basis *basis = NEW(&s->pool, 1, struct basis);
    const double *h = count > 1 ? own_rows(s, count, plain_basis(s, count)) : NULL;
    double *images = unwritten(s, s->layout.count * count);
    assert_succeeds(s->ctx, basis && basis_create(&s->pool, s->layout.count, count, h, basis));
    struct linear_operator *op = operator_projected(&s->pool, t.op, basis, c, images);
    assert_succeeds(s->ctx, op);
    expect_rows(s, "images", count, images,
                plain_product(s, t.a, count, all_rows(s, count, basis->vectors)), ROUNDING);
    return (struct subject){.op = op, .a = plain_projected(s, t.a, count, c)};
}

/* The letters are wrappers from the inside out: S scales, D shifts, B does both, C centres, and P
 * projects off two columns. */
static inline struct subject wrapped(struct scene *s, const char *letters) {
    struct subject t = plain(s);
    for (const char *at = letters; *at; at++)
        if (*at == 'C')
            t = projected(s, t, 1, 0);
        else if (*at == 'P')
            t = projected(s, t, 2, 0.7);
        else if (*at == 'S')
            t = scaled(s, t, s->scale, NULL);
        else
            t = scaled(s, t, *at == 'B' ? s->scale : NULL, s->shift);
    return t;
}

#endif
