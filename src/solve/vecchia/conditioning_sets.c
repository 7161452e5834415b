#include "solve/vecchia/conditioning_sets.h"

#include "core/collective.h"
#include "core/progress.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* So many nearest rows of each row in a block are candidates for the block's neighbours. */
enum { CANDIDATES = 32 };

static int64_t searched_per_row(struct sparsity_pattern pattern) {
    return pattern.block == 1 ? pattern.neighbors : CANDIDATES;
}

double conditioning_sets_bytes(struct sparsity_pattern pattern, int64_t width, int64_t count) {
    return neighbor_index_bytes(width, count) +
           (double)count * sizeof(int64_t) * (double)(searched_per_row(pattern) + 8);
}

int64_t set_members(const struct conditioning_sets *sets, int64_t set, int64_t *members) {
    int64_t count = sets->starts[set + 1] - sets->starts[set];
    memcpy(members, sets->neighbors + sets->starts[set], (size_t)count * sizeof *members);
    for (int64_t place = sets->firsts[set]; place < sets->firsts[set + 1]; place++)
        members[count++] = place;
    return count;
}

/* Each row is a block, and its key is its turn in the seeded order. */
static void order_rows(struct conditioning_sets *sets, int64_t *keys) {
    const struct neighbor_index *index = &sets->index;
    uint64_t order = conditioning_order(index->ctx->seed);
    sets->count = index->layout.count;
    for (int64_t place = 0; place < sets->count; place++) {
        sets->firsts[place + 1] = place + 1;
        if (sets->roles[place] == ROW_CONDITIONED || sets->roles[place] == ROW_NEIGHBOR_ONLY)
            keys[place] = shuffle_position(order, index->layout.total, index->rows[place]);
        else
            keys[place] = KEY_ABSENT;
    }
}

/* Ends a block at each node of the tree that is nearer to that size than its children. */
static void cut_blocks(struct conditioning_sets *sets, int64_t block, int64_t count) {
    if (count > PANEL && 2 * count > 3 * block) {
        cut_blocks(sets, block, tree_left_count(count));
        cut_blocks(sets, block, count - tree_left_count(count));
    } else if (count > 0) {
        sets->firsts[sets->count + 1] = sets->firsts[sets->count] + count;
        sets->count++;
    }
}

/* A row's key is its position, and its neighbours must come before its block. */
static void order_blocks(struct conditioning_sets *sets, int64_t block, int64_t *keys,
                         int64_t *limits) {
    const struct layout *positions = &sets->index.layout;
    cut_blocks(sets, block, positions->count);
    for (int64_t set = 0; set < sets->count; set++)
        for (int64_t place = sets->firsts[set]; place < sets->firsts[set + 1]; place++) {
            keys[place] = positions->first + place;
            limits[place] = positions->first + sets->firsts[set];
        }
}

/* For each of the rows that are conditioned, lists the positions of its k nearest, or -1. */
static bool find_nearest(const struct conditioning_sets *sets, const int64_t *limits,
                         int64_t conditioned, int64_t k) {
    const struct neighbor_index *index = &sets->index;
    context *ctx = index->ctx;
    struct pool pool = {.ctx = ctx};
    int64_t most = -first_across(ctx, -conditioned);
    int64_t width = index->tree.space.width;
    int64_t batch = min64(neighbor_batch(index, k), most);
    double *coordinates = NEW(&pool, batch * width, double);
    struct query *queries = NEW(&pool, batch, struct query);
    struct neighbor *found = NEW(&pool, batch * k, struct neighbor);
    bool ok = agree(ctx);
    int64_t place = 0;
    for (int64_t done = 0; ok && done < most; done += batch) {
        int64_t first = min64(done, conditioned);
        int64_t count = min64(batch, conditioned - first);
        for (int64_t i = 0; i < count; i++) {
            while (sets->roles[place] != ROW_CONDITIONED)
                place++;
            tree_point(&index->tree, place, coordinates + i * width);
            queries[i] = query_below(index->tree.groups[place], limits[place]);
            place++;
        }
        ok = neighbor_search(index, count, coordinates, queries, k, found) &&
             progress_step(ctx, "finding neighbours", (double)done / (double)most);
        for (int64_t i = 0; ok && i < count * k; i++)
            sets->neighbors[first * k + i] = found[i].position;
    }
    pool_release(&pool);
    return ok;
}

/* The position comes first, so that compare_int64() sorts by it. */
struct scored_position {
    int64_t position;
    double score;
};

static int by_falling_score(const void *a, const void *b) {
    const struct scored_position *x = a;
    const struct scored_position *y = b;
    if (x->score == y->score)
        return compare_int64(a, b);
    return x->score < y->score ? 1 : -1;
}

/* A candidate scores 1 / j for each row of the block whose j-th nearest it is. Overwrites the rows'
 * lists with the best so many, and then -1. */
static void keep_best_candidates(int64_t rows, int64_t wanted, struct scored_position *candidates,
                                 int64_t *lists) {
    int64_t count = 0;
    for (int64_t i = 0; i < rows * CANDIDATES; i++)
        if (lists[i] >= 0)
            candidates[count++] = (struct scored_position){
                .position = lists[i], .score = 1 / (double)(1 + i % CANDIDATES)};
    qsort(candidates, (size_t)count, sizeof *candidates, compare_int64);
    int64_t distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        if (distinct > 0 && candidates[distinct - 1].position == candidates[i].position)
            candidates[distinct - 1].score += candidates[i].score;
        else
            candidates[distinct++] = candidates[i];
    }
    qsort(candidates, (size_t)distinct, sizeof *candidates, by_falling_score);
    int64_t kept = min64(wanted, distinct);
    for (int64_t i = 0; i < rows * CANDIDATES; i++)
        lists[i] = i < kept ? candidates[i].position : -1;
}

static bool choose_block_neighbors(const struct conditioning_sets *sets,
                                   struct sparsity_pattern pattern) {
    struct pool pool = {.ctx = sets->index.ctx};
    int64_t room = CANDIDATES * max64(2 * pattern.block, PANEL);
    struct scored_position *candidates =
        NEW(&pool, omp_get_max_threads() * room, struct scored_position);
    bool ok = agree(pool.ctx);
    if (ok) {
#pragma omp parallel for schedule(dynamic)
        for (int64_t set = 0; set < sets->count; set++)
            keep_best_candidates(set_block_size(sets, set), pattern.neighbors,
                                 candidates + omp_get_thread_num() * room,
                                 sets->neighbors + sets->firsts[set] * CANDIDATES);
    }
    pool_release(&pool);
    return ok;
}

/* Drops each -1 from the lists, which have k entries for each row that is conditioned. */
static void close_gaps(struct conditioning_sets *sets, int64_t k) {
    const int64_t *list = sets->neighbors;
    int64_t kept = 0;
    for (int64_t set = 0; set < sets->count; set++) {
        if (sets->roles[sets->firsts[set]] == ROW_CONDITIONED) {
            int64_t length = set_block_size(sets, set) * k;
            for (int64_t i = 0; i < length; i++)
                if (list[i] >= 0)
                    sets->neighbors[kept++] = list[i];
            list += length;
        }
        sets->starts[set + 1] = kept;
        sets->largest = max64(sets->largest, set_size(sets, set));
    }
}

/* The positions of the halo, sorted. Returns how many there are. */
static int64_t list_halo(struct pool *pool, const struct conditioning_sets *sets, int64_t **halo) {
    const struct layout *positions = &sets->index.layout;
    int64_t listed = sets->starts[sets->count];
    int64_t outside = 0;
    for (int64_t i = 0; i < listed; i++)
        outside += !layout_owns(positions, sets->neighbors[i]);
    int64_t *list = NEW(pool, outside, int64_t);
    *halo = list;
    if (!list)
        return 0;
    int64_t filled = 0;
    for (int64_t i = 0; i < listed; i++)
        if (!layout_owns(positions, sets->neighbors[i]))
            list[filled++] = sets->neighbors[i];
    qsort(list, (size_t)outside, sizeof *list, compare_int64);
    int64_t distinct = 0;
    for (int64_t i = 0; i < outside; i++)
        if (distinct == 0 || list[distinct - 1] != list[i])
            list[distinct++] = list[i];
    return distinct;
}

static int64_t place_of(const struct layout *positions, int64_t halo_size, const int64_t *halo,
                        int64_t position) {
    if (layout_owns(positions, position))
        return position - positions->first;
    const int64_t *found = bsearch(&position, halo, (size_t)halo_size, sizeof *halo, compare_int64);
    return positions->count + (found - halo);
}

/* Turns the neighbours' positions into places, and finds the rows there. */
static bool number_places(struct pool *pool, const struct layout *layout,
                          struct conditioning_sets *sets) {
    const struct layout *positions = &sets->index.layout;
    struct pool scratch = {.ctx = pool->ctx};
    int64_t *halo = NULL;
    int64_t halo_size = list_halo(&scratch, sets, &halo);
    sets->places = positions->count + halo_size;
    sets->rows = NEW(pool, sets->places, int64_t);
    if (halo && sets->rows) {
        for (int64_t i = 0; i < sets->starts[sets->count]; i++)
            sets->neighbors[i] = place_of(positions, halo_size, halo, sets->neighbors[i]);
        memcpy(sets->rows, sets->index.rows, (size_t)positions->count * sizeof *sets->rows);
    }
    bool ok =
        route_create(pool, positions, halo_size, halo, &sets->halo) &&
        route_fetch(&sets->halo, sizeof *halo, sets->index.rows, sets->rows + positions->count) &&
        route_create(pool, layout, sets->places, sets->rows, &sets->route);
    pool_release(&scratch);
    return ok;
}

bool conditioning_sets_create(struct pool *pool, const struct kernel *kernel,
                              const struct layout *layout, const struct points *points,
                              struct sparsity_pattern pattern, const enum row_role *roles,
                              struct conditioning_sets *sets) {
    context *ctx = pool->ctx;
    *sets = (struct conditioning_sets){0};
    if (!neighbor_index_create(pool, kernel, layout, points, &sets->index))
        return false;
    int64_t own = sets->index.layout.count;
    sets->roles = NEW(pool, own, enum row_role);
    if (!agree(ctx))
        return false;
    if (roles && !neighbor_index_fetch(&sets->index, layout, sizeof *roles, roles, sets->roles))
        return false;

    bool by_rows = pattern.block == 1;
    int64_t k = by_rows ? min64(pattern.neighbors, layout->total) : CANDIDATES;
    int64_t most_sets = by_rows ? own : ceil_div(own, PANEL);
    int64_t conditioned = 0;
    for (int64_t place = 0; place < own; place++)
        conditioned += sets->roles[place] == ROW_CONDITIONED;
    int64_t *keys = NEW(pool, own, int64_t);
    int64_t *limits = by_rows ? keys : NEW(pool, own, int64_t);
    sets->firsts = NEW(pool, most_sets + 1, int64_t);
    sets->starts = NEW(pool, most_sets + 1, int64_t);
    sets->neighbors = NEW(pool, conditioned * k, int64_t);
    if (!agree(ctx))
        return false;

    if (by_rows)
        order_rows(sets, keys);
    else
        order_blocks(sets, pattern.block, keys, limits);
    tree_set_keys(&sets->index.tree, keys);
    if (!find_nearest(sets, limits, conditioned, k))
        return false;
    if (!by_rows && !choose_block_neighbors(sets, pattern))
        return false;
    close_gaps(sets, k);
    return number_places(pool, layout, sets);
}
