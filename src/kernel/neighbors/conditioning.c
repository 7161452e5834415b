#include "kernel/neighbors/conditioning.h"

#include "core/collective.h"
#include "core/progress.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* How many neighbours each member of a block votes for. */
enum { VOTES = 32 };

static int64_t searched(struct pattern pattern) {
    return pattern.block == 1 ? pattern.neighbors : VOTES;
}

double conditioning_sets_bytes(struct pattern pattern, int64_t width, int64_t count) {
    return neighbor_index_bytes(width, count) +
           (double)count * sizeof(int64_t) * (double)(searched(pattern) + 8);
}

int64_t group_members(const struct conditioning_sets *sets, int64_t group, int64_t *members) {
    int64_t count = sets->starts[group + 1] - sets->starts[group];
    memcpy(members, sets->neighbors + sets->starts[group], (size_t)count * sizeof *members);
    for (int64_t i = sets->firsts[group]; i < sets->firsts[group + 1]; i++)
        members[count++] = i;
    return count;
}

/* Ends a group at each node of the tree that is nearer in size to a block than its children. */
static void divide(struct conditioning_sets *sets, int64_t block, int64_t count) {
    if (count > PANEL && 2 * count > 3 * block) {
        divide(sets, block, tree_left_count(count));
        divide(sets, block, count - tree_left_count(count));
    } else if (count > 0) {
        sets->firsts[sets->count + 1] = sets->firsts[sets->count] + count;
        sets->count++;
    }
}

/* The positions of the k neighbours of the `own` points that are conditioned, or -1. */
static bool search_own(const struct conditioning_sets *sets, const int64_t *limits, int64_t own,
                       int64_t k) {
    const struct neighbor_index *index = &sets->index;
    context *ctx = index->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t most = -first_across(ctx, -own);
    int64_t width = index->tree.space.width;
    int64_t batch = min64(neighbor_batch(index, k), most);
    double *coordinates = NEW(&pool, batch * width, double);
    struct query *queries = NEW(&pool, batch, struct query);
    struct neighbor *found = NEW(&pool, batch * k, struct neighbor);
    bool ok = agree(ctx);
    for (int64_t done = 0, place = 0; ok && done < most; done += batch) {
        int64_t first = min64(done, own);
        int64_t count = min64(batch, own - first);
        for (int64_t i = 0; i < count; i++, place++) {
            while (sets->parts[place] != ROW_CONDITIONED)
                place++;
            tree_point(&index->tree, place, coordinates + i * width);
            queries[i] = query_below(index->tree.groups[place], limits[place]);
        }
        ok = neighbor_search(index, count, coordinates, queries, k, found) &&
             progress_step(ctx, "finding neighbours", (double)done / (double)most);
        for (int64_t i = 0; ok && i < count * k; i++)
            sets->neighbors[first * k + i] = found[i].position;
    }
    pool_release(&pool);
    return ok;
}

struct vote {
    int64_t position;
    double weight;
};

static int by_weight(const void *a, const void *b) {
    double x = ((const struct vote *)a)->weight;
    double y = ((const struct vote *)b)->weight;
    return x != y ? (x < y) - (x > y) : compare_int64(a, b);
}

/* A member's j-th neighbour gets a vote of 1 / j. Overwrites the lists with the winners. */
static void elect(int64_t members, int64_t seats, struct vote *votes, int64_t *lists) {
    int64_t count = 0;
    for (int64_t i = 0; i < members * VOTES; i++)
        if (lists[i] >= 0)
            votes[count++] = (struct vote){lists[i], 1 / (double)(1 + i % VOTES)};
    qsort(votes, (size_t)count, sizeof *votes, compare_int64);
    int64_t candidates = 0;
    for (int64_t i = 0; i < count; i++)
        if (candidates > 0 && votes[candidates - 1].position == votes[i].position)
            votes[candidates - 1].weight += votes[i].weight;
        else
            votes[candidates++] = votes[i];
    qsort(votes, (size_t)candidates, sizeof *votes, by_weight);
    for (int64_t i = 0; i < members * VOTES; i++)
        lists[i] = i < min64(seats, candidates) ? votes[i].position : -1;
}

static bool hold_elections(context *ctx, const struct conditioning_sets *sets,
                           struct pattern pattern) {
    struct pool pool = {.ctx = ctx};
    int64_t room = VOTES * max64(2 * pattern.block, PANEL);
    struct vote *votes = NEW(&pool, omp_get_max_threads() * room, struct vote);
    bool ok = agree(ctx);
#pragma omp parallel for schedule(dynamic)
    for (int64_t g = 0; g < (ok ? sets->count : 0); g++)
        elect(group_own(sets, g), pattern.neighbors, votes + omp_get_thread_num() * room,
              sets->neighbors + sets->firsts[g] * VOTES);
    pool_release(&pool);
    return ok;
}

/* Closes the gaps between the groups' lists, which have `k` places for each member that is
 * conditioned. */
static void compact(struct conditioning_sets *sets, int64_t k) {
    for (int64_t g = 0, at = 0, i = 0; g < sets->count; g++) {
        bool listed = sets->parts[sets->firsts[g]] == ROW_CONDITIONED;
        for (int64_t end = i + (listed ? group_own(sets, g) * k : 0); i < end; i++)
            if (sets->neighbors[i] >= 0)
                sets->neighbors[at++] = sets->neighbors[i];
        sets->starts[g + 1] = at;
        sets->largest = max64(sets->largest, group_size(sets, g));
    }
}

/* Turns positions into places in the reach, and finds the rows there. */
static bool find_reach(struct pool *pool, const struct layout *layout,
                       struct conditioning_sets *sets) {
    const struct layout *positions = &sets->index.layout;
    struct pool scratch = {.ctx = pool->ctx};
    int64_t listed = sets->starts[sets->count];
    int64_t outside = 0;
    for (int64_t i = 0; i < listed; i++)
        outside += !layout_owns(positions, sets->neighbors[i]);
    int64_t *others = NEW(&scratch, outside, int64_t);
    int64_t count = 0;
    if (others) {
        for (int64_t i = 0, at = 0; i < listed; i++)
            if (!layout_owns(positions, sets->neighbors[i]))
                others[at++] = sets->neighbors[i];
        qsort(others, (size_t)outside, sizeof *others, compare_int64);
        for (int64_t i = 0; i < outside; i++)
            if (count == 0 || others[count - 1] != others[i])
                others[count++] = others[i];
        for (int64_t *at = sets->neighbors; at < sets->neighbors + listed; at++)
            *at = layout_owns(positions, *at)
                      ? *at - positions->first
                      : positions->count + ((int64_t *)bsearch(at, others, (size_t)count,
                                                               sizeof *at, compare_int64) -
                                            others);
    }
    sets->reach = positions->count + count;
    sets->rows = NEW(pool, sets->reach, int64_t);
    if (sets->rows)
        memcpy(sets->rows, sets->index.rows, (size_t)positions->count * sizeof *sets->rows);
    bool ok =
        route_create(pool, positions, count, others, &sets->halo) &&
        route_fetch(&sets->halo, sizeof *others, sets->index.rows, sets->rows + positions->count) &&
        route_create(pool, layout, sets->reach, sets->rows, &sets->route);
    pool_release(&scratch);
    return ok;
}

static bool fetch_parts(struct pool *pool, const struct layout *layout, const enum row_part *parts,
                        struct conditioning_sets *sets) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t own = sets->index.layout.count;
    struct route route;
    sets->parts = NEW(pool, own, enum row_part);
    bool ok = agree(pool->ctx) &&
              (!parts || (route_create(&scratch, layout, own, sets->index.rows, &route) &&
                          route_fetch(&route, sizeof *parts, parts, sets->parts)));
    pool_release(&scratch);
    return ok;
}

bool conditioning_sets_create(struct pool *pool, const struct kernel *kernel,
                              const struct layout *layout, const struct points *points,
                              struct pattern pattern, const enum row_part *parts,
                              struct conditioning_sets *sets) {
    context *ctx = pool->ctx;
    *sets = (struct conditioning_sets){0};
    if (!neighbor_index_create(pool, kernel, layout, points, &sets->index) ||
        !fetch_parts(pool, layout, parts, sets))
        return false;
    bool by_rows = pattern.block == 1;
    int64_t own = sets->index.layout.count;
    int64_t k = min64(searched(pattern), by_rows ? layout->total : VOTES);
    int64_t groups = by_rows ? own : ceil_div(own, PANEL);
    int64_t *keys = NEW(pool, own, int64_t);
    int64_t *limits = by_rows ? keys : NEW(pool, own, int64_t);
    sets->firsts = NEW(pool, groups + 1, int64_t);
    sets->starts = NEW(pool, groups + 1, int64_t);
    int64_t conditioned = 0;
    for (int64_t i = 0; i < own; i++)
        conditioned += sets->parts[i] == ROW_CONDITIONED;
    sets->neighbors = NEW(pool, conditioned * k, int64_t);
    if (!agree(ctx))
        return false;
    uint64_t stream = conditioning_order(ctx->seed);
    for (int64_t i = 0; by_rows && i < own; i++) {
        bool serves = sets->parts[i] == ROW_CONDITIONED || sets->parts[i] == ROW_GIVEN;
        keys[i] =
            serves ? shuffle_position(stream, layout->total, sets->index.rows[i]) : KEY_ABSENT;
        sets->firsts[++sets->count] = i + 1;
    }
    if (!by_rows)
        divide(sets, pattern.block, own);
    for (int64_t g = 0; !by_rows && g < sets->count; g++)
        for (int64_t i = sets->firsts[g]; i < sets->firsts[g + 1]; i++) {
            keys[i] = sets->index.layout.first + i;
            limits[i] = sets->index.layout.first + sets->firsts[g];
        }
    tree_set_keys(&sets->index.tree, keys);
    if (!search_own(sets, limits, conditioned, k) ||
        (!by_rows && !hold_elections(ctx, sets, pattern)))
        return false;
    compact(sets, k);
    return find_reach(pool, layout, sets);
}
