#include "kernel/neighbors/tree.h"

#include "kernel/neighbors/tree_node.h"

#include <math.h>

enum { SPREAD_SAMPLE = 128, TASK_SIZE = 2048 };

/* The points that a tree is made from. */
struct given {
    const double *coordinates, *groups;
};

double tree_bytes(int64_t width, int64_t count) {
    double node = sizeof(struct tree_node) + 2.0 * sizeof(double) * (double)min64(width, BOX_WIDTH);
    return (double)padded(count) * ((double)(width + 2) * sizeof(double) + 2 * node / PANEL);
}

static int64_t widest_axis(int64_t width, const double *coordinates,
                           const struct tree_entry *entries, int64_t count) {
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
        if (spread > widest) {
            axis = k;
            widest = spread;
        }
    }
    return axis;
}

/* Hoare's selection. */
void select_nth(struct tree_entry *entries, int64_t count, int64_t nth) {
    uint64_t draw = 1;
    int64_t low = 0;
    int64_t high = count - 1;
    while (low < high) {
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
                struct tree_entry swapped = entries[i];
                entries[i++] = entries[j];
                entries[j--] = swapped;
            }
        }
        if (j < nth)
            low = i;
        if (nth < i)
            high = j;
    }
}

static void fill_leaf(struct tree *tree, const struct given *given,
                      const struct tree_entry *entries, int64_t node) {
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
            if (i == leaf->first || point[k] < box[2 * k])
                box[2 * k] = point[k];
            if (i == leaf->first || point[k] > box[2 * k + 1])
                box[2 * k + 1] = point[k];
        }
    }
}

static void find_group_range(const struct given *given, const struct tree_entry *entries,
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
                                 const struct tree_node *node, struct tree_entry *entries) {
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

static void build(struct tree *tree, const struct given *given, struct tree_entry *entries,
                  int64_t node, int64_t first, int64_t count) {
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
    double *box = box_of(tree, node);
    const double *left_box = box_of(tree, node + 1);
    const double *right_box = box_of(tree, right);
    for (int64_t k = 0; k < box_width(tree); k++) {
        box[2 * k] = fmin(left_box[2 * k], right_box[2 * k]);
        box[2 * k + 1] = fmax(left_box[2 * k + 1], right_box[2 * k + 1]);
    }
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
    struct tree_entry *entries = NEW(pool, count, struct tree_entry);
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

/* The label that all of a leaf's points have, or -1. */
static int64_t common_label(const struct tree *tree, const struct tree_node *leaf) {
    if (!tree->labels || leaf->count == 0)
        return -1;
    const int64_t *labels = tree->labels + leaf->first;
    for (int64_t i = 1; i < leaf->count; i++)
        if (labels[i] != labels[0])
            return -1;
    return labels[0];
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
    here->label = common_label(tree, here);
    for (int64_t i = here->first; i < here->first + here->count; i++)
        here->least_key = min64(here->least_key, tree->keys[i]);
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
