/* Queries go down the tree a panel at a time, so that a leaf's distances are one small tile. */
#include "kernel/neighbors/tree_node.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { QUERY_STEP = 4 };

/* A panel of queries on their way. Each has a heap of its best so far, the worst on top. */
struct tree_walk {
    const struct tree *tree;
    int64_t k;
    double *panel;
    const struct query *queries[PANEL];
    const double *points[PANEL];
    struct neighbor *heaps[PANEL];
};

static void replace_top(struct neighbor *heap, int64_t size, struct neighbor next) {
    int64_t at = 0;
    while (2 * at + 1 < size) {
        int64_t child = 2 * at + 1;
        if (child + 1 < size && neighbor_before(heap[child], heap[child + 1]))
            child++;
        if (!neighbor_before(next, heap[child]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = next;
}

static bool excludes(const struct query *query, int64_t label, int64_t key) {
    return label == query->exclusion.label && key >= query->exclusion.key;
}

static bool admits(const struct tree *tree, const struct query *query, int64_t place) {
    if (tree->groups[place] != query->group)
        return false;
    return !tree->labels || !excludes(query, tree->labels[place], tree->keys[place]);
}

static double least_of_panel(const double values[PANEL]) {
    enum { WAYS = 8 };
    double least[WAYS];
    memcpy(least, values, sizeof least);
    for (int i = WAYS; i < PANEL; i += WAYS)
#pragma omp simd
        for (int way = 0; way < WAYS; way++)
            least[way] = values[i + way] < least[way] ? values[i + way] : least[way];
    for (int way = 1; way < WAYS; way++)
        least[0] = least[way] < least[0] ? least[way] : least[0];
    return least[0];
}

/* The bits of `active` mark the walk's queries that take part. */
static void scan_leaf(struct tree_walk *walk, const struct tree_node *leaf, uint32_t active) {
    static const struct profile plain = {.shape = SHAPE_IDENTITY, .scale = 1, .amplitude = 1};
    const struct tree *tree = walk->tree;
    const int64_t *keys = tree->keys + leaf->first;
    _Alignas(64) double distances[QUERY_STEP][PANEL];
    for (int first = 0; first < PANEL; first += QUERY_STEP) {
        uint32_t some = active >> first & ((1U << QUERY_STEP) - 1);
        if (some)
            tree->space.simd->tile(tree->space.metric, &plain, tree->space.width, NULL, PANEL,
                                   tree->panels + leaf->first * tree->space.width, QUERY_STEP,
                                   walk->panel + first, distances[0]);
        for (; some; some &= some - 1) {
            int q = __builtin_ctz(some);
            struct neighbor *heap = walk->heaps[first + q];
            int64_t limit = walk->queries[first + q]->limit;
            double worst = heap->distance;
            if (least_of_panel(distances[q]) > worst)
                continue;
            uint32_t close = 0;
            for (int i = 0; i < leaf->count; i++)
                close |= (uint32_t)((distances[q][i] <= worst) & (keys[i] < limit)) << i;
            for (; close; close &= close - 1) {
                int i = __builtin_ctz(close);
                struct neighbor next = {.distance = distances[q][i],
                                        .key = keys[i],
                                        .position = tree->first + leaf->first + i};
                if (neighbor_before(next, *heap) &&
                    admits(tree, walk->queries[first + q], leaf->first + i))
                    replace_top(heap, walk->k, next);
            }
        }
    }
}

/* Might the node hold a better neighbour? The box's distance may round otherwise than a tile's. */
static bool may_hold_better(const struct tree_walk *walk, int64_t node, int q) {
    const struct tree *tree = walk->tree;
    const double *box = box_of(tree, node);
    const double *point = walk->points[q];
    const struct tree_node *here = &tree->nodes[node];
    const struct query *query = walk->queries[q];
    struct neighbor best = {.key = here->least_key};
    if (best.key >= query->limit || excludes(query, here->label, best.key))
        return false;
    if (query->group < here->least_group || query->group > here->greatest_group)
        return false;
    for (int64_t k = 0; k < box_width(tree); k++) {
        double inside = point[k];
        if (inside < box[2 * k])
            inside = box[2 * k];
        if (inside > box[2 * k + 1])
            inside = box[2 * k + 1];
        best.distance += space_gap(&tree->space, point[k] - inside);
    }
    best.distance *= 1 - 1e-12;
    return neighbor_before(best, *walk->heaps[q]);
}

/* It goes first to the child in which most of the queries lie. */
static void descend(struct tree_walk *walk, int64_t node, uint32_t candidates) {
    const struct tree_node *here = &walk->tree->nodes[node];
    uint32_t active = 0;
    int right_majority = 0;
    for (; candidates; candidates &= candidates - 1) {
        int q = __builtin_ctz(candidates);
        if (may_hold_better(walk, node, q)) {
            active |= 1U << q;
            right_majority +=
                lies_below(&here->cut, walk->queries[q]->group, walk->points[q]) ? -1 : 1;
        }
    }
    if (!active)
        return;
    if (here->count <= PANEL) {
        scan_leaf(walk, here, active);
    } else if (right_majority > 0) {
        descend(walk, right_child(node, here->count), active);
        descend(walk, node + 1, active);
    } else {
        descend(walk, node + 1, active);
        descend(walk, right_child(node, here->count), active);
    }
}

static int64_t home_leaf(const struct tree *tree, double group, const double *point) {
    int64_t node = 0;
    while (tree->nodes[node].count > PANEL) {
        const struct tree_node *here = &tree->nodes[node];
        if (lies_below(&here->cut, group, point))
            node++;
        else
            node = right_child(node, here->count);
    }
    return node;
}

static int by_value(const void *a, const void *b) {
    double x = ((const struct tree_entry *)a)->value;
    double y = ((const struct tree_entry *)b)->value;
    return (x > y) - (x < y);
}

static void sort_heap(struct neighbor *heap, int64_t size) {
    while (--size > 0) {
        struct neighbor last = heap[size];
        heap[size] = heap[0];
        replace_top(heap, size, last);
    }
}

/* The queries of a search, with where their answers go. */
struct tree_queries {
    const struct query *queries;
    const double *coordinates;
    struct neighbor *found;
};

static void search_panel(struct tree_walk *walk, const struct tree_queries *all, int64_t size,
                         const struct tree_entry *chosen) {
    int64_t width = walk->tree->space.width;
    for (int64_t q = 0; q < size; q++) {
        int64_t i = chosen[q].index;
        walk->queries[q] = &all->queries[i];
        walk->points[q] = all->coordinates + i * width;
        walk->heaps[q] = all->found + i * walk->k;
        for (int64_t c = 0; c < width; c++)
            walk->panel[in_panels(width, q, c)] = walk->points[q][c];
        struct neighbor none = all->queries[i].bound;
        none.position = -1;
        for (int64_t j = 0; j < walk->k; j++)
            walk->heaps[q][j] = none;
    }
    descend(walk, 0, (uint32_t)(((uint64_t)1 << size) - 1));
    for (int64_t q = 0; q < size; q++)
        sort_heap(walk->heaps[q], walk->k);
}

/* The queries are sorted by their leaves, so that those of a panel go down together. */
bool tree_search(context *ctx, const struct tree *tree, int64_t count, const struct query *queries,
                 const double *coordinates, int64_t k, struct neighbor *found) {
    struct pool pool = {.ctx = ctx};
    int64_t width = tree->space.width;
    struct tree_queries all = {.queries = queries, .coordinates = coordinates, .found = found};
    struct tree_entry *homes = NEW(&pool, count, struct tree_entry);
    double *panels = NEW(&pool, omp_get_max_threads() * PANEL * width, double);
    bool ok = homes && panels;
    if (ok && k > 0) {
#pragma omp parallel for
        for (int64_t i = 0; i < count; i++) {
            int64_t leaf = home_leaf(tree, queries[i].group, coordinates + i * width);
            homes[i] = (struct tree_entry){.value = (double)leaf, .index = i};
        }
        qsort(homes, (size_t)count, sizeof *homes, by_value);
#pragma omp parallel for schedule(dynamic)
        for (int64_t first = 0; first < count; first += PANEL) {
            struct tree_walk walk = {
                .tree = tree, .k = k, .panel = panels + omp_get_thread_num() * PANEL * width};
            search_panel(&walk, &all, min64(PANEL, count - first), homes + first);
        }
    }
    pool_release(&pool);
    return ok;
}
