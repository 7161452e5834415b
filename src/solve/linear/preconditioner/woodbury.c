/* Woodbury's identity: with U = G L,
 *
 *     (L L^T + E)^-1 = G^T (I - U (I + U^T U)^-1 U^T) G.
 *
 * Every rank holds the Cholesky factor of the capacitance matrix I + U^T U. */
#include "solve/linear/preconditioner/woodbury.h"

#include "core/collective.h"

struct woodbury {
    context *ctx;
    struct inverse_root g;
    struct tall *u;
};

struct footprint woodbury_footprint(const struct linear_problem *problem,
                                    const struct preconditioner_size *size) {
    int64_t rows = grid_share(problem->place, problem->traits.order);
    double rank = (double)size->rank;
    double growing = pivoted_cholesky_bytes(rows, size->rank, size->precision);
    double columns = (double)rows * rank * (double)size->precision;
    double capacitance = rank * rank * (size->precision == SINGLE ? 12 : 8);
    return (struct footprint){.peak = growing + capacitance, .kept = columns + capacitance};
}

/* Each rank factors the whole capacitance matrix, and solves with it. */
struct preconditioner_cost woodbury_cost(const struct linear_problem *problem,
                                         const struct preconditioner_size *size) {
    double n = (double)problem->traits.order;
    double rank = (double)size->rank;
    double ranks = grid_ranks(problem->place);
    double speed = (double)size->precision / DOUBLE;
    struct low_rank_shares shares = low_rank_shares(problem, size->precision);
    return (struct preconditioner_cost){
        .build = shares.flops * rank * rank * (n * speed + rank * ranks / 3),
        .entries = shares.bytes * n * rank,
        .other_bytes = shares.bytes * sizeof(double) * rank * rank * ranks};
}

struct woodbury *woodbury_create(struct pool *pool, struct inverse_root g, struct tall *u,
                                 enum precision precision) {
    context *ctx = pool->ctx;
    struct woodbury *w = NEW(pool, 1, struct woodbury);
    bool definite = tall_factor_capacitance(u, precision);
    if (!agree(ctx))
        return NULL;
    if (any_across(ctx, !definite))
        tall_truncate(u, 0); /* E alone is still a preconditioner */
    *w = (struct woodbury){.ctx = ctx, .g = g, .u = u};
    return w;
}

/* vectors -= U (I + U^T U)^-1 U^T vectors. `projections` starts as zeros. */
static void subtract_low_rank(const struct woodbury *w, int64_t columns, double *vectors,
                              double *projections, double *workspace) {
    int64_t r = tall_columns(w->u);
    tall_multiply_transposed(w->u, columns, vectors, projections, workspace);
    sum_across(w->ctx, projections, r * columns);
    tall_solve_capacitance(w->u, columns, projections);
    for (int64_t i = 0; i < r * columns; i++)
        projections[i] = -projections[i];
    tall_multiply(w->u, columns, projections, vectors, workspace);
}

bool woodbury_apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                    double *out) {
    (void)accuracy;
    const struct woodbury *w = state;
    struct pool pool = {.ctx = w->ctx};
    int64_t stride = tall_stride(tall_rows(w->u));
    double *vectors = NEW(&pool, columns * stride, double);
    double *projections = NEW(&pool, columns * tall_columns(w->u), double);
    double *workspace = tall_workspace(&pool, w->u, columns);
    bool ok = agree(w->ctx) && w->g.apply(w->g.state, columns, in, vectors, stride);
    if (ok && tall_columns(w->u) > 0)
        subtract_low_rank(w, columns, vectors, projections, workspace);
    ok = ok && w->g.apply_transposed(w->g.state, columns, vectors, stride, out);
    pool_release(&pool);
    return ok;
}
