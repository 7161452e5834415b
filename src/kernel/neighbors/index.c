/* A query goes to the rank whose region holds it, and then to those that could better the answer.
 */
#include "kernel/neighbors/index.h"

#include <math.h>
#include <string.h>

/* Of the queries and answers that all ranks have under way, as one rank might get them all. */
enum { BATCH_BYTES = 8 << 20 };

double neighbor_index_bytes(int64_t width, int64_t count) {
    return tree_bytes(width, count) + (double)count * sizeof(int64_t);
}

double neighbor_index_create_bytes(int64_t width, int64_t count) {
    return (double)count * (double)(3 * width + 8) * sizeof(double);
}

/* Of a query with its answer. */
static int64_t query_bytes(int64_t width, int64_t k) {
    return k * (int64_t)sizeof(struct neighbor) + (int64_t)sizeof(struct query) +
           width * (int64_t)sizeof(double);
}

double neighbor_search_bytes(int64_t width, int64_t count, int64_t k) {
    return fmin((double)count * (double)query_bytes(width, k), BATCH_BYTES);
}

double neighbor_index_workspace(int64_t width, int64_t count) {
    return fmax(neighbor_index_create_bytes(width, count), 2.0 * BATCH_BYTES);
}

bool neighbor_index_create(struct pool *pool, const struct kernel *kernel,
                           const struct layout *layout, const struct points *points,
                           struct neighbor_index *index) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    struct space space = kernel_space(kernel, points->kind);
    struct route route = {0};
    *index = (struct neighbor_index){.ctx = ctx};
    double *coordinates = kernel_coordinates(&scratch, kernel, points);
    double *groups = kernel_groups(&scratch, kernel, points);
    int64_t *numbers = NEW(&scratch, layout->count, int64_t);
    bool ok = agree(ctx) &&
              regions_create(pool, space, layout->count, coordinates, groups, &index->regions);
    for (int64_t i = 0; ok && i < layout->count; i++)
        numbers[i] = regions_home(&index->regions, groups[i], coordinates + i * space.width);
    ok = ok && route_create_to_ranks(&scratch, layout->count, numbers, &route);
    for (int64_t i = 0; ok && i < layout->count; i++)
        numbers[i] = layout->first + i;
    double *arrived = NEW(&scratch, route.served * space.width, double);
    double *arrived_groups = NEW(&scratch, route.served, double);
    int64_t *rows = NEW(&scratch, route.served, int64_t);
    index->rows = NEW(pool, route.served, int64_t);
    ok = ok && route_send(&route, (size_t)space.width * sizeof(double), coordinates, arrived) &&
         route_send(&route, sizeof *groups, groups, arrived_groups) &&
         route_send(&route, sizeof *rows, numbers, rows);
    pool_free(&scratch, coordinates);
    if (ok)
        tree_create(pool, space, route.served, arrived, arrived_groups, &index->tree);
    ok = ok && layout_from_count(pool, route.served, &index->layout);
    index->tree.first = index->layout.first;
    for (int64_t i = 0; ok && i < route.served; i++)
        index->rows[i] = rows[index->tree.order[i]];
    pool_release(&scratch);
    return ok;
}

bool neighbor_index_fetch(const struct neighbor_index *index, const struct layout *layout,
                          size_t size, const void *by_row, void *by_place) {
    struct pool pool = {.ctx = index->ctx};
    struct route route;
    bool ok = route_create(&pool, layout, index->layout.count, index->rows, &route) &&
              route_fetch(&route, size, by_row, by_place);
    pool_release(&pool);
    return ok;
}

int64_t neighbor_batch(const struct neighbor_index *index, int64_t k) {
    int64_t each = query_bytes(index->tree.space.width, k);
    return max64(1, BATCH_BYTES / (each * index->ctx->ranks * PANEL)) * PANEL;
}

/* Queries, each for one rank. */
struct routed_queries {
    int64_t count;
    int64_t *ranks;
    const struct query *queries;
    const double *coordinates;
};

static bool ask(const struct neighbor_index *index, const struct routed_queries *routed, int64_t k,
                struct neighbor *found) {
    struct pool pool = {.ctx = index->ctx};
    int64_t width = index->tree.space.width;
    struct route route = {0};
    bool ok = route_create_to_ranks(&pool, routed->count, routed->ranks, &route);
    struct query *queries = NEW(&pool, route.served, struct query);
    double *coordinates = NEW(&pool, route.served * width, double);
    struct neighbor *answers = NEW(&pool, route.served * k, struct neighbor);
    ok = ok && route_send(&route, sizeof *queries, routed->queries, queries) &&
         route_send(&route, (size_t)width * sizeof(double), routed->coordinates, coordinates);
    if (ok)
        tree_search(index->ctx, &index->tree, route.served, queries, coordinates, k, answers);
    ok = ok && route_fetch(&route, (size_t)k * sizeof *answers, answers, found);
    pool_release(&pool);
    return ok;
}

/* Leaves the first k of both sorted lists in `best`. It counts how many come from each, and then
 * merges those from the back, which needs no other room. */
static void merge(int64_t k, struct neighbor *best, const struct neighbor *more) {
    int64_t kept = 0;
    int64_t taken = 0;
    while (kept + taken < k) {
        if (more[taken].position >= 0 && neighbor_before(more[taken], best[kept]))
            taken++;
        else
            kept++;
    }
    while (taken > 0) {
        int64_t last = kept + taken - 1;
        if (kept > 0 && neighbor_before(more[taken - 1], best[kept - 1]))
            best[last] = best[--kept];
        else
            best[last] = more[--taken];
    }
}

static bool ask_the_others(const struct neighbor_index *index, const struct routed_queries *first,
                           int64_t k, struct neighbor *found) {
    struct pool pool = {.ctx = index->ctx};
    int64_t width = index->tree.space.width;
    int64_t count = 0;
    for (int64_t i = 0; i < first->count; i++)
        count += regions_near(&index->regions, first->queries[i].group,
                              first->coordinates + i * width, found[i * k + k - 1].distance, NULL);
    double *coordinates = NEW(&pool, count * width, double);
    int64_t *askers = NEW(&pool, count, int64_t);
    struct neighbor *more = NEW(&pool, count * k, struct neighbor);
    struct query *queries = NEW(&pool, count, struct query);
    struct routed_queries second = {.count = count,
                                    .ranks = NEW(&pool, count, int64_t),
                                    .queries = queries,
                                    .coordinates = coordinates};
    bool ok = agree(index->ctx);
    int64_t at = 0;
    for (int64_t i = 0; ok && i < first->count; i++) {
        const double *point = first->coordinates + i * width;
        struct neighbor worst = found[i * k + k - 1];
        int64_t end = at + regions_near(&index->regions, first->queries[i].group, point,
                                        worst.distance, second.ranks + at);
        for (; at < end; at++) {
            askers[at] = i;
            queries[at] = first->queries[i];
            queries[at].bound = worst;
            memcpy(coordinates + at * width, point, (size_t)width * sizeof *point);
        }
    }
    ok = ok && ask(index, &second, k, more);
    for (int64_t i = 0; ok && i < count; i++)
        merge(k, found + askers[i] * k, more + i * k);
    pool_release(&pool);
    return ok;
}

bool neighbor_search(const struct neighbor_index *index, int64_t count, const double *coordinates,
                     const struct query *queries, int64_t k, struct neighbor *found) {
    context *ctx = index->ctx;
    if (ctx->ranks == 1)
        return tree_search(ctx, &index->tree, count, queries, coordinates, k, found);
    struct pool pool = {.ctx = ctx};
    struct routed_queries first = {.count = count,
                                   .ranks = NEW(&pool, count, int64_t),
                                   .queries = queries,
                                   .coordinates = coordinates};
    bool ok = agree(ctx);
    for (int64_t i = 0; ok && i < count; i++)
        first.ranks[i] = regions_home(&index->regions, queries[i].group,
                                      coordinates + i * index->tree.space.width);
    if (ok && k > 0)
        ok = ask(index, &first, k, found) && ask_the_others(index, &first, k, found);
    pool_release(&pool);
    return ok;
}
