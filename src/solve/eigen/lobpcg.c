/* The eigensolver of sparse graphs: LOBPCG (Knyazev), preconditioned by multigrid. Their leading
 * eigenvalues crowd towards 1 as the rows grow, and Lanczos would need thousands of products.
 *
 * Each step takes the best vectors X from the span of X, its preconditioned residuals W and its
 * last move P. That basis is kept orthonormal, and A is applied to W and P afresh. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "core/random.h"
#include "operator/cost.h"
#include "operator/graph/normalized.h"
#include "solve/eigen/multigrid.h"
#include "solve/eigen/spectrum.h"
#include "solve/eigen/spectrum_check.h"

#include <omp.h>
#include <string.h>

enum { DEFAULT_STEPS = 2000, USUAL_STEPS = 40, ROTATED_ROWS = 1024 };

/* Up to this order a complete solver takes no time. */
enum { SMALL_ORDER = 128 };

/* A direction is dropped once its square, in a basis of unit vectors, is no more than this. */
static const double dependent = 1e-12;

struct lobpcg {
    context *ctx;
    struct linear_operator *op;
    struct multigrid *multigrid;
    int64_t rows, count, block;
    int64_t moves;          /* the columns of P, which follow X; W follows them */
    double *basis, *images; /* three blocks of columns each */
    double *small, *values, *norms;
};

/* A few vectors more than are wanted keep the last of those apart from the rest of the spectrum. */
static int64_t block_for(int64_t n, int64_t count) {
    return min64(n, ceil_div(count + 2, BUNDLE) * BUNDLE);
}

static struct estimate estimate(const struct eigenproblem *problem) {
    int64_t n = problem->traits.order;
    int ranks = grid_ranks(problem->place);
    int64_t block = block_for(n, problem->count);
    double rows = (double)grid_share(problem->place, n);
    double vectors = (6 * rows + 30 * (double)block) * (double)block * sizeof(double);
    double step = 6 * product_usual_cost(&problem->traits, block) +
                  60 * (double)n * (double)block * (double)(block + 8);
    return (struct estimate){
        .bytes = eigenvector_bytes(problem) + vectors +
                 multigrid_bytes(ranks, rows, problem->traits.graph_entries / ranks),
        .work.flops = USUAL_STEPS * step,
        .assumes = "40 iterations"};
}

static struct eigen_bid bid(const struct eigenproblem *problem, double fallback_cost) {
    int64_t n = problem->traits.order;
    if (problem->traits.graph_entries == 0 || problem->count == 0 || n <= SMALL_ORDER)
        return (struct eigen_bid){.cost = INFINITY};
    bool is_cheaper = estimate(problem).work.flops < 10 * fallback_cost;
    return (struct eigen_bid){.competes = problem->count <= n / 8 && is_cheaper, .cost = INFINITY};
}

/* Overwrites the first `made` of the columns with their `count` times a small matrix. */
static bool rotate(const struct lobpcg *l, double *columns, int64_t count, const double *by,
                   int64_t made) {
    struct pool pool = {.ctx = l->ctx};
    int64_t each = ROTATED_ROWS * made;
    double *strips = pool_scratch(&pool, each * omp_get_max_threads(), sizeof *strips);
    int64_t rows = strips ? l->rows : 0;
#pragma omp parallel for schedule(static) if (rows > 4 * ROTATED_ROWS)
    for (int64_t top = 0; top < rows; top += ROTATED_ROWS) {
        int64_t height = min64(ROTATED_ROWS, rows - top);
        double *strip = strips + each * omp_get_thread_num();
        dense_multiply("NN", height, made, count, 1, columns + top, rows, by, count, 0, strip,
                       height);
        for (int64_t j = 0; j < made; j++)
            memcpy(columns + top + j * rows, strip + j * height, (size_t)height * sizeof *strip);
    }
    pool_release(&pool);
    return agree(l->ctx);
}

/* Makes the columns orthonormal by the eigenvectors of their Gram matrix (Stathopoulos and Wu), and
 * drops those that depend on the others. */
static bool normalise(const struct lobpcg *l, double *columns, int64_t *count) {
    int64_t m = *count;
    double *gram = l->small;
    inner_products(l->ctx, l->rows, m, columns, m, columns, gram);
    for (int64_t j = 0; j < m; j++)
        l->norms[j] = gram[j + j * m] > 0 ? sqrt(gram[j + j * m]) : 1;
    for (int64_t j = 0; j < m; j++)
        for (int64_t i = 0; i < m; i++)
            gram[i + j * m] = gram[i + j * m] / l->norms[i] / l->norms[j];
    double *squares = l->norms + m;
    if (!shared_eigen(l->ctx, m, gram, squares))
        return false;
    int64_t dropped = 0;
    while (dropped < m && !(squares[dropped] > dependent))
        dropped++;
    for (int64_t j = dropped; j < m; j++)
        for (int64_t i = 0; i < m; i++)
            gram[i + j * m] /= l->norms[i] * sqrt(squares[j]);
    *count = m - dropped;
    return rotate(l, columns, m, gram + dropped * m, *count);
}

/* The same for the `*count` columns after the first `fixed`, and against those. The first pass
 * loses digits where it cancels much, and the second restores them. */
static bool orthonormalise(const struct lobpcg *l, int64_t fixed, int64_t *count) {
    double *columns = l->basis + fixed * l->rows;
    for (int pass = 0; pass < 2 && *count > 0; pass++) {
        inner_products(l->ctx, l->rows, fixed, l->basis, *count, columns, l->small);
        dense_multiply("NN", l->rows, *count, fixed, -1, l->basis, l->rows, l->small, fixed, 1,
                       columns, l->rows);
        if (!normalise(l, columns, count))
            return false;
    }
    return true;
}

/* Rayleigh-Ritz on `size` orthonormal columns. X becomes the leading vectors, and P their part
 * outside the old X. */
static bool take_best(struct lobpcg *l, int64_t size) {
    int64_t block = l->block;
    double *projected = l->small;
    double *rotation = l->small + size * size;
    inner_products(l->ctx, l->rows, size, l->basis, size, l->images, projected);
    if (!shared_eigen(l->ctx, size, projected, l->norms))
        return false;
    l->moves = size > block ? block : 0;
    for (int64_t j = 0; j < block; j++) {
        const double *vector = projected + (size - 1 - j) * size;
        l->values[j] = l->norms[size - 1 - j];
        for (int64_t i = 0; i < size; i++) {
            rotation[i + j * size] = vector[i];
            rotation[i + (block + j) * size] = i < block ? 0 : vector[i];
        }
    }
    return rotate(l, l->basis, size, rotation, block + l->moves) &&
           rotate(l, l->images, size, rotation, block);
}

/* Fills W with the residuals, and returns the largest norm among those of the wanted vectors. */
static double find_residuals(const struct lobpcg *l, double *w) {
    int64_t rows = l->rows;
#pragma omp parallel for schedule(static) if (rows > 4 * ROTATED_ROWS)
    for (int64_t j = 0; j < l->block; j++) {
        for (int64_t i = j * rows; i < (j + 1) * rows; i++)
            w[i] = l->images[i] - l->values[j] * l->basis[i];
        l->norms[j] = dense_dot(rows, w + j * rows, w + j * rows);
    }
    sum_across(l->ctx, l->norms, l->count);
    return largest_across(l->ctx, sqrt(dense_largest(l->count, l->norms)));
}

/* From the coarsest graph's vectors, and random ones where it has too few. */
static bool start(struct lobpcg *l) {
    uint64_t stream = random_stream(l->ctx->seed, "lobpcg");
    int64_t first = operator_layout(l->op)->first;
    for (int64_t j = 0; j < l->block; j++)
        for (int64_t i = 0; i < l->rows; i++)
            l->basis[i + j * l->rows] = random_uniform(random_bits(stream, j), first + i) - 0.5;
    int64_t count = l->block;
    if (!multigrid_guess(l->multigrid, l->block, l->basis) || !orthonormalise(l, 0, &count))
        return false;
    if (count < l->block)
        return fail_for(l->ctx, MERCER_ERROR_NUMERICAL, BECAUSE(REASON_LAPACK_FAILED));
    return operator_apply(l->op, EXACT, l->block, l->basis, l->images) && take_best(l, l->block);
}

static bool iterate(struct lobpcg *l, double tolerance, int64_t most_steps, struct spectrum *s) {
    int64_t x_size = l->block * l->rows;
    for (s->iterations = 1;; s->iterations++) {
        double *w = l->basis + (l->block + l->moves) * l->rows;
        double residual = find_residuals(l, w);
        if (residual <= tolerance / 2 || s->iterations >= most_steps)
            return true;
        int64_t count = l->moves + l->block;
        double done = log(fmin(residual, 1)) / log(tolerance / 2);
        if (!progress_step(l->ctx, "finding eigenpairs", done) ||
            !multigrid_apply(l->multigrid, l->block, w) || !orthonormalise(l, l->block, &count))
            return false;
        if (count == 0)
            return true;
        if (!operator_apply(l->op, EXACT, count, l->basis + x_size, l->images + x_size) ||
            !take_best(l, l->block + count))
            return false;
    }
}

static bool find_pairs(struct linear_operator *op, double tolerance, int64_t most_steps,
                       struct spectrum *s) {
    const struct layout *layout = operator_layout(op);
    struct pool pool = {.ctx = operator_context(op)};
    int64_t block = block_for(layout->total, s->count);
    struct lobpcg l = {.ctx = pool.ctx,
                       .op = op,
                       .multigrid = multigrid_create(&pool, operator_graph(op), block),
                       .rows = layout->count,
                       .count = s->count,
                       .block = block,
                       .basis = NEW(&pool, 3 * block * layout->count, double),
                       .images = NEW(&pool, 3 * block * layout->count, double),
                       .small = NEW(&pool, 15 * block * block, double),
                       .values = NEW(&pool, block, double),
                       .norms = NEW(&pool, 4 * block, double)};
    bool ok = agree(l.ctx) && start(&l) && iterate(&l, tolerance, most_steps, s);
    if (ok) {
        memcpy(s->values, l.values, (size_t)s->count * sizeof *s->values);
        memcpy(s->vectors, l.basis, (size_t)(s->count * l.rows) * sizeof *s->vectors);
        s->lowest = l.values[block - 1];
    }
    pool_release(&pool);
    return ok;
}

static bool solve(struct pool *pool, struct linear_operator *op,
                  const struct spectrum_settings *settings, int64_t count, bool fallback,
                  struct spectrum *s) {
    context *ctx = pool->ctx;
    if (!operator_graph(op))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "LOBPCG takes only the sparse graph of a spectral clustering");
    struct eigenproblem problem = eigenproblem_of(op, count, 0);
    int64_t most_steps = settings->max_iterations ? settings->max_iterations : DEFAULT_STEPS;
    *s = (struct spectrum){.count = count, .known = count};
    if (!memory_require(ctx, estimate(&problem).bytes, "the graph's eigenvectors",
                        "ask for fewer clusters or neighbours, or use more nodes"))
        return false;
    s->values = NEW(pool, count, double);
    s->vectors = NEW(pool, count * operator_layout(op)->count, double);
    spectrum_set_norm(op, 1, s);
    if (!agree(ctx) || !find_pairs(op, settings->tolerance, most_steps, s) ||
        !spectrum_check_pairs(op, false, s))
        return false;
    bool converged = s->residual <= settings->tolerance && s->orthogonality <= WORST_ORTHOGONALITY;
    s->converged = !any_across(ctx, !converged);
    if (s->converged || fallback)
        return true;
    return fail_for(
        ctx, MERCER_ERROR_NUMERICAL,
        BECAUSE(s->iterations >= most_steps ? REASON_KRYLOV_STOPPED : REASON_KRYLOV_STALLED,
                .iterations = s->iterations, .residual = s->residual,
                .tolerance = settings->tolerance));
}

const struct eigen_solver lobpcg_eigensolver = {
    .name = "lobpcg", .title = "LOBPCG", .bid = bid, .estimate = estimate, .solve = solve};
