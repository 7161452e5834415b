#include "solve/vecchia/kriging_query.h"

#include "core/collective.h"
#include "core/progress.h"
#include "operator/cross.h"
#include "solve/vecchia/kriging_repeats.h"
#include "solve/vecchia/row.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* After all the rows come samples of 1/16 of them, 1/64, and so on. Their number is fixed, which
 * keeps the cost of a point from growing with the rows. */
enum { LEVELS = 6, FIRST_THINNING = 16, THINNING = 4 };

/* A row adds only rounding if nearer ones leave no more than this share of its variance. */
static const double REDUNDANT = 1e-13;

/* A level's sample is the rows with a key below this. */
static int64_t level_limit(int level, int64_t rows) {
    if (level == 0)
        return rows;
    int64_t limit = rows / FIRST_THINNING;
    for (int k = 1; k < level; k++)
        limit /= THINNING;
    return limit;
}

static int64_t level_size(int level, int64_t neighbors, int64_t rows) {
    if (level == 0)
        return min64(2 * neighbors, rows);
    if (2 * neighbors >= rows)
        return 0;
    return min64(ceil_div(neighbors, 2), level_limit(level, rows));
}

int64_t kriging_size(int64_t neighbors, int64_t rows) {
    int64_t size = 0;
    for (int level = 0; level < LEVELS; level++)
        size += level_size(level, neighbors, rows);
    return size;
}

/* Some of a query's points, with all that they need. */
struct query_round {
    struct pool pool;
    const struct kriging *kriging;
    const struct kriging_query *query;
    const int64_t *rows; /* of the query */
    int64_t count;
    struct points points;

    int64_t most;           /* entries in a point's list */
    int64_t *lists, *sizes; /* of positions; and later, of places among those that are fetched */

    /* The rows that are fetched, and then the round's own points. */
    int64_t fetched;
    double *records, *noise;
    struct points all_points;
    const struct block_source *source;
};

/* A level's sample lies within the one before, so what that found, up to its last, is not new. */
static void append_level(struct query_round *r, int64_t k, const struct neighbor *found,
                         struct neighbor *covered) {
    for (int64_t i = 0; i < r->count; i++) {
        const struct neighbor *nearest = found + i * k;
        for (int64_t j = 0; j < k; j++) {
            if (nearest[j].position < 0)
                break;
            if (neighbor_before(covered[i], nearest[j]))
                r->lists[i * r->most + r->sizes[i]++] = nearest[j].position;
        }
        if (neighbor_before(covered[i], nearest[k - 1]))
            covered[i] = nearest[k - 1];
    }
}

/* The points that have the label in all their rows, and so may have none left. */
static struct exclusion exclusion_of(const struct left_out *left_out) {
    struct exclusion exclusion = {.label = left_out->label, .key = left_out->key};
    if (left_out->splits_point)
        exclusion.key++;
    return exclusion;
}

static bool find_lists(struct query_round *r, struct pool *pool) {
    const struct kriging *kriging = r->kriging;
    int64_t n = kriging->index.layout.total;
    const double *coordinates = NULL;
    const double *groups = NULL;
    if (points_pick(&r->pool, &r->query->points, r->count, r->rows, &r->points)) {
        coordinates = kernel_coordinates(pool, kriging->kernel, &r->points);
        groups = kernel_groups(pool, kriging->kernel, &r->points);
    }
    struct query *queries = NEW(pool, r->count, struct query);
    struct neighbor *covered = NEW(pool, r->count, struct neighbor);
    struct neighbor *found =
        NEW(pool, r->count * level_size(0, kriging->neighbors, n), struct neighbor);
    r->lists = NEW(&r->pool, r->count * r->most, int64_t);
    r->sizes = NEW(&r->pool, r->count, int64_t);
    if (!agree(pool->ctx) || !groups)
        return false;
    for (int64_t i = 0; i < r->count; i++)
        covered[i].distance = -1;
    for (int level = 0; level < LEVELS; level++) {
        int64_t k = level_size(level, kriging->neighbors, n);
        if (k == 0)
            break;
        for (int64_t i = 0; i < r->count; i++) {
            queries[i] = query_below(groups[i], level_limit(level, n));
            if (r->query->left_out)
                queries[i].exclusion = exclusion_of(&r->query->left_out[r->rows[i]]);
        }
        if (!neighbor_search(&kriging->index, r->count, coordinates, queries, k, found))
            return false;
        append_level(r, k, found, covered);
    }
    return true;
}

/* Lists each position once, by a hash table that is at most half full, and renumbers the lists. */
static int64_t *list_positions(struct query_round *r, struct pool *pool) {
    int64_t most = min64(r->count * r->most, r->kriging->index.layout.total);
    int bits = 1;
    while ((INT64_C(1) << bits) < 2 * most)
        bits++;
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    int64_t *positions = NEW(pool, most, int64_t);
    int64_t *table = NEW(pool, INT64_C(1) << bits, int64_t); /* places from 1 */
    if (!positions || !table)
        return NULL;
    for (int64_t i = 0; i < r->count; i++) {
        int64_t *list = r->lists + i * r->most;
        for (int64_t j = 0; j < r->sizes[i]; j++) {
            uint64_t slot = (uint64_t)list[j] * 0x9e3779b97f4a7c15U >> (64 - bits);
            while (table[slot] && positions[table[slot] - 1] != list[j])
                slot = (slot + 1) & mask;
            if (!table[slot]) {
                positions[r->fetched++] = list[j];
                table[slot] = r->fetched;
            }
            list[j] = table[slot] - 1;
        }
    }
    return positions;
}

static bool fetch_shared_records(struct query_round *r, struct pool *pool) {
    const struct kriging *kriging = r->kriging;
    int64_t size = kriging_record_size(kriging);
    const int64_t *positions = list_positions(r, pool);
    r->records = NEW(&r->pool, r->fetched * size, double);
    struct route route;
    return agree(pool->ctx) &&
           route_create(pool, &kriging->index.layout, r->fetched, positions, &route) &&
           route_fetch(&route, (size_t)size * sizeof(double), kriging->records, r->records);
}

/* A repeated point's record depends on which of its rows are left out. */
static bool records_differ(const struct kriging *kriging, const struct kriging_query *query) {
    return query->left_out && kriging->repeated > 0;
}

/* Each entry of each list gets a record of its own, and is renumbered to that. */
static bool fetch_own_records(struct query_round *r, struct pool *pool) {
    const struct kriging *kriging = r->kriging;
    int64_t size = kriging_record_size(kriging);
    int64_t *positions = NEW(pool, r->count * r->most, int64_t);
    struct left_out *requests = NEW(pool, r->count * r->most, struct left_out);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < r->count; i++) {
        int64_t *list = r->lists + i * r->most;
        for (int64_t j = 0; j < r->sizes[i]; j++) {
            positions[r->fetched] = list[j];
            requests[r->fetched] = r->query->left_out[r->rows[i]];
            list[j] = r->fetched++;
        }
    }
    struct route route;
    if (!route_create(pool, &kriging->index.layout, r->fetched, positions, &route))
        return false;
    struct left_out *arrived = NEW(pool, route.served, struct left_out);
    double *replies = NEW(pool, route.served * size, double);
    r->records = NEW(&r->pool, r->fetched * size, double);
    if (!route_send(&route, sizeof *requests, requests, arrived))
        return false;
#pragma omp parallel for
    for (int64_t i = 0; i < route.served; i++)
        kriging_record_without(kriging, route.served_rows[i], &arrived[i], replies + i * size);
    return route_reply(&route, (size_t)size * sizeof(double), replies, r->records);
}

static bool fetch_records(struct query_round *r, struct pool *pool) {
    if (records_differ(r->kriging, r->query))
        return fetch_own_records(r, pool);
    return fetch_shared_records(r, pool);
}

/* The points of the records, and then the round's own, which have no noise. */
static bool gather_points(struct query_round *r) {
    const struct kriging *kriging = r->kriging;
    struct points *points = &r->all_points;
    points_create(&r->pool, &r->points, r->fetched + r->count, 0, points);
    r->noise = NEW(&r->pool, r->fetched + r->count, double);
    if (!agree(r->pool.ctx))
        return false;
    size_t bytes = point_size(points);
    for (int64_t i = 0; i < r->fetched; i++) {
        const double *record = r->records + i * kriging_record_size(kriging);
        memcpy(point_record(points, i), record, bytes);
        r->noise[i] = record[kriging->point_width];
    }
    memcpy(point_record(points, r->fetched), point_record(&r->points, 0), (size_t)r->count * bytes);
    r->source = block_source_create(&r->pool, kriging->kernel, points);
    return agree(r->pool.ctx);
}

static void krige(const struct query_round *r, int64_t point, struct vecchia_row *row) {
    const struct kriging *kriging = r->kriging;
    const struct kriging_query *query = r->query;
    int64_t count = r->sizes[point];
    int64_t at = r->rows[point];
    memcpy(row->members, r->lists + point * r->most, (size_t)count * sizeof *row->members);
    row->members[count] = r->fetched + point;
    vecchia_row_assemble(row, r->source, count + 1, r->noise);
    vecchia_row_solve(row, REDUNDANT);
    query->variances[at] = row->variance;
    query->priors[at] = row->prior;
    for (int64_t k = 0; k < kriging->columns; k++) {
        const double *column = r->records + kriging->point_width + 1 + k;
        double sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum -= row->weights[i] * column[row->members[i] * kriging_record_size(kriging)];
        query->predictions[at + k * query->points.count] = sum;
    }
}

static bool run_round(struct query_round *r, struct vecchia_row *thread_rows) {
    struct pool scratch = {.ctx = r->pool.ctx};
    bool ok = find_lists(r, &scratch);
    pool_release(&scratch);
    ok = ok && fetch_records(r, &scratch);
    pool_release(&scratch);
    if (!ok || !gather_points(r))
        return false;
#pragma omp parallel for schedule(dynamic, 8)
    for (int64_t i = 0; i < r->count; i++)
        krige(r, i, &thread_rows[omp_get_thread_num()]);
    return true;
}

static int64_t points_in_round(const struct kriging *kriging, const struct kriging_query *query,
                               int64_t most) {
    int64_t n = kriging->index.layout.total;
    double record = 2.0 * (double)(kriging_record_size(kriging) + 2) * sizeof(double) +
                    prepared_bytes_each(kriging->kernel);
    int64_t batch = neighbor_batch(&kriging->index, level_size(0, kriging->neighbors, n));
    if (records_differ(kriging, query)) /* one rank may be asked for those of all */
        record = kriging->pool.ctx->ranks * (2 * record + 4.0 * sizeof(struct left_out));
    else if (record * (double)n <= KRIGING_ROUND_BYTES)
        return batch;
    int64_t fitting = (int64_t)(KRIGING_ROUND_BYTES / (record * (double)most));
    return min64(batch, max64(omp_get_max_threads(), fitting));
}

/* Points that lie together share their searches, and most of the rows that a round fetches. */
static const int64_t *order_by_place(struct pool *pool, const struct kriging *kriging,
                                     const struct points *points) {
    struct tree tree = {0};
    double *coordinates = kernel_coordinates(pool, kriging->kernel, points);
    double *groups = kernel_groups(pool, kriging->kernel, points);
    if (coordinates && groups)
        tree_create(pool, kriging->index.tree.space, points->count, coordinates, groups, &tree);
    pool_free(pool, coordinates);
    pool_free(pool, groups);
    return tree.order;
}

static bool run_rounds(const struct kriging *kriging, const struct kriging_query *query) {
    context *ctx = kriging->pool.ctx;
    struct pool pool = {.ctx = ctx};
    int64_t own = query->points.count;
    int64_t longest = -first_across(ctx, -own);
    int64_t n = kriging->index.layout.total;
    int64_t most = min64(kriging_size(kriging->neighbors, n), n - kriging->repeated);
    int64_t step = first_across(ctx, points_in_round(kriging, query, most));
    struct vecchia_row *thread_rows =
        vecchia_rows_create(&pool, kriging->kernel, &query->points, most + 1, 0, NULL);
    const int64_t *order = order_by_place(&pool, kriging, &query->points);
    bool ok = agree(ctx);
    for (int64_t done = 0; ok && done < longest; done += step) {
        int64_t first = min64(done, own);
        struct query_round r = {.pool = {.ctx = ctx},
                                .kriging = kriging,
                                .query = query,
                                .rows = order + first,
                                .count = min64(step, own - first),
                                .most = most};
        ok = run_round(&r, thread_rows);
        pool_release(&r.pool);
        if (ok && query->left_out)
            ok = progress_step(ctx, "holding rows out", (double)done / (double)longest);
    }
    pool_release(&pool);
    return ok;
}

bool kriging_query_run(struct pool *pool, const struct kriging *kriging,
                       const struct points *points, const struct left_out *left_out,
                       struct kriging_query *query) {
    *query =
        (struct kriging_query){.left_out = left_out,
                               .predictions = NEW(pool, points->count * kriging->columns, double),
                               .variances = NEW(pool, points->count, double),
                               .priors = NEW(pool, points->count, double)};
    points_decode(pool, points, &query->points);
    return agree(pool->ctx) && run_rounds(kriging, query);
}
