/* Queries go down the tree a panel at a time, so that a leaf's distances are one small tile. */
#include "kernel/neighbors/tree.h"

#include "kernel/packed.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum { SPREAD_SAMPLE = 128, TASK_SIZE = 2048, QUERY_STEP = 4 };

/* The left child follows its parent. */
struct tree_node {
    int64_t first, count, least_key;
    int64_t label; /* of all its points, or -1 */
    double least_group, greatest_group;
    struct space_cut cut;
};

struct entry {
    double value;
    int64_t index;
};

/* The points that a tree is made from. */
struct given {
    const double *coordinates, *groups;
};

static int64_t right_child(int64_t node, int64_t count) {
    return node + 2 * tree_left_count(count) / PANEL;
}

static int64_t box_width(const struct tree *tree) {
    return min64(tree->space.width, BOX_WIDTH);
}

static double *box_of(const struct tree *tree, int64_t node) {
    return tree->boxes + 2 * node * box_width(tree);
}

static int64_t in_panels(int64_t width, int64_t place, int64_t k) {
    return (place / PANEL * width + k) * PANEL + place % PANEL;
}

double tree_bytes(int64_t width, int64_t count) {
    double node = sizeof(struct tree_node) + 2.0 * sizeof(double) * (double)min64(width, BOX_WIDTH);
    return (double)padded(count) * ((double)(width + 2) * sizeof(double) + 2 * node / PANEL);
}

static int64_t widest_axis(int64_t width, const double *coordinates, const struct entry *entries,
                           int64_t count) {
    int64_t step = ceil_div(count, SPREAD_SAMPLE);
    int64_t axis = 0;
    double widest = 0;
    for (int64_t k = 0; k < width; k++) {
        double sum = 0;
        double squares = 0;
        for (int64_t i = 0; i < count; i += step) {
            double x = coordinates[entries[i].index * width + k] -
                       coordinates[entries[0].index * width + k];
            sum += x;
            squares += x * x;
        }
        double spread = squares - sum * sum / (double)ceil_div(count, step);
        axis = spread > widest ? k : axis;
        widest = fmax(widest, spread);
    }
    return axis;
}

/* Hoare's selection: no entry before `nth` is then larger than it, and none after it smaller. */
static void select_nth(struct entry *entries, int64_t count, int64_t nth) {
    uint64_t draw = 1;
    for (int64_t low = 0, high = count - 1; low < high;) {
        draw = draw * 6364136223846793005U + 1;
        double pivot = entries[low + (int64_t)(draw >> 16) % (high - low + 1)].value;
        int64_t i = low;
        int64_t j = high;
        while (i <= j) {
            while (entries[i].value < pivot)
                i++;
            while (entries[j].value > pivot)
                j--;
            if (i <= j) {
                struct entry swapped = entries[i];
                entries[i++] = entries[j];
                entries[j--] = swapped;
            }
        }
        low = j < nth ? i : low;
        high = nth < i ? j : high;
    }
}

static void fill_leaf(struct tree *tree, const struct given *given, const struct entry *entries,
                      int64_t node) {
    const struct tree_node *leaf = &tree->nodes[node];
    int64_t width = tree->space.width;
    double *box = box_of(tree, node);
    for (int64_t i = leaf->first; i < leaf->first + leaf->count; i++) {
        const double *point = given->coordinates + entries[i].index * width;
        tree->groups[i] = given->groups[entries[i].index];
        tree->order[i] = entries[i].index;
        for (int64_t k = 0; k < width; k++)
            tree->panels[in_panels(width, i, k)] = point[k];
        for (int64_t k = 0; k < box_width(tree); k++) {
            box[2 * k] = i == leaf->first || point[k] < box[2 * k] ? point[k] : box[2 * k];
            box[2 * k + 1] =
                i == leaf->first || point[k] > box[2 * k + 1] ? point[k] : box[2 * k + 1];
        }
    }
}

static void find_group_range(const struct given *given, const struct entry *entries,
                             struct tree_node *node) {
    node->least_group = INFINITY;
    node->greatest_group = -INFINITY;
    for (int64_t i = 0; i < node->count; i++) {
        double group = given->groups[entries[i].index];
        if (group < node->least_group)
            node->least_group = group;
        if (group > node->greatest_group)
            node->greatest_group = group;
    }
}

/* Brings the entries of the node's left child to the front. At most one group is cut in two. */
static struct space_cut cut_node(int64_t width, const struct given *given,
                                 const struct tree_node *node, struct entry *entries) {
    int64_t count = node->count;
    int64_t left = tree_left_count(count);
    struct space_cut cut = {.group = node->least_group,
                            .axis = widest_axis(width, given->coordinates, entries, count)};
    if (node->least_group < node->greatest_group) {
        for (int64_t i = 0; i < count; i++)
            entries[i].value = given->groups[entries[i].index];
        select_nth(entries, count, left);
        cut.group = entries[left].value;
    }
    for (int64_t i = 0; i < count; i++) {
        double group = given->groups[entries[i].index];
        if (group == cut.group)
            entries[i].value = given->coordinates[entries[i].index * width + cut.axis];
        else
            entries[i].value = group < cut.group ? -INFINITY : INFINITY;
    }
    select_nth(entries, count, left);
    cut.value = entries[left].value;
    return cut;
}

static void build(struct tree *tree, const struct given *given, struct entry *entries, int64_t node,
                  int64_t first, int64_t count) {
    struct tree_node *here = &tree->nodes[node];
    *here = (struct tree_node){.first = first, .count = count};
    find_group_range(given, entries + first, here);
    if (count <= PANEL) {
        fill_leaf(tree, given, entries, node);
        return;
    }
    int64_t left = tree_left_count(count);
    int64_t right = right_child(node, count);
    here->cut = cut_node(tree->space.width, given, here, entries + first);
#pragma omp task if (count > TASK_SIZE)
    build(tree, given, entries, node + 1, first, left);
    build(tree, given, entries, right, first + left, count - left);
#pragma omp taskwait
    for (int64_t k = 0; k < 2 * box_width(tree); k++)
        box_of(tree, node)[k] =
            (k % 2 ? fmax : fmin)(box_of(tree, node + 1)[k], box_of(tree, right)[k]);
}

bool tree_create(struct pool *pool, struct space space, int64_t count, const double *coordinates,
                 const double *groups, struct tree *tree) {
    int64_t nodes = 2 * ceil_div(count, PANEL) + 1;
    *tree = (struct tree){.space = space,
                          .count = count,
                          .order = NEW(pool, count, int64_t),
                          .panels = NEW(pool, padded(count) * space.width, double),
                          .groups = NEW(pool, count, double),
                          .nodes = NEW(pool, nodes, struct tree_node),
                          .boxes = NEW(pool, 2 * nodes * min64(space.width, BOX_WIDTH), double)};
    struct entry *entries = NEW(pool, count, struct entry);
    if (!tree->order || !tree->panels || !tree->groups || !tree->nodes || !tree->boxes || !entries)
        return false;
    for (int64_t i = 0; i < count; i++)
        entries[i].index = i;
    struct given given = {.coordinates = coordinates, .groups = groups};
#pragma omp parallel
#pragma omp single
    build(tree, &given, entries, 0, 0, count);
    pool_free(pool, entries);
    return true;
}

static const struct tree_node *summarise_keys(struct tree *tree, int64_t node) {
    struct tree_node *here = &tree->nodes[node];
    if (here->count > PANEL) {
        const struct tree_node *left = summarise_keys(tree, node + 1);
        const struct tree_node *right = summarise_keys(tree, right_child(node, here->count));
        here->least_key = min64(left->least_key, right->least_key);
        here->label = left->label == right->label ? left->label : -1;
        return here;
    }
    here->least_key = KEY_ABSENT;
    here->label = tree->labels && here->count > 0 ? tree->labels[here->first] : -1;
    for (int64_t i = here->first; i < here->first + here->count; i++) {
        here->least_key = min64(here->least_key, tree->keys[i]);
        here->label = tree->labels && tree->labels[i] == here->label ? here->label : -1;
    }
    return here;
}

void tree_set_keys(struct tree *tree, const int64_t *keys) {
    tree->keys = keys;
    summarise_keys(tree, 0);
}

void tree_point(const struct tree *tree, int64_t place, double *coordinates) {
    for (int64_t k = 0; k < tree->space.width; k++)
        coordinates[k] = tree->panels[in_panels(tree->space.width, place, k)];
}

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
    for (int64_t child = 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && neighbor_before(heap[child], heap[child + 1]);
        if (!neighbor_before(next, heap[child]))
            break;
        heap[at] = heap[child];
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

static void scan_leaf(struct tree_walk *d, const struct tree_node *leaf, uint32_t active) {
    static const struct profile plain = {.shape = SHAPE_IDENTITY, .scale = 1, .amplitude = 1};
    const struct tree *tree = d->tree;
    const int64_t *keys = tree->keys + leaf->first;
    _Alignas(64) double distances[QUERY_STEP][PANEL];
    for (int first = 0; first < PANEL; first += QUERY_STEP) {
        uint32_t some = active >> first & ((1U << QUERY_STEP) - 1);
        if (some)
            tree->space.simd->tile(tree->space.metric, &plain, tree->space.width, NULL, PANEL,
                                   tree->panels + leaf->first * tree->space.width, QUERY_STEP,
                                   d->panel + first, distances[0]);
        for (; some; some &= some - 1) {
            int q = __builtin_ctz(some);
            struct neighbor *heap = d->heaps[first + q];
            int64_t limit = d->queries[first + q]->limit;
            double worst = heap->distance;
            uint32_t close = 0;
            for (int i = 0; i < leaf->count; i++)
                close |= (uint32_t)((distances[q][i] <= worst) & (keys[i] < limit)) << i;
            for (; close; close &= close - 1) {
                int i = __builtin_ctz(close);
                struct neighbor next = {distances[q][i], keys[i], tree->first + leaf->first + i};
                if (neighbor_before(next, *heap) &&
                    admits(tree, d->queries[first + q], leaf->first + i))
                    replace_top(heap, d->k, next);
            }
        }
    }
}

/* Might the node hold a better neighbour? The box's distance may round otherwise than a tile's. */
static bool promising(const struct tree_walk *d, int64_t node, int q) {
    const struct tree *tree = d->tree;
    const double *box = box_of(tree, node);
    const double *point = d->points[q];
    const struct tree_node *here = &tree->nodes[node];
    const struct query *query = d->queries[q];
    struct neighbor best = {.key = here->least_key};
    if (best.key >= query->limit || excludes(query, here->label, best.key))
        return false;
    if (query->group < here->least_group || query->group > here->greatest_group)
        return false;
    for (int64_t k = 0; k < box_width(tree); k++) {
        double inside = point[k] < box[2 * k] ? box[2 * k] : point[k];
        inside = inside > box[2 * k + 1] ? box[2 * k + 1] : inside;
        best.distance += space_gap(&tree->space, point[k] - inside);
    }
    best.distance *= 1 - 1e-12;
    return neighbor_before(best, *d->heaps[q]);
}

static void descend(struct tree_walk *d, int64_t node, uint32_t candidates) {
    const struct tree_node *here = &d->tree->nodes[node];
    uint32_t active = 0;
    int leaning = 0;
    for (; candidates; candidates &= candidates - 1) {
        int q = __builtin_ctz(candidates);
        if (promising(d, node, q)) {
            active |= 1U << q;
            leaning += lies_below(&here->cut, d->queries[q]->group, d->points[q]) ? -1 : 1;
        }
    }
    if (active && here->count <= PANEL) {
        scan_leaf(d, here, active);
    } else if (active) {
        int64_t children[] = {node + 1, right_child(node, here->count)};
        descend(d, children[leaning > 0], active);
        descend(d, children[leaning <= 0], active);
    }
}

static int64_t home_leaf(const struct tree *tree, double group, const double *point) {
    int64_t node = 0;
    while (tree->nodes[node].count > PANEL) {
        const struct tree_node *here = &tree->nodes[node];
        node = lies_below(&here->cut, group, point) ? node + 1 : right_child(node, here->count);
    }
    return node;
}

static int by_value(const void *a, const void *b) {
    double x = ((const struct entry *)a)->value;
    double y = ((const struct entry *)b)->value;
    return (x > y) - (x < y);
}

static void sort_heap(struct neighbor *heap, int64_t size) {
    while (--size > 0) {
        struct neighbor last = heap[size];
        heap[size] = heap[0];
        replace_top(heap, size, last);
    }
}

bool tree_search(context *ctx, const struct tree *tree, int64_t count, const struct query *queries,
                 const double *coordinates, int64_t k, struct neighbor *found) {
    struct pool pool = {.ctx = ctx};
    int64_t width = tree->space.width;
    struct entry *homes = NEW(&pool, count, struct entry);
    double *panels = NEW(&pool, omp_get_max_threads() * PANEL * width, double);
    bool ok = homes && panels;
    count = ok && k > 0 ? count : 0;
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++)
        homes[i] =
            (struct entry){(double)home_leaf(tree, queries[i].group, coordinates + i * width), i};
    if (count > 0)
        qsort(homes, (size_t)count, sizeof *homes, by_value);
#pragma omp parallel for schedule(dynamic)
    for (int64_t first = 0; first < count; first += PANEL) {
        struct tree_walk d = {tree, k, .panel = panels + omp_get_thread_num() * PANEL * width};
        int64_t size = min64(PANEL, count - first);
        for (int64_t q = 0; q < size; q++) {
            int64_t i = homes[first + q].index;
            d.queries[q] = &queries[i];
            d.points[q] = coordinates + i * width;
            d.heaps[q] = found + i * k;
            for (int64_t c = 0; c < width; c++)
                d.panel[in_panels(width, q, c)] = d.points[q][c];
            for (int64_t j = 0; j < k; j++)
                d.heaps[q][j] =
                    (struct neighbor){queries[i].bound.distance, queries[i].bound.key, -1};
        }
        descend(&d, 0, (uint32_t)(((uint64_t)1 << size) - 1));
        for (int64_t q = 0; q < size; q++)
            sort_heap(d.heaps[q], k);
    }
    pool_release(&pool);
    return ok;
}
