/* A W-cycle with a step of Jacobi's before and after each correction. The coarsest Laplacian is
 * inverted by its eigenvectors, which every rank has. */
#include "solve/eigen/multigrid.h"

#include "core/collective.h"
#include "linalg/dense.h"
#include "operator/graph/coarsen.h"

#include <math.h>
#include <string.h>

enum { MOST_LEVELS = 48, COARSEST_ROWS = 96, MOST_DENSE_ROWS = 2048 };

static const double damping = 0.8;

/* A correction that is constant on each aggregate falls short by up to a half (Braess). */
static const double overcorrection = 1.8;

/* The cycle inverts D - W + shift D. Without the shift, a part that hangs by faint edges would be
 * magnified until rounding hid all else. */
static const double shift = 1e-10;

/* Vectors have room for the halo of the graph, or of the finer level's aggregates. */
struct graph_level {
    const struct sparse_graph *graph;
    struct coarsening coarsening;
    struct bundle *rhs, *x, *residual, *first_x;
};

struct multigrid {
    int count;
    struct graph_level levels[MOST_LEVELS];

    /* Of the coarsest (D - W) v = value D v, ascending and with V^T D V = I; or NULL. */
    double *values, *vectors;
    struct bundle *coefficients;
};

double multigrid_bytes(int ranks, double rows, double entries) {
    double halo = ranks > 1 ? fmin(entries, (ranks - 1) * rows) : 0;
    double coarser = sparse_graph_bytes(rows / 2, entries / 4);
    return coarser +
           fmax(5 * (rows + halo) * sizeof(struct bundle),
                entries / 2 * sizeof(struct edge) + sparse_graph_create_bytes(ranks, entries / 2));
}

static double shifted_diagonal(const struct sparse_graph *graph, int64_t row) {
    return graph->ties[row] + shift * sparse_graph_degree(graph, row);
}

static double jacobi_step(const struct sparse_graph *graph, int64_t row) {
    return graph->ties[row] > 0 ? damping / shifted_diagonal(graph, row) : 0;
}

static double root_degree(const struct sparse_graph *graph, int64_t row) {
    double degree = sparse_graph_degree(graph, row);
    return degree > 0 ? sqrt(degree) : 1;
}

/* out = rhs - (D - W + shift D) x. The two may be the same. */
static bool find_residual(const struct graph_level *level, struct bundle *out) {
    const struct sparse_graph *graph = level->graph;
    if (!halo_fill(&graph->halo, sizeof *level->x, level->x))
        return false;
#pragma omp parallel for schedule(static) if (sparse_graph_is_large(graph))
    for (int64_t i = 0; i < graph->layout.count; i++) {
        struct bundle sum = sparse_graph_gather(graph, i, level->x);
        double diagonal = shifted_diagonal(graph, i);
        for (int j = 0; j < BUNDLE; j++)
            out[i].values[j] =
                level->rhs[i].values[j] + sum.values[j] - diagonal * level->x[i].values[j];
    }
    return true;
}

/* x = kept x + a step along the residual. */
static void smooth(const struct graph_level *level, bool keeps, const struct bundle *residual) {
    const struct sparse_graph *graph = level->graph;
#pragma omp parallel for schedule(static) if (sparse_graph_is_large(graph))
    for (int64_t i = 0; i < graph->layout.count; i++) {
        double step = jacobi_step(graph, i);
        for (int j = 0; j < BUNDLE; j++)
            level->x[i].values[j] =
                (keeps ? level->x[i].values[j] : 0) + step * residual[i].values[j];
    }
}

static bool restrict_residual(const struct graph_level *level, struct bundle *coarse) {
    const struct coarsening *c = &level->coarsening;
    memset(coarse, 0, (size_t)c->halo.places * sizeof *coarse);
    for (int64_t i = 0; i < level->graph->layout.count; i++)
        for (int j = 0; j < BUNDLE; j++)
            coarse[c->aggregates[i]].values[j] += level->residual[i].values[j];
    return halo_add_back(&c->halo, coarse);
}

static bool add_prolonged(const struct graph_level *level, double factor, struct bundle *coarse) {
    const struct coarsening *c = &level->coarsening;
    if (!halo_fill(&c->halo, sizeof *coarse, coarse))
        return false;
#pragma omp parallel for schedule(static) if (sparse_graph_is_large(level->graph))
    for (int64_t i = 0; i < level->graph->layout.count; i++)
        for (int j = 0; j < BUNDLE; j++)
            level->x[i].values[j] += factor * coarse[c->aggregates[i]].values[j];
    return true;
}

/* Bundles are the columns of an array with BUNDLE rows. */
static void solve_coarsest(const struct multigrid *m, const struct graph_level *level) {
    const struct layout *layout = &level->graph->layout;
    int64_t n = layout->total;
    if (!m->vectors) {
        smooth(level, false, level->rhs);
        return;
    }
    const double *own_rows = m->vectors + layout->first;
    double *coefficients = m->coefficients->values;
    dense_multiply("NN", BUNDLE, n, layout->count, 1, (const double *)level->rhs, BUNDLE, own_rows,
                   n, 0, coefficients, BUNDLE);
    sum_across(level->graph->ctx, coefficients, BUNDLE * n);
    for (int64_t k = 0; k < n; k++)
        for (int j = 0; j < BUNDLE; j++)
            m->coefficients[k].values[j] /= m->values[k] + shift;
    dense_multiply("NT", BUNDLE, layout->count, n, 1, coefficients, BUNDLE, own_rows, n, 0,
                   (double *)level->x, BUNDLE);
}

static bool cycle(const struct multigrid *m, int depth);

/* A second cycle solves for what the first has left, where the graph is small enough to afford it.
 */
static bool solve_coarser(const struct multigrid *m, int depth) {
    const struct graph_level *level = &m->levels[depth];
    int64_t rows = level->graph->layout.count;
    if (!cycle(m, depth))
        return false;
    if (depth == m->count - 1 || 3 * level->graph->entries > level[-1].graph->entries)
        return true;
    memcpy(level->first_x, level->x, (size_t)rows * sizeof *level->x);
    if (!find_residual(level, level->rhs) || !cycle(m, depth))
        return false;
    for (int64_t i = 0; i < rows; i++)
        for (int j = 0; j < BUNDLE; j++)
            level->x[i].values[j] += level->first_x[i].values[j];
    return true;
}

/* Overcorrecting is safe only after a coarser solve that cannot overshoot, as two cycles cannot. */
static double correction_factor(const struct multigrid *m, int depth) {
    const struct graph_level *level = &m->levels[depth];
    bool cycles_twice = 3 * level[1].graph->entries <= level->graph->entries;
    return cycles_twice || depth + 2 == m->count ? overcorrection : 1;
}

static bool cycle(const struct multigrid *m, int depth) {
    const struct graph_level *level = &m->levels[depth];
    if (depth == m->count - 1) {
        solve_coarsest(m, level);
        return true;
    }
    smooth(level, false, level->rhs);
    bool ok = find_residual(level, level->residual) && restrict_residual(level, level[1].rhs) &&
              solve_coarser(m, depth + 1) &&
              add_prolonged(level, correction_factor(m, depth), level[1].x) &&
              find_residual(level, level->residual);
    if (ok)
        smooth(level, true, level->residual);
    return ok;
}

/* Between the vectors of A and those of the Laplacian lies a factor D^1/2. */
static void scale_by_roots(const struct sparse_graph *graph, struct bundle *bundles) {
#pragma omp parallel for schedule(static) if (sparse_graph_is_large(graph))
    for (int64_t i = 0; i < graph->layout.count; i++) {
        double root = root_degree(graph, i);
        for (int j = 0; j < BUNDLE; j++)
            bundles[i].values[j] *= root;
    }
}

bool multigrid_apply(struct multigrid *m, int64_t columns, double *values) {
    const struct graph_level *finest = m->levels;
    int64_t rows = finest->graph->layout.count;
    for (int64_t first = 0; first < columns; first += BUNDLE) {
        bundles_pack(rows, columns - first, values + first * rows, finest->rhs);
        scale_by_roots(finest->graph, finest->rhs);
        if (!cycle(m, 0))
            return false;
        scale_by_roots(finest->graph, finest->x);
        bundles_unpack(rows, columns - first, finest->x, values + first * rows);
    }
    return true;
}

bool multigrid_guess(struct multigrid *m, int64_t columns, double *values) {
    const struct graph_level *coarsest = &m->levels[m->count - 1];
    const struct layout *layout = &coarsest->graph->layout;
    int64_t rows = m->levels->graph->layout.count;
    int64_t known = m->vectors ? min64(columns, layout->total) : 0;
    for (int64_t first = 0; first < known; first += BUNDLE) {
        int64_t count = min64(BUNDLE, known - first);
        for (int64_t i = 0; i < layout->count; i++)
            for (int64_t j = 0; j < BUNDLE; j++)
                coarsest->x[i].values[j] =
                    j < count ? m->vectors[layout->first + i + (first + j) * layout->total] : 0;
        for (int depth = m->count - 2; depth >= 0; depth--) {
            const struct graph_level *level = &m->levels[depth];
            memset(level->x, 0, (size_t)level->graph->layout.count * sizeof *level->x);
            if (!add_prolonged(level, 1, level[1].x))
                return false;
        }
        scale_by_roots(m->levels->graph, m->levels->x);
        bundles_unpack(rows, count, m->levels->x, values + first * rows);
    }
    return true;
}

/* By the eigenvectors of D^-1/2 (D - W) D^-1/2. */
static bool decompose_coarsest(struct pool *pool, struct multigrid *m) {
    const struct sparse_graph *graph = m->levels[m->count - 1].graph;
    const struct layout *layout = &graph->layout;
    int64_t n = layout->total;
    double *roots = NEW(pool, n, double);
    m->values = NEW(pool, n, double);
    m->vectors = NEW(pool, n * n, double);
    m->coefficients = NEW(pool, n, struct bundle);
    if (!agree(pool->ctx))
        return false;
    for (int64_t i = 0; i < layout->count; i++) {
        int64_t row = layout->first + i;
        roots[row] = root_degree(graph, i);
        m->vectors[row + row * n] = graph->ties[i];
        for (int64_t k = graph->starts[i]; k < graph->starts[i + 1]; k++)
            m->vectors[halo_row(&graph->halo, graph->places[k]) + row * n] = -graph->weights[k];
    }
    sum_across(pool->ctx, roots, n);
    sum_across(pool->ctx, m->vectors, n * n);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++)
            m->vectors[i + j * n] = m->vectors[i + j * n] / roots[i] / roots[j];
    if (!shared_eigen(pool->ctx, n, m->vectors, m->values))
        return false;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++)
            m->vectors[i + j * n] /= roots[i];
    return true;
}

static bool allocate_vectors(struct pool *pool, struct multigrid *m) {
    for (int depth = 0; depth < m->count; depth++) {
        struct graph_level *level = &m->levels[depth];
        int64_t rows = level->graph->layout.count;
        int64_t from_finer = depth > 0 ? level[-1].coarsening.halo.places : rows;
        level->rhs = NEW(pool, from_finer, struct bundle);
        level->x = NEW(pool, max64(level->graph->halo.places, from_finer), struct bundle);
        level->residual = NEW(pool, rows, struct bundle);
        level->first_x = NEW(pool, depth > 0 ? rows : 0, struct bundle);
    }
    return agree(pool->ctx);
}

struct multigrid *multigrid_create(struct pool *pool, const struct sparse_graph *graph,
                                   int64_t count) {
    struct multigrid *m = NEW(pool, 1, struct multigrid);
    if (!agree(pool->ctx) || !m)
        return NULL;
    int64_t small = min64(max64(COARSEST_ROWS, 8 * count), MOST_DENSE_ROWS);
    m->levels[m->count++].graph = graph;
    while (graph->layout.total > small && graph->entries > 0 && m->count < MOST_LEVELS) {
        struct coarsening *coarsening = &m->levels[m->count - 1].coarsening;
        if (!graph_coarsen(pool, graph, coarsening))
            return NULL;
        graph = &coarsening->coarse;
        m->levels[m->count++].graph = graph;
    }
    if (graph->layout.total <= MOST_DENSE_ROWS && !decompose_coarsest(pool, m))
        return NULL;
    return allocate_vectors(pool, m) ? m : NULL;
}
