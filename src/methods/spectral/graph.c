/* Connected components by union-find. Each rank joins the edges of its own tiles into a forest over
 * all the rows, and then the ranks' forests are merged. */
#include "methods/spectral/graph.h"

#include "core/collective.h"
#include "core/progress.h"

#include <math.h>
#include <string.h>

static const double faintest_edge = 1e-14;

struct graph_sweep {
    int64_t n;
    double *row_roots, *column_roots; /* over the local rows and columns */
    int64_t *parents;                 /* a parent never comes after its child */
    int64_t negative;                 /* the first such entry, as column * n + row */
};

static int64_t find(int64_t *parents, int64_t i) {
    while (parents[i] != i) {
        parents[i] = parents[parents[i]];
        i = parents[i];
    }
    return i;
}

/* Returns whether the two were apart. */
static bool join(int64_t *parents, int64_t a, int64_t b) {
    a = find(parents, a);
    b = find(parents, b);
    parents[max64(a, b)] = min64(a, b);
    return a != b;
}

/* The parts of a tile's rows and then its columns, as one thread last saw them. */
struct view {
    int64_t rows, count;
    int64_t parts[2 * TILE];
};

/* Brings the view up to date, and says whether it is all one part. Call with the forest locked. */
static bool refresh(int64_t *parents, struct view *view) {
    bool connected = true;
    for (int64_t i = 0; i < view->count; i++) {
        view->parts[i] = find(parents, view->parts[i]);
        connected = connected && view->parts[i] == view->parts[0];
    }
    return connected;
}

struct edge_signs {
    bool negative, positive;
};

/* Which signs do a column's edges have? An entry within faintest * roots[i] of 0 is no edge. */
static struct edge_signs find_signs(int64_t rows, const double *values, const double *roots,
                                    double faintest) {
    double lowest = 0;
    double highest = 0;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
    for (int64_t i = 0; i < rows; i++) {
        double below = values[i] + faintest * roots[i];
        double above = values[i] - faintest * roots[i];
        lowest = below < lowest ? below : lowest;
        highest = above > highest ? above : highest;
    }
    return (struct edge_signs){.negative = lowest<0, .positive = highest> 0};
}

/* Has the column an edge to a row of another part? */
static bool has_bridge(const struct view *view, int64_t column, const double *values,
                       const double *roots, double faintest) {
    int64_t part = view->parts[view->rows + column];
    for (int64_t i = 0; i < view->rows; i++)
        if (view->parts[i] != part && values[i] > faintest * roots[i])
            return true;
    return false;
}

static bool survey_tile(const struct tile *tile, void *state) {
    struct graph_sweep *s = state;
    const struct tiling *tiling = tile->tiling;
    const int64_t *rows = tiling->rows.globals + tile->row;
    const int64_t *columns = tiling->columns.globals + tile->column;
    const double *roots = s->row_roots + tile->row;
    struct view view = {.rows = tile->rows, .count = tile->rows + tile->columns};
    memcpy(view.parts, rows, (size_t)tile->rows * sizeof *rows);
    memcpy(view.parts + tile->rows, columns, (size_t)tile->columns * sizeof *columns);
    bool connected = false;
#pragma omp critical
    connected = refresh(s->parents, &view);

    for (int64_t j = 0; j < tile->columns; j++) {
        const double *values = tile->values + j * tile->stride;
        double faintest = faintest_edge * s->column_roots[tile->column + j];
        struct edge_signs signs = find_signs(view.rows, values, roots, faintest);
        bool bridges =
            !connected && signs.positive && has_bridge(&view, j, values, roots, faintest);
        if (!signs.negative && !bridges)
            continue;
#pragma omp critical
        {
            for (int64_t i = 0; i < view.rows; i++)
                if (values[i] > faintest * roots[i])
                    join(s->parents, rows[i], columns[j]);
                else if (values[i] < -faintest * roots[i] && rows[i] >= columns[j])
                    s->negative = min64(s->negative, columns[j] * s->n + rows[i]);
            connected = refresh(s->parents, &view);
        }
    }
    return true;
}

/* Collective. A fitted row's number in the input, from 1. */
static long long input_number(const struct fit *fit, int64_t row) {
    const struct layout *layout = &fit->rows->layout;
    int64_t number = 0;
    if (layout_owns(layout, row))
        number = fit->rows->origin[row - layout->first] + 1;
    return count_across(fit->ctx, number);
}

bool refuse_negative_affinity(context *ctx, long long first, long long second) {
    return fail(ctx, MERCER_ERROR_NUMERICAL,
                "the affinity of rows %lld and %lld is negative, which spectral clustering cannot "
                "use; choose a kernel that is never negative, such as rbf",
                first, second);
}

static bool refuse_affinity(struct fit *fit, int64_t entry) {
    long long first = input_number(fit, entry / fit->rows->layout.total);
    long long second = input_number(fit, entry % fit->rows->layout.total);
    return refuse_negative_affinity(fit->ctx, first, second);
}

/* Each row joins the earliest root that any rank has for it, until nothing changes. */
static void merge_forests(context *ctx, int64_t n, int64_t *parents, double *negated) {
    bool changed = true;
    while (any_across(ctx, changed)) {
        for (int64_t i = 0; i < n; i++)
            negated[i] = (double)-find(parents, i);
        max_across(ctx, negated, n);
        changed = false;
        for (int64_t i = 0; i < n; i++)
            if (join(parents, i, (int64_t)-negated[i]))
                changed = true;
    }
}

static bool find_degrees(struct linear_operator *gram, double *ones, double *roots) {
    for (int64_t i = 0; i < operator_layout(gram)->count; i++)
        ones[i] = 1;
    if (!operator_apply(gram, EXACT, 1, ones, roots))
        return false;
    for (int64_t i = 0; i < operator_layout(gram)->count; i++)
        roots[i] = sqrt(fmax(roots[i], 0));
    return true;
}

static bool survey(struct fit *fit, struct pool *pool, struct graph *graph) {
    const struct tiling *tiling = operator_tiling(fit->gram);
    int64_t n = fit->rows->layout.total;
    double *scratch = NEW(pool, n, double);
    struct graph_sweep s = {.n = n,
                            .row_roots = NEW(pool, tiling->rows.count, double),
                            .column_roots = NEW(pool, tiling->columns.count, double),
                            .parents = graph->parts,
                            .negative = INT64_MAX};
    if (!agree(fit->ctx))
        return false;
    for (int64_t i = 0; i < n; i++)
        s.parents[i] = i;
    if (!find_degrees(fit->gram, scratch, graph->roots))
        return false;
    side_broadcast(&tiling->rows, 1, graph->roots, s.row_roots);
    side_broadcast(&tiling->columns, 1, graph->roots, s.column_roots);
    if (!operator_sweep(fit->gram, "connecting the graph", survey_tile, &s))
        return false;
    s.negative = first_across(fit->ctx, s.negative);
    if (s.negative != INT64_MAX)
        return refuse_affinity(fit, s.negative);
    merge_forests(fit->ctx, n, s.parents, scratch);
    return true;
}

static bool survey_edges(const struct sparse_graph *sparse, struct pool *pool,
                         struct graph *graph) {
    const struct layout *layout = &sparse->layout;
    double *scratch = NEW(pool, layout->total, double);
    double *roots = NEW(pool, sparse->halo.places, double);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        roots[i] = graph->roots[i] = sqrt(sparse_graph_degree(sparse, i));
    if (!halo_fill(&sparse->halo, sizeof *roots, roots))
        return false;
    for (int64_t i = 0; i < layout->total; i++)
        graph->parts[i] = i;
    for (int64_t i = 0; i < layout->count; i++)
        for (int64_t k = sparse->starts[i]; k < sparse->starts[i + 1]; k++) {
            int32_t other = sparse->places[k];
            if (other > i && sparse->weights[k] > faintest_edge * roots[i] * roots[other])
                join(graph->parts, layout->first + i, halo_row(&sparse->halo, other));
        }
    merge_forests(pool->ctx, layout->total, graph->parts, scratch);
    return true;
}

bool graph_survey(struct pool *results, struct fit *fit, const struct sparse_graph *sparse,
                  struct graph *graph) {
    struct pool pool = {.ctx = fit->ctx};
    int64_t n = fit->rows->layout.total;
    *graph = (struct graph){.roots = NEW(results, fit->rows->layout.count, double),
                            .parts = NEW(results, n, int64_t),
                            .sizes = NEW(results, n, int64_t)};
    enum phase outer = phase_enter(fit->ctx, PHASE_GRAM);
    bool ok = sparse ? survey_edges(sparse, &pool, graph) : survey(fit, &pool, graph);
    phase_leave(fit->ctx, outer);
    pool_release(&pool);
    for (int64_t i = 0; ok && i < n; i++) {
        graph->parts[i] = find(graph->parts, i);
        graph->sizes[graph->parts[i]]++;
    }
    for (int64_t i = 0; ok && i < n; i++) {
        graph->part_count += graph->sizes[i] > 0;
        graph->isolated += graph->sizes[i] == 1;
    }
    return ok;
}
