/* A query goes to the rank whose region holds it, and then to those that could better the answer.
 */
#include "kernel/neighbors/index.h"

#include "core/collective.h"
#include "linalg/dense.h"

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
    double batch = fmin((double)count * (double)query_bytes(width, k), BATCH_BYTES);
    return cells_for(width, INT32_MAX) > 0 ? 2 * batch
                                           : batch; /* the visits to cells are another */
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
    bool ok = agree(ctx);
    if (ok && !any_across(ctx, dense_largest(layout->count, groups) > 0))
        ok = cells_create(pool, space, layout, coordinates, &index->cells, groups);
    ok = ok && regions_create(pool, space, layout->count, coordinates, groups, &index->regions);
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

static bool search_exactly(const struct neighbor_index *index, int64_t count,
                           const double *coordinates, const struct query *queries, int64_t k,
                           struct neighbor *found) {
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

/* Queries that visit cells. Query i has those from lists[starts[i]] up to the next start. */
struct cell_queries {
    int64_t count;
    const double *coordinates;
    const struct query *queries;
    int64_t *starts;
    int32_t *lists;
};

/* A batch of visits, each of one query to one cell. */
struct visits {
    int64_t count, capacity;
    int64_t *askers;
    struct query *queries;
    double *coordinates;
    struct neighbor *found;
};

static void add_visit(const struct cell_queries *all, int64_t width, int64_t asker, int32_t cell,
                      struct neighbor bound, struct visits *visits) {
    int64_t at = visits->count++;
    visits->askers[at] = asker;
    visits->queries[at] = all->queries[asker];
    visits->queries[at].group = cell;
    visits->queries[at].bound = bound;
    memcpy(visits->coordinates + at * width, all->coordinates + asker * width,
           (size_t)width * sizeof *visits->coordinates);
}

/* Collective. Visits the cells at the places [first, end) of each query's list, for points that are
 * nearer than those found so far. */
static bool visit_cells(const struct neighbor_index *index, const struct cell_queries *all,
                        int64_t first, int64_t end, int64_t k, struct visits *visits,
                        struct neighbor *found) {
    int64_t i = 0;
    int64_t place = first;
    bool ok = true;
    while (ok && any_across(index->ctx, i < all->count)) {
        visits->count = 0;
        while (i < all->count && visits->count < visits->capacity) {
            if (place < min64(end, all->starts[i + 1] - all->starts[i])) {
                add_visit(all, index->tree.space.width, i, all->lists[all->starts[i] + place++],
                          found[i * k + k - 1], visits);
            } else {
                i++;
                place = first;
            }
        }
        search_exactly(index, visits->count, visits->coordinates, visits->queries, k,
                       visits->found);
        ok = agree(index->ctx);
        for (int64_t v = 0; ok && v < visits->count; v++)
            merge(k, found + visits->askers[v] * k, visits->found + v * k);
    }
    return ok;
}

/* Collective. Searches anew for each query that has a number of cells to visit. The nearest cell
 * goes first, as what it finds spares the others most of their work. */
static bool search_cells(const struct neighbor_index *index, struct cell_queries all,
                         const int64_t *cell_counts, int64_t k, struct neighbor *found) {
    struct pool pool = {.ctx = index->ctx};
    all.starts = NEW(&pool, all.count + 1, int64_t);
    for (int64_t i = 0; all.starts && i < all.count; i++) {
        all.starts[i + 1] = all.starts[i] + cell_counts[i];
        for (int64_t j = 0; cell_counts[i] > 0 && j < k; j++) {
            found[i * k + j] = all.queries[i].bound;
            found[i * k + j].position = -1;
        }
    }
    int64_t listed = all.starts ? all.starts[all.count] : 0;
    int64_t capacity = max64(1, min64(listed, neighbor_batch(index, k)));
    all.lists = NEW(&pool, listed, int32_t);
    struct visits visits = {.capacity = capacity,
                            .askers = NEW(&pool, capacity, int64_t),
                            .queries = NEW(&pool, capacity, struct query),
                            .coordinates = NEW(&pool, capacity * index->tree.space.width, double),
                            .found = NEW(&pool, capacity * k, struct neighbor)};
    if (all.starts && all.lists)
        cells_list_nearest(pool.ctx, &index->cells, all.count, all.coordinates, all.starts,
                           all.lists);
    bool ok = agree(pool.ctx) && visit_cells(index, &all, 0, 1, k, &visits, found) &&
              visit_cells(index, &all, 1, index->cells.count, k, &visits, found);
    pool_release(&pool);
    return ok;
}

/* A query that finds too few in its cells tries again with more, until it has had them all. */
bool neighbor_search(const struct neighbor_index *index, int64_t count, const double *coordinates,
                     const struct query *queries, int64_t k, struct neighbor *found) {
    enum { WIDENING = 4 };
    const struct cells *cells = &index->cells;
    if (cells->count == 0 || k == 0)
        return search_exactly(index, count, coordinates, queries, k, found);
    struct pool pool = {.ctx = index->ctx};
    struct cell_queries all = {.count = count, .coordinates = coordinates, .queries = queries};
    int64_t *cell_counts = NEW(&pool, count, int64_t);
    bool ok = agree(index->ctx);
    for (int64_t i = 0; ok && i < count; i++)
        cell_counts[i] = cells_to_visit(cells, queries[i].limit);
    for (bool lacks = true; ok && any_across(index->ctx, lacks);) {
        ok = search_cells(index, all, cell_counts, k, found);
        lacks = false;
        for (int64_t i = 0; ok && i < count; i++) {
            bool is_done = found[i * k + k - 1].position >= 0 || cell_counts[i] == cells->count;
            cell_counts[i] = is_done ? 0 : min64(cells->count, WIDENING * cell_counts[i]);
            lacks = lacks || cell_counts[i] > 0;
        }
    }
    pool_release(&pool);
    return ok;
}
