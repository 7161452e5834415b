/* The BLAS of dense.h on teams of threads, against plain loops. The entries are small whole
 * numbers, so every result is exact in both precisions. */
#include "support/support.h"

#include "core/memory/pool.h"
#include "core/random.h"
#include "linalg/dense.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* Each column ends with a margin, which no routine may write. */
enum { MARGIN = 3 };
static const int teams[] = {1, 2, 3, 4, 7};

struct array {
    int64_t rows, columns, stride;
    double *values;
};

static int64_t size_of(struct array a) {
    return a.stride * a.columns;
}

static double *at(struct array a, char op, int64_t i, int64_t j) {
    return a.values + (op == 'N' ? i + j * a.stride : j + i * a.stride);
}

/* An A for which op(A) has that shape. */
static struct array drawn(struct pool *pool, const char *name, char op, int64_t m, int64_t n) {
    struct array a = {.rows = op == 'N' ? m : n, .columns = op == 'N' ? n : m};
    a.stride = a.rows + MARGIN;
    a.values = NEW(pool, size_of(a), double);
    assert_succeeds(pool->ctx, a.values);
    uint64_t stream = random_stream(1, name);
    for (int64_t i = 0; i < size_of(a); i++)
        a.values[i] = (double)(random_bits(stream, i) % 7) - 3;
    return a;
}

static void *copy_as(struct pool *pool, enum precision precision, struct array a) {
    void *copy = pool_allocate(pool, size_of(a), precision);
    assert_succeeds(pool->ctx, copy);
    dense_narrow(precision, size_of(a), a.values, copy);
    return copy;
}

static void expect(const char *what, enum precision precision, const void *actual,
                   struct array expected) {
    for (int64_t i = 0; i < size_of(expected); i++)
        if (precision_get(precision, actual, i) != expected.values[i])
            fail_msg("%s, %d x %d on %d threads: entry %d is %g, not %g", what, (int)expected.rows,
                     (int)expected.columns, omp_get_max_threads(), (int)i,
                     precision_get(precision, actual, i), expected.values[i]);
}

static struct array plain_product(struct pool *pool, const char *ops, double alpha, struct array a,
                                  struct array b, double beta, struct array c) {
    int64_t length = ops[0] == 'N' ? a.columns : a.rows;
    c.values = copy_as(pool, DOUBLE, c);
    for (int64_t j = 0; j < c.columns; j++)
        for (int64_t i = 0; i < c.rows; i++) {
            double sum = 0;
            for (int64_t k = 0; k < length; k++)
                sum += *at(a, ops[0], i, k) * *at(b, ops[1], k, j);
            *at(c, 'N', i, j) = alpha * sum + beta * *at(c, 'N', i, j);
        }
    return c;
}

static void check_product(context *ctx, const char *ops, int64_t m, int64_t n, int64_t k) {
    struct pool pool = {.ctx = ctx};
    struct array a = drawn(&pool, "a", ops[0], m, k);
    struct array b = drawn(&pool, "b", ops[1], k, n);
    struct array c = drawn(&pool, "c", 'N', m, n);
    struct array expected = plain_product(&pool, ops, -2, a, b, 3, c);
    for (enum precision precision = SINGLE; precision <= DOUBLE; precision += SINGLE) {
        const void *left = copy_as(&pool, precision, a);
        const void *right = copy_as(&pool, precision, b);
        for (int64_t t = 0; t < COUNT_OF(teams); t++) {
            omp_set_num_threads(teams[t]);
            void *out = copy_as(&pool, precision, c);
            dense_multiply_as(precision, ops, m, n, k, -2, left, a.stride, right, b.stride, 3, out,
                              c.stride);
            expect(ops, precision, out, expected);
        }
    }
    pool_release(&pool);
}

/* Threads share a product from 4e6 flops on, in parts that start at multiples of 16. */
static void multiplies(void **state) {
    static const int64_t shapes[][3] = {
        {0, 3, 2},       {3, 0, 2},       {5, 1, 0},       {5, 3, 0},      {1, 1, 1},
        {125, 127, 125}, {127, 127, 125}, {211, 197, 173}, {1003, 1, 701}, {1, 2003, 1001},
        {17, 33, 9001},  {33, 49, 4501},  {2001, 7, 450}};
    static const char *const ops[] = {"NN", "NT", "TN", "TT"};
    for (int64_t s = 0; s < COUNT_OF(shapes); s++)
        for (int64_t o = 0; o < COUNT_OF(ops); o++)
            check_product(*state, ops[o], shapes[s][0], shapes[s][1], shapes[s][2]);
}

static void check_square(context *ctx, const char *ops, int64_t n, int64_t k) {
    struct pool pool = {.ctx = ctx};
    struct array a = drawn(&pool, "a", ops[0], n, k);
    struct array c = drawn(&pool, "c", 'N', n, n);
    struct array expected = plain_product(&pool, ops, -2, a, a, 3, c);
    for (int64_t j = 0; j < n; j++)
        memcpy(at(expected, 'N', 0, j), at(c, 'N', 0, j), (size_t)j * sizeof(double));
    for (enum precision precision = SINGLE; precision <= DOUBLE; precision += SINGLE)
        for (int64_t t = 0; t < COUNT_OF(teams); t++) {
            omp_set_num_threads(teams[t]);
            void *out = copy_as(&pool, precision, c);
            dense_square_as(precision, ops[0], n, k, -2, copy_as(&pool, precision, a), a.stride, 3,
                            out, c.stride);
            expect(ops, precision, out, expected);
        }
    pool_release(&pool);
}

static void squares_into_the_lower_triangle(void **state) {
    static const int64_t shapes[][2] = {{0, 2},     {3, 0},     {1, 5},      {158, 159},
                                        {159, 159}, {33, 4001}, {113, 1101}, {401, 90}};
    for (int64_t s = 0; s < COUNT_OF(shapes); s++) {
        check_square(*state, "NT", shapes[s][0], shapes[s][1]);
        check_square(*state, "TN", shapes[s][0], shapes[s][1]);
    }
}

/* Sets the entries above the diagonal, and puts 1 and 2 in turn on it. */
static struct array triangle(struct pool *pool, int64_t n, double above) {
    struct array l = drawn(pool, "l", 'N', n, n);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i <= j; i++)
            *at(l, 'N', i, j) = i == j ? (double)(1 + j % 2) : above;
    return l;
}

static void check_triangular(context *ctx, char side, char op, int64_t order, int64_t count) {
    struct pool pool = {.ctx = ctx};
    struct array plain = triangle(&pool, order, 0);
    struct array l = triangle(&pool, order, NAN);
    struct array x = drawn(&pool, "x", side == 'L' ? 'N' : 'T', order, count);
    struct array b = side == 'L' ? plain_product(&pool, (char[]){op, 'N'}, 1, plain, x, 0, x)
                                 : plain_product(&pool, (char[]){'N', op}, 1, x, plain, 0, x);
    const char what[] = {side, op, 0};
    for (int64_t t = 0; t < COUNT_OF(teams); t++) {
        omp_set_num_threads(teams[t]);
        double *product = copy_as(&pool, DOUBLE, x);
        dense_multiply_triangular(side, op, x.rows, x.columns, 1, l.values, l.stride, product,
                                  x.stride);
        expect(what, DOUBLE, product, b);
        for (enum precision precision = SINGLE; precision <= DOUBLE; precision += SINGLE) {
            void *solution = copy_as(&pool, precision, b);
            dense_solve_triangular_as(precision, side, op, b.rows, b.columns,
                                      copy_as(&pool, precision, l), l.stride, solution, b.stride);
            expect(what, precision, solution, x);
        }
    }
    pool_release(&pool);
}

static void multiplies_and_solves_by_a_triangle(void **state) {
    static const int64_t shapes[][2] = {{0, 3},     {3, 0},    {70, 1},    {158, 159},
                                        {159, 159}, {350, 33}, {101, 1403}};
    for (int64_t s = 0; s < COUNT_OF(shapes); s++)
        for (const char *side = "LR"; *side; side++)
            for (const char *op = "NT"; *op; op++)
                check_triangular(*state, *side, *op, shapes[s][0], shapes[s][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(multiplies),
                                       cmocka_unit_test(squares_into_the_lower_triangle),
                                       cmocka_unit_test(multiplies_and_solves_by_a_triangle)};
    return RUN_WITH_CONTEXT(tests);
}
