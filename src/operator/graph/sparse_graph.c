#include "operator/graph/sparse_graph.h"

#include "core/collective.h"

#include <stdlib.h>

struct graph_entry {
    int64_t column;
    double weight;
};

/* Each edge makes two entries, and a mutual one is merged only at the end. */
double sparse_graph_bytes(double rows, double edges) {
    return 3 * sizeof(double) * rows + 2 * edges * (sizeof(int32_t) + sizeof(double));
}

double sparse_graph_create_bytes(int ranks, double edges) {
    double in_transit = ranks > 1 ? 3 * sizeof(struct edge) + 3 * sizeof(int64_t) : 0;
    return 2 * edges * (sizeof(struct graph_entry) + sizeof(int64_t) + in_transit);
}

static struct edge direction(struct edge edge, bool reversed) {
    return reversed ? (struct edge){.from = edge.to, .to = edge.from, .weight = edge.weight} : edge;
}

/* Collective. Sends each direction of an edge that starts on another rank there. */
static bool exchange_edges(struct pool *pool, const struct layout *layout, int64_t count,
                           const struct edge *edges, int64_t *arrived_count,
                           struct edge **arrived) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t leaving = 0;
    for (int64_t i = 0; i < count; i++)
        leaving += !layout_owns(layout, edges[i].from) + !layout_owns(layout, edges[i].to);
    struct edge *sent = NEW(&scratch, leaving, struct edge);
    int64_t *rows = NEW(&scratch, leaving, int64_t);
    bool ok = agree(pool->ctx);
    leaving = 0;
    for (int64_t i = 0; ok && i < 2 * count; i++) {
        struct edge edge = direction(edges[i / 2], i % 2);
        if (!layout_owns(layout, edge.from)) {
            sent[leaving] = edge;
            rows[leaving++] = edge.from;
        }
    }
    struct route route = {0};
    ok = ok && route_create(&scratch, layout, leaving, rows, &route);
    *arrived_count = route.served;
    *arrived = NEW(pool, route.served, struct edge);
    ok = ok && route_send(&route, sizeof *sent, sent, *arrived);
    pool_release(&scratch);
    return ok;
}

/* A counting sort of the directions that start on this rank. */
struct entry_sort {
    const struct layout *layout;
    int64_t *ends;               /* of each row's entries so far */
    struct graph_entry *entries; /* NULL while they are counted */
};

static void sort_in(const struct entry_sort *sort, struct edge edge) {
    if (!layout_owns(sort->layout, edge.from))
        return;
    int64_t at = sort->ends[edge.from - sort->layout->first]++;
    if (sort->entries)
        sort->entries[at] = (struct graph_entry){.column = edge.to, .weight = edge.weight / 2};
}

static void sort_all(const struct entry_sort *sort, int64_t count, const struct edge *edges,
                     int64_t arrived_count, const struct edge *arrived) {
    for (int64_t i = 0; i < count; i++) {
        sort_in(sort, edges[i]);
        sort_in(sort, direction(edges[i], true));
    }
    for (int64_t i = 0; i < arrived_count; i++)
        sort_in(sort, arrived[i]);
}

/* Repeats go by weight, so that their sum does not depend on the order in which they came. */
static int compare_entries(const void *left, const void *right) {
    const struct graph_entry *a = left;
    const struct graph_entry *b = right;
    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    return (a->weight > b->weight) - (a->weight < b->weight);
}

static void sort_row(int64_t count, struct graph_entry *entries) {
    enum { SHORT_ROW = 64 };
    if (count > SHORT_ROW) {
        qsort(entries, (size_t)count, sizeof *entries, compare_entries);
        return;
    }
    for (int64_t i = 1; i < count; i++) {
        struct graph_entry entry = entries[i];
        int64_t at = i;
        for (; at > 0 && compare_entries(&entries[at - 1], &entry) > 0; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/* Adds up the repeats of the sorted rows in place, and takes the diagonal out. */
static void merge_rows(const int64_t *ends, struct graph_entry *entries,
                       struct sparse_graph *graph) {
    int64_t kept = 0;
    int64_t k = 0;
    for (int64_t i = 0; i < graph->layout.count; i++) {
        for (; k < ends[i]; k++) {
            struct graph_entry entry = entries[k];
            if (entry.column == graph->layout.first + i) {
                graph->loops[i] += entry.weight;
                continue;
            }
            graph->ties[i] += entry.weight;
            if (kept > graph->starts[i] && entries[kept - 1].column == entry.column)
                entries[kept - 1].weight += entry.weight;
            else if (entry.weight > 0)
                entries[kept++] = entry;
        }
        graph->starts[i + 1] = kept;
    }
}

/* Collective. */
static bool keep_entries(struct pool *pool, const struct graph_entry *entries,
                         struct sparse_graph *graph) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t count = graph->starts[graph->layout.count];
    int64_t *columns = NEW(&scratch, count, int64_t);
    graph->places = NEW(pool, count, int32_t);
    graph->weights = NEW(pool, count, double);
    bool ok = agree(pool->ctx);
    for (int64_t k = 0; ok && k < count; k++) {
        columns[k] = entries[k].column;
        graph->weights[k] = entries[k].weight;
    }
    ok = ok && halo_create(pool, &graph->layout, count, columns, graph->places, &graph->halo);
    graph->entries = count_across(pool->ctx, count);
    pool_release(&scratch);
    return ok;
}

bool sparse_graph_create(struct pool *pool, const struct layout *layout, int64_t count,
                         const struct edge *edges, struct sparse_graph *graph) {
    struct pool scratch = {.ctx = pool->ctx};
    int64_t rows = layout->count;
    *graph = (struct sparse_graph){.ctx = pool->ctx,
                                   .layout = *layout,
                                   .starts = NEW(pool, rows + 1, int64_t),
                                   .loops = NEW(pool, rows, double),
                                   .ties = NEW(pool, rows, double)};
    struct entry_sort sort = {.layout = layout, .ends = NEW(&scratch, rows, int64_t)};
    int64_t arrived_count = 0;
    struct edge *arrived = NULL;
    bool ok = exchange_edges(&scratch, layout, count, edges, &arrived_count, &arrived);
    if (ok) {
        sort_all(&sort, count, edges, arrived_count, arrived);
        int64_t total = 0;
        for (int64_t i = 0; i < rows; i++) {
            int64_t length = sort.ends[i];
            sort.ends[i] = total;
            total += length;
        }
        sort.entries = NEW(&scratch, total, struct graph_entry);
        ok = agree(pool->ctx);
    }
    if (ok) {
        sort_all(&sort, count, edges, arrived_count, arrived);
#pragma omp parallel for schedule(dynamic, 256) if (rows > 1024)
        for (int64_t i = 0; i < rows; i++) {
            int64_t first = i > 0 ? sort.ends[i - 1] : 0;
            sort_row(sort.ends[i] - first, sort.entries + first);
        }
        merge_rows(sort.ends, sort.entries, graph);
        ok = keep_entries(pool, sort.entries, graph);
    }
    pool_release(&scratch);
    return ok;
}
