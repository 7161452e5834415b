#include "solve/gp/local.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/random.h"
#include "kernel/neighbors/conditioning.h"
#include "solve/gp/local_repeats.h"
#include "solve/linear/conditional.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* After all the rows come samples of 1/16 of them, 1/64, and so on. Their number is fixed, which
 * keeps the cost of a point from growing with the rows. */
enum { LEVELS = 6, FIRST_THINNING = 16, THINNING = 4 };

/* Of the records that one round of points may fetch. */
enum { ROUND_BYTES = 16 << 20 };

/* A row that keeps no more than this share of its variance, given nearer ones, adds only rounding.
 */
static const double REDUNDANT = 1e-13;

static int64_t level_limit(int level, int64_t rows) {
    int64_t limit = level == 0 ? rows : rows / FIRST_THINNING;
    while (--level > 0)
        limit /= THINNING;
    return limit;
}

static int64_t level_size(int level, int64_t neighbors, int64_t rows) {
    if (2 * neighbors >= rows)
        return level == 0 ? rows : 0;
    return min64(level == 0 ? 2 * neighbors : ceil_div(neighbors, 2), level_limit(level, rows));
}

int64_t local_size(int64_t neighbors, int64_t rows) {
    int64_t size = 0;
    for (int level = 0; level < LEVELS; level++)
        size += level_size(level, neighbors, rows);
    return size;
}

double local_bytes(const struct kernel *kernel, int64_t features, int64_t rows, int64_t size,
                   int64_t columns) {
    int64_t width = kernel_space(kernel, POINTS_DENSE).width;
    return neighbor_index_bytes(width, rows) + neighbor_index_workspace(width, rows) +
           (double)rows * (double)(2 * (features + columns) + 14) * sizeof(double) + ROUND_BYTES +
           conditionals_bytes(kernel, features, size + 1, 0);
}

struct work local_work(int64_t size) {
    return work_plus(conditional_work(size, 0), 1, (struct work){.flops = neighbor_flops(size)});
}

static void write_records(const struct local *local, const struct local_rows *rows,
                          double *records) {
    const struct linear_system *system = &rows->process->system;
    int64_t count = rows->layout->count;
    int64_t q = system->basis_count;
    int64_t size = local_record_size(local);
    for (int64_t i = 0; i < count; i++) {
        double *record = records + i * size;
        memcpy(record, rows->points->values + i * local->features,
               (size_t)local->features * sizeof *record);
        record[local->features] = rows->noise[i];
        for (int64_t t = 0; t < rows->targets; t++)
            record[size - rows->targets + t] = rows->residuals[i + t * count];
    }
    if (count > 0)
        dense_multiply("TT", q, count, q, 1, rows->whitener, q, system->basis, count, 0,
                       records + local->features + 1, size);
}

static bool pool_repeats(const struct local_rows *rows, int64_t *firsts, int64_t *keys,
                         int64_t *labels, struct local *local) {
    if (!repeats_find(rows->kernel, rows->layout, rows->points, rows->noise, firsts,
                      &local->repeated))
        return false;
    if (local->repeated == 0)
        return true;
    if (repeats_list(&local->pool, &local->index, rows->layout, firsts, &local->repeats))
        local_pool_repeats(local, keys, labels);
    return agree(local->pool.ctx);
}

bool local_create(const struct local_rows *rows, const int64_t *labels, int64_t *firsts,
                  struct local *local) {
    context *ctx = rows->kernel->pool.ctx;
    struct pool scratch = {.ctx = ctx};
    struct neighbor_index *index = &local->index;
    *local = (struct local){{.ctx = ctx},
                            rows->kernel,
                            .neighbors = rows->neighbors,
                            .features = rows->points->width,
                            .columns = rows->process->system.basis_count + rows->targets};
    double bytes = local_bytes(rows->kernel, local->features, rows->layout->count,
                               local_size(rows->neighbors, rows->layout->total), local->columns);
    if (!memory_require_for(ctx, bytes, BECAUSE(REASON_MEMORY_NEIGHBORS)) ||
        !neighbor_index_create(&local->pool, rows->kernel, rows->layout, rows->points, index))
        return false;
    int64_t own = index->layout.count;
    int64_t size = local_record_size(local);
    double *records = NEW(&scratch, rows->layout->count * size, double);
    int64_t *keys = NEW(&local->pool, own, int64_t);
    int64_t *placed_labels = labels ? NEW(&local->pool, own, int64_t) : NULL;
    local->records = NEW(&local->pool, own * size, double);
    if (!firsts)
        firsts = NEW(&scratch, rows->layout->count, int64_t);
    if (records)
        write_records(local, rows, records);
    struct route route;
    bool ok = agree(ctx) && route_create(&scratch, rows->layout, own, index->rows, &route) &&
              route_fetch(&route, (size_t)size * sizeof(double), records, local->records) &&
              (!labels || route_fetch(&route, sizeof *labels, labels, placed_labels));
    uint64_t order = conditioning_order(rows->seed);
    for (int64_t i = 0; ok && i < own; i++)
        keys[i] = local->records[i * size + local->features] < 0
                      ? KEY_ABSENT
                      : shuffle_position(order, rows->layout->total, index->rows[i]);
    pool_free(&scratch, records);
    ok = ok && pool_repeats(rows, firsts, keys, placed_labels, local);
    if (ok) {
        index->tree.labels = placed_labels;
        tree_set_keys(&index->tree, keys);
    }
    pool_release(&scratch);
    return ok;
}

/* Some of a job's points, with all that they need. */
struct query_round {
    struct pool pool;
    const struct local *local;
    const struct local_job *job;
    const int64_t *rows; /* of the job */
    int64_t count;
    struct points points;

    int64_t most;           /* places in a point's list */
    int64_t *lists, *sizes; /* of positions; and later, of places among those that are fetched */

    /* The rows that are fetched, and then the round's own points. */
    int64_t fetched;
    double *records, *noise;
    struct packed packed;
};

/* A level's sample lies within the one before, so what that found, up to its last, is not new. */
static void append_level(struct query_round *r, int64_t k, const struct neighbor *found,
                         struct neighbor *covered) {
    for (int64_t i = 0; i < r->count; i++, found += k) {
        for (int64_t j = 0; j < k && found[j].position >= 0; j++)
            if (neighbor_before(covered[i], found[j]))
                r->lists[i * r->most + r->sizes[i]++] = found[j].position;
        if (neighbor_before(covered[i], found[k - 1]))
            covered[i] = found[k - 1];
    }
}

/* The points that have the label in all their rows, and so may have none left. */
static struct exclusion exclusion_of(const struct left_out *left_out) {
    return (struct exclusion){.label = left_out->label,
                              .key = left_out->splits_point ? left_out->key + 1 : left_out->key};
}

static bool find_lists(struct query_round *r) {
    const struct local *local = r->local;
    struct pool pool = {.ctx = r->pool.ctx};
    int64_t n = local->index.layout.total;
    const double *coordinates = NULL;
    const double *groups = NULL;
    if (points_pick(&r->pool, r->job->points, r->count, r->rows, &r->points)) {
        coordinates = kernel_coordinates(&pool, local->kernel, &r->points);
        groups = kernel_groups(&pool, local->kernel, &r->points);
    }
    struct query *queries = NEW(&pool, r->count, struct query);
    struct neighbor *covered = NEW(&pool, r->count, struct neighbor);
    struct neighbor *found =
        NEW(&pool, r->count * level_size(0, local->neighbors, n), struct neighbor);
    r->lists = NEW(&r->pool, r->count * r->most, int64_t);
    r->sizes = NEW(&r->pool, r->count, int64_t);
    bool ok = agree(pool.ctx) && groups;
    for (int64_t i = 0; ok && i < r->count; i++)
        covered[i].distance = -1;
    for (int level = 0; ok && level < LEVELS; level++) {
        int64_t k = level_size(level, local->neighbors, n);
        if (k == 0)
            break;
        for (int64_t i = 0; i < r->count; i++) {
            queries[i] = query_below(groups[i], level_limit(level, n));
            if (r->job->left_out)
                queries[i].exclusion = exclusion_of(&r->job->left_out[r->rows[i]]);
        }
        ok = neighbor_search(&local->index, r->count, coordinates, queries, k, found);
        if (ok)
            append_level(r, k, found, covered);
    }
    pool_release(&pool);
    return ok;
}

/* Lists each position once, by a hash table that is at most half full, and renumbers the lists. */
static int64_t *list_positions(struct query_round *r, struct pool *pool) {
    int64_t most = min64(r->count * r->most, r->local->index.layout.total);
    int bits = 1;
    while ((INT64_C(1) << bits) < 2 * most)
        bits++;
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    int64_t *positions = NEW(pool, most, int64_t);
    int64_t *table = NEW(pool, INT64_C(1) << bits, int64_t); /* places from 1 */
    for (int64_t i = 0; positions && table && i < r->count; i++)
        for (int64_t *at = r->lists + i * r->most; at < r->lists + i * r->most + r->sizes[i];
             at++) {
            uint64_t slot = (uint64_t)*at * 0x9e3779b97f4a7c15U >> (64 - bits);
            while (table[slot] && positions[table[slot] - 1] != *at)
                slot = (slot + 1) & mask;
            if (!table[slot]) {
                positions[r->fetched] = *at;
                table[slot] = ++r->fetched;
            }
            *at = table[slot] - 1;
        }
    return positions;
}

static bool fetch_shared_records(struct query_round *r, struct pool *pool) {
    const struct local *local = r->local;
    int64_t size = local_record_size(local);
    const int64_t *positions = list_positions(r, pool);
    r->records = NEW(&r->pool, r->fetched * size, double);
    struct route route;
    return agree(pool->ctx) &&
           route_create(pool, &local->index.layout, r->fetched, positions, &route) &&
           route_fetch(&route, (size_t)size * sizeof(double), local->records, r->records);
}

/* A repeated point's record depends on which of its rows are left out. */
static bool records_differ(const struct local *local, const struct local_job *job) {
    return job->left_out && local->repeated > 0;
}

/* Each entry of each list gets a record of its own, and is renumbered to that. */
static bool fetch_own_records(struct query_round *r, struct pool *pool) {
    const struct local *local = r->local;
    int64_t size = local_record_size(local);
    int64_t *positions = NEW(pool, r->count * r->most, int64_t);
    struct left_out *requests = NEW(pool, r->count * r->most, struct left_out);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < r->count; i++)
        for (int64_t at = i * r->most; at < i * r->most + r->sizes[i]; at++) {
            positions[r->fetched] = r->lists[at];
            requests[r->fetched] = r->job->left_out[r->rows[i]];
            r->lists[at] = r->fetched++;
        }
    struct route route;
    if (!route_create(pool, &local->index.layout, r->fetched, positions, &route))
        return false;
    struct left_out *arrived = NEW(pool, route.served, struct left_out);
    double *replies = NEW(pool, route.served * size, double);
    r->records = NEW(&r->pool, r->fetched * size, double);
    if (!route_send(&route, sizeof *requests, requests, arrived))
        return false;
#pragma omp parallel for
    for (int64_t i = 0; i < route.served; i++)
        local_record_without(local, route.served_rows[i], &arrived[i], replies + i * size);
    return route_reply(&route, (size_t)size * sizeof(double), replies, r->records);
}

static bool fetch_records(struct query_round *r) {
    const struct local *local = r->local;
    struct pool pool = {.ctx = r->pool.ctx};
    int64_t size = local_record_size(local);
    int64_t width = local->features;
    bool ok = records_differ(local, r->job) ? fetch_own_records(r, &pool)
                                            : fetch_shared_records(r, &pool);
    pool_release(&pool);
    struct points points = {POINTS_DENSE, r->fetched + r->count, .width = width};
    points.values = NEW(&r->pool, points.count * width, double);
    r->noise = NEW(&r->pool, points.count, double);
    if (!ok || !agree(pool.ctx))
        return false;
    for (int64_t i = 0; i < points.count; i++) {
        bool own = i >= r->fetched;
        memcpy(points.values + i * width,
               own ? r->points.values + (i - r->fetched) * width : r->records + i * size,
               (size_t)width * sizeof(double));
        r->noise[i] = own ? 0 : r->records[i * size + width];
    }
    kernel_pack(&r->pool, local->kernel, &points, POINTS_DENSE, &r->packed);
    return agree(pool.ctx);
}

static void krige(const struct query_round *r, int64_t point, struct conditional *c) {
    const struct local *local = r->local;
    const struct local_job *job = r->job;
    int64_t count = r->sizes[point];
    int64_t row = r->rows[point];
    memcpy(c->members, r->lists + point * r->most, (size_t)count * sizeof *c->members);
    c->members[count] = r->fetched + point;
    conditional_assemble(c, &r->packed, count + 1, r->noise);
    conditional_solve(c, REDUNDANT);
    job->variances[row] = c->variance;
    job->priors[row] = c->prior;
    for (int64_t k = 0; k < local->columns; k++) {
        const double *column = r->records + local->features + 1 + k;
        double sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum -= c->row[i] * column[c->members[i] * local_record_size(local)];
        job->predictions[row + k * job->points->count] = sum;
    }
}

static int64_t round_points(const struct local *local, const struct local_job *job, int64_t most) {
    int64_t n = local->index.layout.total;
    double record = 2.0 * (double)(local_record_size(local) + 2) * sizeof(double) +
                    kernel_packed_bytes(local->kernel);
    int64_t batch = neighbor_batch(&local->index, level_size(0, local->neighbors, n));
    if (records_differ(local, job)) /* one rank may be asked for those of all */
        record = local->pool.ctx->ranks * (2 * record + 4.0 * sizeof(struct left_out));
    else if (record * (double)n <= ROUND_BYTES)
        return batch;
    return min64(batch,
                 max64(omp_get_max_threads(), (int64_t)(ROUND_BYTES / (record * (double)most))));
}

/* Points that lie together share their searches, and most of the rows that a round fetches. */
static const int64_t *order_by_place(struct pool *pool, const struct local *local,
                                     const struct points *points) {
    struct tree tree = {0};
    double *coordinates = kernel_coordinates(pool, local->kernel, points);
    double *groups = kernel_groups(pool, local->kernel, points);
    if (coordinates && groups)
        tree_create(pool, local->index.tree.space, points->count, coordinates, groups, &tree);
    pool_free(pool, coordinates);
    pool_free(pool, groups);
    return tree.order;
}

bool local_predict(const struct local *local, const struct local_job *job) {
    context *ctx = local->pool.ctx;
    struct pool pool = {.ctx = ctx};
    int64_t own = job->points->count;
    int64_t longest = -first_across(ctx, -own);
    int64_t n = local->index.layout.total;
    int64_t most = min64(local_size(local->neighbors, n), n - local->repeated);
    int64_t step = first_across(ctx, round_points(local, job, most));
    struct conditional *conditionals =
        conditionals_create(&pool, local->kernel, job->points, most + 1, 0, NULL);
    const int64_t *order = order_by_place(&pool, local, job->points);
    bool ok = agree(ctx);
    for (int64_t done = 0; ok && done < longest; done += step) {
        int64_t first = min64(done, own);
        struct query_round r = {{.ctx = ctx}, local, job, order + first, min64(step, own - first),
                                .most = most};
        ok = find_lists(&r) && fetch_records(&r);
#pragma omp parallel for schedule(dynamic, 8)
        for (int64_t i = 0; i < (ok ? r.count : 0); i++)
            krige(&r, i, &conditionals[omp_get_thread_num()]);
        pool_release(&r.pool);
        ok = ok && (!job->left_out ||
                    progress_step(ctx, "holding rows out", (double)done / (double)longest));
    }
    pool_release(&pool);
    return ok;
}
