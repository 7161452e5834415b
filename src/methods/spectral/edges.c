#include "methods/spectral/edges.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/random.h"
#include "io/table.h"
#include "kernel/neighbors/index.h"
#include "methods/spectral/graph.h"

#include <math.h>

/* A sample of one connected region stays connected once the neighbours grow as log n. */
int64_t neighbors_wanted(const options *opts, const struct kernel *kernel,
                         const struct point_kind *kind, int64_t rows) {
    if (option_given(opts, "neighbors"))
        return max64(1, min64(option_integer(opts, "neighbors"), rows - 1));
    if (option_given(opts, "kernel") || !kernel_has_nearness(kernel, kind))
        return 0;
    return max64(1, min64(max64(5, (int64_t)ceil(log2((double)rows / 4))), rows / 3));
}

static double graph_bytes(int ranks, double rows, int64_t neighbors) {
    double edges = rows * (double)(neighbors + 1);
    return edges * sizeof(struct edge) + sparse_graph_create_bytes(ranks, edges) +
           sparse_graph_bytes(rows, edges);
}

void forecast_neighbors(struct forecast *f, int64_t neighbors) {
    const struct workload *w = f->workload;
    int64_t rows = grid_share(f->place, w->rows);
    int64_t width = kernel_space(w->kernel, w->kind).width;
    double edges = (double)rows * (double)(neighbors + 1);
    double searching =
        neighbor_index_bytes(width, rows) +
        fmax(neighbor_index_create_bytes(width, rows),
             edges * sizeof(struct edge) + neighbor_search_bytes(width, rows, neighbors + 1));
    double joining = graph_bytes(grid_ranks(f->place), (double)rows, neighbors);
    forecast_add(f, "neighbours",
                 (struct estimate){.bytes = fmax(searching, joining),
                                   .work.flops = (double)w->rows * neighbor_flops(neighbors)});
    forecast_hold(f, sparse_graph_bytes((double)rows, edges));
}

/* The search goes by the index's places. Ties fall at random, as the rows' own order might join
 * all of a lattice to one side. */
struct neighbor_edges {
    struct neighbor_index index;
    uint64_t stream;
    int64_t neighbors;
    int64_t *firsts; /* by place */
    int64_t count;
    struct edge *edges;
};

/* A key has random bits above those of its row. */
static const int64_t ROW_MASK = ((int64_t)1 << 40) - 1;

static int64_t key_of(const struct neighbor_edges *e, int64_t row) {
    return ((int64_t)(random_bits(e->stream, row) >> 2) & ~ROW_MASK) | row;
}

/* The nearest point is the row itself, or the first that is identical to it. */
static void add_edges(struct neighbor_edges *e, int64_t place, const struct neighbor *found) {
    int64_t row = e->index.rows[place];
    int64_t first = e->firsts[place];
    int64_t joined = 0;
    if (first != row)
        e->edges[e->count++] = (struct edge){.from = row, .to = first, .weight = 2};
    for (int64_t j = 0; j <= e->neighbors && joined < e->neighbors; j++) {
        if (found[j].position < 0)
            break;
        int64_t other = found[j].key & ROW_MASK;
        if (other == first)
            continue;
        e->edges[e->count++] = (struct edge){.from = row, .to = other, .weight = 1};
        joined++;
    }
}

static bool search(struct pool *pool, struct neighbor_edges *e) {
    const struct neighbor_index *index = &e->index;
    int64_t own = index->layout.count;
    int64_t most = -first_across(pool->ctx, -own);
    int64_t width = index->tree.space.width;
    int64_t k = e->neighbors + 1;
    int64_t batch = min64(neighbor_batch(index, k), most);
    double *coordinates = NEW(pool, batch * width, double);
    struct query *queries = NEW(pool, batch, struct query);
    struct neighbor *found = NEW(pool, batch * k, struct neighbor);
    bool ok = agree(pool->ctx);
    for (int64_t first = 0; ok && first < most; first += batch) {
        int64_t count = max64(0, min64(batch, own - first));
        for (int64_t i = 0; i < count; i++) {
            tree_point(&index->tree, first + i, coordinates + i * width);
            queries[i] = query_below(index->tree.groups[first + i], KEY_ABSENT);
        }
        ok = neighbor_search(index, count, coordinates, queries, k, found) &&
             progress_step(pool->ctx, "finding neighbours", (double)first / (double)most);
        for (int64_t i = 0; ok && i < count; i++)
            add_edges(e, first + i, found + i * k);
    }
    return ok;
}

/* The edges go into `results`. */
static bool find_edges(struct pool *results, const struct fit *fit, const int64_t *firsts,
                       struct neighbor_edges *e) {
    const struct dataset *rows = fit->rows;
    struct pool pool = {.ctx = fit->ctx};
    bool ok =
        neighbor_index_create(&pool, &fit->model->kernel, &rows->layout, &rows->points, &e->index);
    int64_t own = e->index.layout.count;
    int64_t *keys = NEW(&pool, own, int64_t);
    e->firsts = NEW(&pool, own, int64_t);
    e->edges = NEW(results, own * (e->neighbors + 1), struct edge);
    ok = ok && neighbor_index_fetch(&e->index, &rows->layout, sizeof *firsts, firsts, e->firsts);
    for (int64_t place = 0; ok && place < own; place++) {
        int64_t row = e->index.rows[place];
        bool is_first = e->firsts[place] == row;
        keys[place] = is_first ? key_of(e, row) : KEY_ABSENT;
    }
    if (ok)
        tree_set_keys(&e->index.tree, keys);
    ok = ok && search(&pool, e);
    pool_release(&pool);
    return ok;
}

bool graph_of_neighbors(struct pool *results, struct fit *fit, int64_t neighbors,
                        const int64_t *firsts, struct sparse_graph *graph) {
    context *ctx = fit->ctx;
    const struct dataset *rows = fit->rows;
    struct pool pool = {.ctx = ctx};
    struct neighbor_edges e = {.stream = random_stream(ctx->seed, "neighbours"),
                               .neighbors = neighbors};
    enum phase outer = phase_enter(ctx, PHASE_GRAM);
    bool ok = memory_require(ctx, graph_bytes(ctx->ranks, (double)rows->layout.count, neighbors),
                             "the graph of neighbours", "lower --neighbors, or use more nodes") &&
              find_edges(&pool, fit, firsts, &e) &&
              sparse_graph_create(results, &rows->layout, e.count, e.edges, graph);
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}

static bool check_weight(context *ctx, struct edge edge) {
    if (!isfinite(edge.weight))
        return fail(ctx, MERCER_ERROR_INPUT,
                    "the table, row %lld, column %lld: the entry is not finite, as a graph's "
                    "weights must be",
                    (long long)edge.from + 1, (long long)edge.to + 1);
    return edge.weight >= 0 || refuse_negative_affinity(ctx, edge.from + 1, edge.to + 1);
}

bool graph_of_table(struct pool *results, struct fit *fit, const mercer_table *table,
                    struct sparse_graph *graph) {
    const struct table_features *f = &table->features;
    struct pool pool = {.ctx = fit->ctx};
    int64_t count = f->starts[table->rows] - f->starts[0];
    struct edge *edges = NEW(&pool, count, struct edge);
    struct layout given;
    bool ok = layout_from_count(&pool, table->rows, &given);
    struct edge *next = edges;
    for (int64_t i = 0; ok && i < table->rows; i++)
        for (int64_t k = f->starts[i]; ok && k < f->starts[i + 1]; k++) {
            *next =
                (struct edge){.from = given.first + i, .to = f->indices[k], .weight = f->values[k]};
            ok = check_weight(fit->ctx, *next++);
        }
    ok = agree(fit->ctx) && sparse_graph_create(results, &fit->rows->layout, count, edges, graph);
    pool_release(&pool);
    return ok;
}
