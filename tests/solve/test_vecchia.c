/* The neighbour search against brute force, and Vecchia's factor against its definition. */
#include "support/operator_fixture.h"

#include "kernel/neighbors/repeats.h"
#include "solve/vecchia/factor.h"

#include <stdlib.h>

enum { MOST_ROWS = 300, QUERIES = 23 };

static struct points own_points(const struct scene *s) {
    return points_of_doubles(s->layout.count, FEATURES, s->points + s->layout.first * FEATURES);
}

/* The row at each position, on every rank. */
static const double *rows_by_position(struct scene *s, const struct neighbor_index *index) {
    double *rows = zeros(s, s->n);
    for (int64_t i = 0; i < index->layout.count; i++)
        rows[index->layout.first + i] = (double)index->rows[i];
    sum_across(s->ctx, rows, s->n);
    return rows;
}

static int in_order(const void *a, const void *b) {
    const struct neighbor *x = a;
    const struct neighbor *y = b;
    return neighbor_before(*y, *x) - neighbor_before(*x, *y);
}

/* All rows below `limit` by their distance from a point. Each row is its own key. */
static struct neighbor *by_distance(struct scene *s, const double *all, const double *point,
                                    int64_t limit) {
    struct neighbor *rows = NEW(&s->pool, s->n, struct neighbor);
    assert_succeeds(s->ctx, rows);
    for (int64_t j = 0; j < limit; j++) {
        rows[j].key = j;
        for (int64_t f = 0; f < FEATURES; f++)
            rows[j].distance += pow(all[j * FEATURES + f] - point[f], 2);
    }
    qsort(rows, (size_t)limit, sizeof *rows, in_order);
    return rows;
}

static void check_search(struct scene *s, bool tied) {
    struct points own = own_points(s);
    struct points all = points_of_doubles(s->n, FEATURES, s->points);
    const double *coordinates = kernel_coordinates(&s->pool, &s->kernel, &all);
    struct neighbor_index index;
    assert_succeeds(s->ctx, coordinates && neighbor_index_create(&s->pool, &s->kernel, &s->layout,
                                                                 &own, &index));
    tree_set_keys(&index.tree, index.rows);
    const double *rows = rows_by_position(s, &index);

    int64_t count = s->ctx->rank == 1 ? 0 : QUERIES;
    const double *queries = uniform(s, "queries", (int64_t)QUERIES * FEATURES, -1, 3);
    int64_t limits[QUERIES];
    struct query asked[QUERIES];
    for (int64_t i = 0; i < QUERIES; i++) {
        limits[i] = s->n * ((i + s->ctx->rank) % QUERIES) / (QUERIES - 1);
        asked[i] = query_below(0, limits[i]);
    }
    for (int64_t k = 1; k < 50; k += 16) {
        struct neighbor *found = NEW(&s->pool, count * k, struct neighbor);
        assert_succeeds(s->ctx, neighbor_search(&index, count, queries, asked, k, found));
        for (int64_t i = 0; i < count; i++, found += k) {
            const struct neighbor *right =
                by_distance(s, coordinates, queries + i * FEATURES, limits[i]);
            for (int64_t j = 0; j < k; j++) {
                assert_int_equal(found[j].position >= 0, j < limits[i]);
                if (j >= limits[i])
                    continue;
                assert_close(found[j].distance, right[j].distance, 1e-12);
                assert_close(rows[found[j].position], (double)right[j].key, 0);
                assert_true(tied || j == 0 || found[j - 1].distance < found[j].distance);
            }
        }
    }
}

static void check_searches(struct scene *s) {
    check_search(s, false);
    for (int64_t i = 0; i < s->n * FEATURES; i++) /* eight places, each with many rows */
        s->points[i] = round(s->points[i]);
    check_search(s, true);
}

static void search_matches_brute_force(void **state) {
    on_every_grid(*state, MOST_ROWS, check_searches);
}

static bool repeats_an_earlier_row(const struct scene *s, int64_t row) {
    for (int64_t earlier = 0; earlier < row; earlier++) {
        int64_t equal = 0;
        for (int64_t f = 0; f < FEATURES; f++)
            equal += s->points[row * FEATURES + f] == s->points[earlier * FEATURES + f];
        if (equal == FEATURES)
            return true;
    }
    return false;
}

static void check_repeats(struct scene *s) {
    for (int64_t i = 0; i < s->n * FEATURES; i++)
        s->points[i] = round(4 * s->points[i]);
    int64_t expected = 0;
    for (int64_t row = 0; row < s->n; row++)
        expected += repeats_an_earlier_row(s, row);
    struct points own = own_points(s);
    int64_t repeated = -1;
    assert_succeeds(s->ctx, repeats_count(&s->kernel, &s->layout, &own, &repeated));
    assert_int_equal(repeated, expected);
}

static void repeats_match_brute_force(void **state) {
    on_every_grid(*state, MOST_ROWS, check_repeats);
}

/* G, with a row for each position and a column for each row of the system. */
static double *whole_factor(struct scene *s, const struct vecchia_factor *factor) {
    const struct layout *positions = &factor->sets->index.layout;
    int64_t n = s->n;
    const double *identity = plain_scaled(s, zeros(s, n * n), NULL, plain_basis(s, 1));
    double *own = unwritten(s, positions->count * n);
    assert_succeeds(
        s->ctx, vecchia_factor_apply(factor, n, own_rows(s, n, identity), own, positions->count));
    double *whole = zeros(s, n * n);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < positions->count; i++)
            whole[positions->first + i + j * n] = own[i + j * positions->count];
    sum_across(s->ctx, whole, n * n);

    double *square = unwritten(s, s->layout.count * n);
    double *expected = zeros(s, n * n);
    for (int64_t i = 0; i < n * n; i++)
        expected[i] = plain_dot(n, whole + i % n * n, whole + i / n * n);
    assert_succeeds(s->ctx,
                    vecchia_factor_apply_transposed(factor, n, own, positions->count, square));
    expect_rows(s, "G^T G", n, square, expected, 1e-10);
    return whole;
}

/* A row g of G has variance g A g^T = 1, and g A vanishes on the rows it is conditioned on. */
static void check_pattern(struct scene *s, struct sparsity_pattern pattern,
                          enum precision precision) {
    int64_t n = s->n;
    struct points own = own_points(s);
    struct conditioning_sets sets;
    struct vecchia_factor factor;
    struct vecchia_factor_request request = {.kernel = &s->kernel,
                                             .points = &own,
                                             .scale = own_rows(s, 1, s->scale),
                                             .shift = own_rows(s, 1, s->shift),
                                             .unit = 1,
                                             .precision = precision};
    snprintf(s->label, sizeof s->label, "blocks of %d with %d neighbours, %d bytes",
             (int)pattern.block, (int)pattern.neighbors, (int)precision);
    assert_succeeds(s->ctx, conditioning_sets_create(&s->pool, &s->kernel, &s->layout, &own,
                                                     pattern, NULL, &sets) &&
                                vecchia_factor_create(&s->pool, &sets, &request, &factor));
    assert_int_equal(factor.repaired, 0);
    const double *g = whole_factor(s, &factor);
    const double *rows = rows_by_position(s, &sets.index);
    const double *a = plain_scaled(s, s->k, s->scale, s->shift);
    double tolerance = precision == SINGLE ? 1e-4 : 1e-11;
    uint64_t stream = random_stream(s->ctx->seed, "conditioning order");
    double *row = zeros(s, n);
    for (int64_t p = 0; p < n; p++) {
        int64_t self = (int64_t)rows[p];
        int64_t used = 0;
        double farthest = 0;
        for (int64_t j = 0; j < n; j++)
            row[j] = g[p + j * n];
        double variance = row[self] * plain_dot(n, row, a + self * n);
        expect(s, "variance", 1, &variance, &(double){1}, tolerance);
        for (int64_t j = 0; j < n; j++) {
            if (j == self || row[j] == 0)
                continue;
            double covariance = plain_dot(n, row, a + j * n);
            expect(s, "covariance", 1, &covariance, &(double){0}, tolerance);
            farthest = fmax(farthest, plain_distance(s, self, j));
            used++;
        }
        assert_in_range(used, 0, pattern.neighbors + 2 * pattern.block);
        if (pattern.block > 1)
            continue;
        int64_t earlier = shuffle_position(stream, n, self);
        int64_t as_near = 0;
        for (int64_t j = 0; j < n; j++)
            as_near +=
                shuffle_position(stream, n, j) < earlier && plain_distance(s, self, j) <= farthest;
        assert_int_equal(used, min64(earlier, pattern.neighbors));
        assert_int_equal(as_near, used);
    }
}

static void check_patterns(struct scene *s) {
    check_pattern(s, (struct sparsity_pattern){.block = 1, .neighbors = 7}, DOUBLE);
    check_pattern(s, (struct sparsity_pattern){.block = 1, .neighbors = 1000}, DOUBLE);
    check_pattern(s, (struct sparsity_pattern){.block = 32, .neighbors = 20}, DOUBLE);
    check_pattern(s, (struct sparsity_pattern){.block = 32, .neighbors = 128}, SINGLE);
}

static void factor_whitens_each_row(void **state) {
    on_every_grid(*state, 130, check_patterns);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(search_matches_brute_force),
                                       cmocka_unit_test(repeats_match_brute_force),
                                       cmocka_unit_test(factor_whitens_each_row)};
    return RUN_WITH_CONTEXT(tests);
}
