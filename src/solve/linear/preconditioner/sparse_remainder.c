#include "solve/linear/preconditioner/sparse_remainder.h"

#include "core/collective.h"
#include "solve/vecchia/factor.h"

/* A row's part in a neighbour search that prunes well. */
enum { SEARCH_COST = 100000 };

/* Beyond this many dimensions, a search measures most distances. */
enum { PRUNED_DIMENSIONS = 4 };

struct sparse_root {
    struct conditioning_sets sets;
    struct vecchia_factor factor;
};

static struct sparsity_pattern pattern_of(const struct preconditioner_size *size, int64_t block) {
    return (struct sparsity_pattern){.block = block, .neighbors = size->neighbors};
}

/* While G L is made, L is held too. */
struct footprint sparse_remainder_footprint(const struct linear_problem *problem,
                                            const struct preconditioner_size *size, int64_t block) {
    struct sparsity_pattern pattern = pattern_of(size, block);
    int64_t rows = grid_share(problem->place, problem->traits.order);
    int64_t dimensions = problem->traits.dimensions;
    double growing = pivoted_cholesky_bytes(rows, size->rank, size->precision);
    double columns = (double)rows * (double)size->rank * (double)size->precision;
    double kept = woodbury_footprint(problem, size).kept +
                  conditioning_sets_bytes(pattern, dimensions, rows) +
                  vecchia_factor_bytes(pattern, rows, size->precision);
    double workspace = fmax(neighbor_index_workspace(dimensions, rows),
                            vecchia_factor_workspace(pattern, size->rank, size->precision));
    double peak = fmax(growing, kept + columns + workspace);
    return (struct footprint){.peak = peak, .kept = kept, .extra = peak - growing};
}

/* The small factorisations run at about two thirds of GEMM's rate. */
struct preconditioner_cost sparse_remainder_cost(const struct linear_problem *problem,
                                                 const struct preconditioner_size *size,
                                                 int64_t block) {
    double n = (double)problem->traits.order;
    double speed = (double)size->precision / DOUBLE;
    double entries = n * (double)(block + size->neighbors); /* of G */
    double evaluated = entries * entries / n / (double)block / 2;
    double distances = problem->traits.dimensions > PRUNED_DIMENSIONS ? n * n / 2 : 0;
    double per_row =
        1.5 * speed * vecchia_factor_flops(pattern_of(size, block), size->rank) + SEARCH_COST;
    struct preconditioner_cost cost = woodbury_cost(problem, size);
    cost.build += n * per_row;
    cost.build += (evaluated + distances) * problem->traits.entry_cost;
    cost.build += entries * FILL_COST * (double)size->precision;
    cost.entries += entries;
    return cost;
}

static bool apply_root(const void *state, int64_t columns, const double *in, double *out,
                       int64_t stride) {
    return vecchia_factor_apply(state, columns, in, out, stride);
}

static bool apply_root_transposed(const void *state, int64_t columns, const double *in,
                                  int64_t stride, double *out) {
    return vecchia_factor_apply_transposed(state, columns, in, stride, out);
}

/* L leaves nothing of its pivots, which would make G L huge. They get about the least that any
 * other row has left, given all the rest, and no less than the rounding in L^T L. */
static void raise_shifts(const struct preconditioner_request *request, double *shifts) {
    const struct system_diagonal *diagonal = request->problem->diagonal;
    const struct pivoted_cholesky *factor = request->factor;
    double n = (double)factor->layout->total;
    double kernel_floor = request->problem->likely_floor - diagonal->smallest_shift;
    for (int64_t i = 0; i < factor->layout->count; i++) {
        double least = kernel_floor * diagonal->values[i] * n / diagonal->trace;
        double missing = least - factor->remaining[i] * diagonal->largest_total;
        shifts[i] =
            system_shift(request->system, i) + fmax(4 * DBL_EPSILON * diagonal->trace, missing);
    }
}

/* Makes G, and returns G L in place of L; NULL on failure. */
static struct tall *factor_remainder(struct pool *pool, struct pool *scratch,
                                     const struct preconditioner_request *request, int64_t block,
                                     struct sparse_root **root) {
    const struct layout *layout = request->factor->layout;
    enum precision precision = request->size.precision;
    int64_t rank = request->size.rank;
    struct sparse_root *g = NEW(pool, 1, struct sparse_root);
    double *shifts = NEW(scratch, layout->count, double);
    void *by_rows = pool_allocate(scratch, layout->count * rank, precision);
    if (!agree(pool->ctx))
        return NULL;
    raise_shifts(request, shifts);
    tall_copy_by_rows(request->factor->l, by_rows, rank);
    tall_free(request->factor->l);

    struct vecchia_factor_request remainder = {.scale = request->system->scale,
                                               .shift = shifts,
                                               .unit =
                                                   1 / request->problem->diagonal->largest_total,
                                               .precision = precision,
                                               .rank = rank,
                                               .low_rank = by_rows};
    remainder.points = operator_points(request->system->kernel, &remainder.kernel);
    if (!conditioning_sets_create(pool, remainder.kernel, layout, remainder.points,
                                  pattern_of(&request->size, block), NULL, &g->sets))
        return NULL;
    int64_t rows = g->sets.index.layout.count;
    remainder.stride = tall_stride(rows);
    remainder.whitened = pool_allocate(pool, remainder.stride * rank, precision);
    if (!agree(pool->ctx) || !vecchia_factor_create(pool, &g->sets, &remainder, &g->factor))
        return NULL;
    *root = g;
    struct tall *u = tall_adopt(pool, rows, rank, precision, remainder.whitened);
    return agree(pool->ctx) ? u : NULL;
}

/* U^T U is summed in U's own precision where the rounding stays well below the identity. */
static enum precision gram_precision(context *ctx, const struct tall *u) {
    if (tall_precision(u) == DOUBLE)
        return DOUBLE;
    return FLT_EPSILON * total_across(ctx, tall_squared_norm(u)) > 0.25 ? DOUBLE : SINGLE;
}

struct woodbury *sparse_remainder_build(struct pool *pool,
                                        const struct preconditioner_request *request,
                                        int64_t block) {
    struct pool scratch = {.ctx = pool->ctx};
    struct sparse_root *g = NULL;
    struct tall *u = factor_remainder(pool, &scratch, request, block, &g);
    pool_release(&scratch);
    if (!u)
        return NULL;
    struct inverse_root root = {
        .state = &g->factor, .apply = apply_root, .apply_transposed = apply_root_transposed};
    return woodbury_create(pool, root, u, gram_precision(pool->ctx, u));
}
