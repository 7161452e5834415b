#include "operator/graph/normalized.h"

#include "linalg/redistribute.h"
#include "operator/implementation.h"

#include <math.h>

/* In flops: an entry with the first vector, which is mostly a wait for memory, and with another. */
enum { ENTRY_COST = 100, FURTHER_COST = 25 };

struct normalized {
    const struct sparse_graph *graph;
    double *scales;   /* D^-1/2 */
    struct bundle *x; /* with its halo */
};

static bool apply_bundle(const struct normalized *a, int64_t columns, const double *in,
                         double *out) {
    const struct sparse_graph *graph = a->graph;
    int64_t rows = graph->layout.count;
#pragma omp parallel for schedule(static) if (sparse_graph_is_large(graph))
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < BUNDLE; j++)
            a->x[i].values[j] = j < columns ? a->scales[i] * in[i + j * rows] : 0;
    if (!halo_fill(&graph->halo, sizeof *a->x, a->x))
        return false;
#pragma omp parallel for schedule(static) if (sparse_graph_is_large(graph))
    for (int64_t i = 0; i < rows; i++) {
        struct bundle sum = sparse_graph_gather(graph, i, a->x);
        double loop = sparse_graph_degree(graph, i) > 0 ? graph->loops[i] : 1;
        for (int64_t j = 0; j < columns; j++)
            out[i + j * rows] = a->scales[i] * (sum.values[j] + loop * a->x[i].values[j]);
    }
    return true;
}

static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    (void)accuracy;
    const struct normalized *a = state;
    int64_t rows = a->graph->layout.count;
    bool ok = true;
    for (int64_t j = 0; ok && j < columns; j += BUNDLE)
        ok = apply_bundle(a, min64(BUNDLE, columns - j), in + j * rows, out + j * rows);
    return ok;
}

static bool find_diagonal(void *state, double *diagonal) {
    const struct sparse_graph *graph = ((const struct normalized *)state)->graph;
    for (int64_t i = 0; i < graph->layout.count; i++) {
        double degree = sparse_graph_degree(graph, i);
        diagonal[i] = degree > 0 ? graph->loops[i] / degree : 1;
    }
    return true;
}

/* A block of columns at a time, as products with the identity's. */
static bool assemble(const struct linear_operator *op, double factor, const struct matrix *matrix) {
    const struct layout *layout = op->layout;
    struct pool pool = {.ctx = op->ctx};
    int64_t block = op->tiling->block;
    double *units = NEW(&pool, layout->count * block, double);
    double *columns = NEW(&pool, layout->count * block, double);
    bool ok = agree(op->ctx);
    for (int64_t first = 0; ok && first < layout->total; first += block) {
        int64_t count = min64(block, layout->total - first);
        for (int64_t j = 0; j < count; j++)
            for (int64_t i = 0; i < layout->count; i++)
                units[i + j * layout->count] = layout->first + i == first + j ? factor : 0;
        ok = apply(op->state, EXACT, count, units, columns) &&
             matrix_set_columns(matrix, first, count, layout, columns);
    }
    pool_release(&pool);
    return ok;
}

static const struct operator_type type = {
    .apply = apply, .diagonal = find_diagonal, .assemble = assemble};

struct operator_traits normalized_graph_traits(int64_t rows, double entries) {
    double product = ENTRY_COST * entries;
    struct form_cost cost = {
        .product = product, .in_single = product, .further = FURTHER_COST * entries};
    return (struct operator_traits){
        .order = rows, .graph_entries = fmax(entries, 1), .product.others = cost};
}

struct linear_operator *operator_normalized_graph(struct pool *pool, const struct grid *grid,
                                                  const struct sparse_graph *graph) {
    const struct layout *layout = &graph->layout;
    struct tiling *tiling = NEW(pool, 1, struct tiling);
    struct normalized *a = NEW(pool, 1, struct normalized);
    double *scales = NEW(pool, layout->count, double);
    struct bundle *x = NEW(pool, graph->halo.places, struct bundle);
    if (!agree(pool->ctx) || !tiling_create(pool, grid, layout, tiling))
        return NULL;
    for (int64_t i = 0; i < layout->count; i++) {
        double degree = sparse_graph_degree(graph, i);
        scales[i] = degree > 0 ? 1 / sqrt(degree) : 1;
    }
    *a = (struct normalized){.graph = graph, .scales = scales, .x = x};
    struct linear_operator frame = {
        .ctx = pool->ctx,
        .pool = pool,
        .layout = layout,
        .tiling = tiling,
        .traits = normalized_graph_traits(layout->total, (double)graph->entries)};
    return operator_implement(&frame, &type, a);
}

const struct sparse_graph *operator_graph(const struct linear_operator *op) {
    return op->type == &type ? ((const struct normalized *)op->state)->graph : NULL;
}
