/* The approximate search for neighbours, against brute force and against one rank's answers. */
#include "support/support.h"

#include "core/collective.h"
#include "core/random.h"
#include "data/schema.h"
#include "kernel/neighbors/index.h"

#include <math.h>

/* Just enough rows and coordinates to have cells. */
enum { ROWS = 32769, WIDTH = 9, QUERIES = 120, WANTED = 10 };

/* Query q is at a row, and admits the rows before it. The first few admit fewer than are wanted. */
static int64_t row_of_query(int64_t q) {
    return q <= WANTED ? q : q * q * (ROWS - 1) / (QUERIES - 1) / (QUERIES - 1);
}

/* The rows repeat after so many. */
static double *drawn_points(struct pool *pool, int64_t distinct) {
    double *points = NEW(pool, (int64_t)ROWS * WIDTH, double);
    assert_succeeds(pool->ctx, points);
    for (int64_t i = 0; i < (int64_t)ROWS * WIDTH; i++)
        points[i] = random_uniform(1, i % (distinct * WIDTH));
    return points;
}

/* Collective. Each row is its own key, and the last rank asks nothing if there are others. */
static void search(context *ctx, double *points, struct neighbor *found) {
    struct pool pool = {.ctx = ctx};
    struct schema schema = {.kind = &dense_points, .feature_count = WIDTH};
    struct layout layout;
    struct kernel kernel;
    struct neighbor_index index;
    assert_succeeds(ctx, layout_even(&pool, ROWS, &layout));
    struct points own = points_of_doubles(layout.count, WIDTH, points + layout.first * WIDTH);
    struct points all = points_of_doubles(ROWS, WIDTH, points);
    assert_succeeds(ctx, kernel_parse(ctx, "rbf(l=1)", &kernel) &&
                             kernel_bind(&kernel, &schema, &layout, &own) &&
                             neighbor_index_create(&pool, &kernel, &layout, &own, &index));
    assert_true(index.cells.count > cells_to_visit(&index.cells, ROWS));
    tree_set_keys(&index.tree, index.rows);
    const double *coordinates = kernel_coordinates(&pool, &kernel, &all);
    double *rows = NEW(&pool, ROWS, double);
    assert_succeeds(ctx, coordinates && rows);
    for (int64_t i = 0; i < index.layout.count; i++)
        rows[index.layout.first + i] = (double)index.rows[i];
    sum_across(ctx, rows, ROWS);

    struct query queries[QUERIES];
    double places[QUERIES * WIDTH];
    for (int64_t q = 0; q < QUERIES; q++) {
        queries[q] = query_below(0, row_of_query(q));
        for (int64_t f = 0; f < WIDTH; f++)
            places[q * WIDTH + f] = coordinates[row_of_query(q) * WIDTH + f];
    }
    int64_t count = ctx->rank > 0 && ctx->rank == ctx->ranks - 1 ? 0 : QUERIES;
    assert_succeeds(ctx, neighbor_search(&index, count, places, queries, WANTED, found));
    for (int64_t i = 0; i < count * WANTED; i++)
        if (found[i].position >= 0)
            assert_close(rows[found[i].position], (double)found[i].key, 0);
    kernel_release(&kernel);
    pool_release(&pool);
}

static struct neighbor plain_neighbor(const double *points, int64_t from, int64_t row) {
    struct neighbor neighbor = {.key = row};
    for (int64_t f = 0; f < WIDTH; f++) {
        double gap = points[from * WIDTH + f] - points[row * WIDTH + f];
        neighbor.distance += gap * gap;
    }
    return neighbor;
}

/* Checks one query's answer, and counts those in it that are truly among the nearest. */
static int64_t count_hits(const double *points, int64_t from, const struct neighbor *found) {
    int64_t hits = 0;
    for (int64_t j = 0; j < WANTED; j++) {
        assert_int_equal(found[j].position >= 0, j < from);
        if (j >= from)
            continue;
        assert_in_range(found[j].key, 0, from - 1);
        assert_true(j == 0 || neighbor_before(found[j - 1], found[j]));
        struct neighbor own = plain_neighbor(points, from, found[j].key);
        assert_close(found[j].distance, own.distance, 1e-12);
        int64_t nearer = 0;
        for (int64_t row = 0; row < from; row++)
            nearer += neighbor_before(plain_neighbor(points, from, row), own);
        hits += nearer < WANTED;
    }
    return hits;
}

static void check(context *ctx, int64_t distinct, double least_recall) {
    struct pool pool = {.ctx = ctx};
    double *points = drawn_points(&pool, distinct);
    struct neighbor found[QUERIES * WANTED] = {0};
    struct neighbor found_alone[QUERIES * WANTED] = {0};
    search(ctx, points, found);
    if (ctx->rank == 0) {
        int64_t hits = 0;
        int64_t possible = 0;
        for (int64_t q = 0; q < QUERIES; q++) {
            hits += count_hits(points, row_of_query(q), found + q * WANTED);
            possible += min64(row_of_query(q), WANTED);
        }
        assert_close((double)hits / (double)possible, 1, 1 - least_recall);
    }
    if (ctx->rank == 0 && ctx->ranks > 1) {
        context *alone = NULL;
        assert_int_equal(mercer_context_create(MPI_COMM_SELF, &alone), MERCER_OK);
        alone->seed = ctx->seed;
        search(alone, points, found_alone);
        for (int64_t i = 0; i < (int64_t)QUERIES * WANTED; i++)
            assert_int_equal(found[i].key, found_alone[i].key);
        mercer_context_destroy(alone);
    }
    pool_release(&pool);
}

static void finds_nearly_all_of_the_nearest(void **state) {
    check(*state, ROWS, 0.98);
}

/* There are fewer places than cells, so some cells are empty. */
static void finds_the_earliest_of_repeated_points(void **state) {
    check(*state, 7, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_nearly_all_of_the_nearest),
                                       cmocka_unit_test(finds_the_earliest_of_repeated_points)};
    return RUN_WITH_CONTEXT(tests);
}
