/* The roots of the aggregates are a maximal independent set (Luby), and every other row joins the
 * root that it is tied to most. Only strong edges count, so that no aggregate spans a weak link. */
#include "operator/graph/coarsen.h"

#include "core/collective.h"
#include "core/random.h"

/* Of the heaviest edge at one of its ends. */
static const double strong_share = 0.25;

/* A row's root is a global row, or one of these. */
enum { UNDECIDED = -1, MEMBER = -2 };

/* The arrays have the halo. */
struct aggregation {
    const struct sparse_graph *graph;
    double *heaviest;
    uint64_t *priorities;
    int64_t *roots, *next;
};

static bool is_strong(const struct aggregation *a, int64_t row, int64_t k) {
    double other = a->heaviest[a->graph->places[k]];
    return a->graph->weights[k] >=
           strong_share * (other < a->heaviest[row] ? other : a->heaviest[row]);
}

static bool is_root(const struct aggregation *a, int64_t place) {
    return a->roots[place] >= 0 && a->roots[place] == halo_row(&a->graph->halo, place);
}

static int64_t decide(const struct aggregation *a, int64_t row) {
    const struct sparse_graph *graph = a->graph;
    bool is_first = true;
    if (a->roots[row] != UNDECIDED)
        return a->roots[row];
    for (int64_t k = graph->starts[row]; k < graph->starts[row + 1]; k++) {
        int32_t other = graph->places[k];
        if (a->roots[other] == MEMBER || !is_strong(a, row, k))
            continue;
        if (a->roots[other] != UNDECIDED)
            return MEMBER;
        is_first = is_first && a->priorities[row] >= a->priorities[other];
    }
    return is_first ? graph->layout.first + row : UNDECIDED;
}

/* The root of the neighbour that the row is tied to most, among roots alone or among the others. */
static int64_t root_beside(const struct aggregation *a, int64_t row, bool among_roots) {
    const struct sparse_graph *graph = a->graph;
    int64_t best = -1;
    for (int64_t k = graph->starts[row]; k < graph->starts[row + 1]; k++) {
        if (is_root(a, graph->places[k]) != among_roots || !is_strong(a, row, k))
            continue;
        if (best < 0 || graph->weights[k] > graph->weights[best])
            best = k;
    }
    return best < 0 ? a->roots[row] : a->roots[graph->places[best]];
}

static int64_t join_a_root(const struct aggregation *a, int64_t row) {
    return a->roots[row] == MEMBER ? root_beside(a, row, true) : a->roots[row];
}

/* A root that nobody has joined joins a neighbour's. */
static int64_t leave_none_alone(const struct aggregation *a, int64_t row) {
    const struct sparse_graph *graph = a->graph;
    if (!is_root(a, row))
        return a->roots[row];
    for (int64_t k = graph->starts[row]; k < graph->starts[row + 1]; k++)
        if (a->roots[graph->places[k]] == a->roots[row])
            return a->roots[row];
    return root_beside(a, row, false);
}

/* Collective. All rows take the step at once. */
static bool step(struct aggregation *a, int64_t (*rule)(const struct aggregation *, int64_t)) {
#pragma omp parallel for schedule(static) if (sparse_graph_is_large(a->graph))
    for (int64_t i = 0; i < a->graph->layout.count; i++)
        a->next[i] = rule(a, i);
    int64_t *spent = a->roots;
    a->roots = a->next;
    a->next = spent;
    return halo_fill(&a->graph->halo, sizeof *a->roots, a->roots);
}

static bool any_undecided(const struct aggregation *a) {
    bool undecided = false;
    for (int64_t i = 0; i < a->graph->layout.count; i++)
        undecided = undecided || a->roots[i] == UNDECIDED;
    return any_across(a->graph->ctx, undecided);
}

static bool find_roots(struct aggregation *a) {
    const struct sparse_graph *graph = a->graph;
    uint64_t stream = random_stream(graph->ctx->seed, "aggregates");
    for (int64_t place = 0; place < graph->halo.places; place++) {
        a->priorities[place] = random_bits(stream, halo_row(&graph->halo, place));
        a->roots[place] = UNDECIDED;
    }
    for (int64_t i = 0; i < graph->layout.count; i++)
        for (int64_t k = graph->starts[i]; k < graph->starts[i + 1]; k++)
            if (graph->weights[k] > a->heaviest[i])
                a->heaviest[i] = graph->weights[k];
    bool ok = halo_fill(&graph->halo, sizeof *a->heaviest, a->heaviest);
    while (ok && any_undecided(a))
        ok = step(a, decide);
    return ok && step(a, join_a_root) && step(a, leave_none_alone);
}

/* Collective. An aggregate belongs to the rank of its root. Leaves each row's aggregate in place of
 * its root. */
static bool number_aggregates(struct pool *pool, struct aggregation *a, struct layout *coarse) {
    const struct layout *layout = &a->graph->layout;
    struct pool scratch = {.ctx = pool->ctx};
    int64_t count = 0;
    for (int64_t i = 0; i < layout->count; i++)
        count += is_root(a, i);
    if (!layout_from_count(pool, count, coarse))
        return false;
    int64_t number = coarse->first;
    for (int64_t i = 0; i < layout->count; i++)
        if (is_root(a, i))
            a->next[i] = number++;
    struct route route;
    bool ok = route_create(&scratch, layout, layout->count, a->roots, &route) &&
              route_fetch(&route, sizeof *a->roots, a->next, a->roots) &&
              halo_fill(&a->graph->halo, sizeof *a->roots, a->roots);
    pool_release(&scratch);
    return ok;
}

/* Each edge between two aggregates is listed by one of its ends. Returns how many there are. */
static int64_t list_coarse_edges(const struct sparse_graph *graph, const int64_t *aggregates,
                                 struct edge *edges) {
    int64_t count = 0;
    for (int64_t i = 0; i < graph->layout.count; i++) {
        int64_t own = aggregates[i];
        int64_t first = count;
        edges[count++] = (struct edge){.from = own, .to = own, .weight = graph->loops[i]};
        for (int64_t k = graph->starts[i]; k < graph->starts[i + 1]; k++) {
            int64_t other = aggregates[graph->places[k]];
            if (other == own)
                edges[first].weight += graph->weights[k];
            else if (other < own)
                edges[count++] =
                    (struct edge){.from = own, .to = other, .weight = 2 * graph->weights[k]};
        }
    }
    return count;
}

static int64_t count_coarse_edges(const struct sparse_graph *graph, const int64_t *aggregates) {
    int64_t count = graph->layout.count;
    for (int64_t i = 0; i < graph->layout.count; i++)
        for (int64_t k = graph->starts[i]; k < graph->starts[i + 1]; k++)
            count += aggregates[graph->places[k]] < aggregates[i];
    return count;
}

bool graph_coarsen(struct pool *pool, const struct sparse_graph *fine, struct coarsening *result) {
    context *ctx = pool->ctx;
    struct pool scratch = {.ctx = ctx};
    int64_t places = fine->halo.places;
    struct aggregation a = {.graph = fine,
                            .heaviest = NEW(&scratch, places, double),
                            .priorities = NEW(&scratch, places, uint64_t),
                            .roots = NEW(&scratch, places, int64_t),
                            .next = NEW(&scratch, places, int64_t)};
    result->aggregates = NEW(pool, fine->layout.count, int32_t);
    struct layout coarse;
    bool ok =
        agree(ctx) && find_roots(&a) && number_aggregates(pool, &a, &coarse) &&
        halo_create(pool, &coarse, fine->layout.count, a.roots, result->aggregates, &result->halo);
    if (ok) {
        struct edge *edges = NEW(&scratch, count_coarse_edges(fine, a.roots), struct edge);
        ok = agree(ctx) &&
             sparse_graph_create(pool, &coarse, list_coarse_edges(fine, a.roots, edges), edges,
                                 &result->coarse);
    }
    pool_release(&scratch);
    return ok;
}
