/* The eigensolver that assembles the matrix and decomposes all of it, in about 6 n^3 flops at
 * GEMM's rate and 2 n^2 more for each vector. */
#include "core/memory/memory.h"
#include "linalg/cost.h"
#include "linalg/eigen.h"
#include "linalg/redistribute.h"
#include "solve/eigen/spectrum.h"
#include "solve/eigen/spectrum_check.h"

#include <math.h>

enum { CHECKED_ONE_BY_ONE = 64 };

/* The vectors take the place of the matrix. Half of the reduction's flops wait on memory. */
static struct estimate estimate(const struct eigenproblem *problem) {
    struct placement place = problem->place;
    int64_t n = problem->traits.order;
    int64_t block = grid_block(place, n);
    return (struct estimate){
        .bytes = fmax(eigenvector_bytes(problem), matrix_full_bytes(place, n, n, n)) +
                 matrix_eigen_bytes(place, n, block, problem->count > 0),
        .work =
            square_work(place, n, DEVICE_EIGEN_SQUARES, 6 + 2 * (double)problem->count / (double)n),
        .unindexable = !matrix_eigen_indexable(place, n, block, problem->count > 0)};
}

/* It competes even where it does not fit, so that it is the one to say what is missing. */
static struct eigen_bid bid(const struct eigenproblem *problem, double fallback_cost) {
    (void)fallback_cost;
    struct estimate whole = estimate(problem);
    bool fits = !whole.unindexable && whole.bytes <= problem->memory;
    return (struct eigen_bid){.competes = true, .cost = fits ? whole.work.flops : INFINITY};
}

static bool decompose(struct pool *pool, struct linear_operator *op, struct spectrum *s) {
    const struct layout *layout = operator_layout(op);
    struct pool scratch = {.ctx = pool->ctx};
    struct matrix *vectors = NULL;
    s->values = NEW(pool, layout->total, double);
    struct matrix *a = operator_matrix(&scratch, op, DOUBLE, STORE_FULL);
    bool ok = a && operator_assemble(op, 1, a) &&
              matrix_eigen(&scratch, a, s->count, s->values, &vectors);
    matrix_free(&scratch, a);
    if (ok && s->count > 0) {
        s->vectors = NEW(pool, s->count * layout->count, double);
        ok = agree(pool->ctx) && matrix_to_rows(vectors, layout, s->vectors);
    }
    pool_release(&scratch);
    return ok;
}

static bool measure_errors(struct linear_operator *op, struct spectrum *s) {
    if (s->count == 0)
        return spectrum_check_values(op, s);
    return spectrum_check_pairs(op, s->count > CHECKED_ONE_BY_ONE, s);
}

static bool accept_errors(struct linear_operator *op, const struct spectrum_settings *settings,
                          const struct spectrum *s) {
    context *ctx = operator_context(op);
    double limit = fmax(settings->tolerance, settings->rounding_limit);
    if (!(s->residual * s->norm <= 1000 * s->rounding && s->orthogonality <= WORST_ORTHOGONALITY)) {
        fail_for(ctx, MERCER_ERROR_NUMERICAL,
                 BECAUSE(REASON_EIGEN_WRONG, .residual = s->residual, .value = s->orthogonality));
    } else if (s->residual > limit && s->norm > s->rounding) {
        struct reason reason = {
            .code = REASON_EIGEN_INACCURATE, .residual = s->residual, .tolerance = limit};
        if (operator_cancelled(op) > 1e3 * s->norm)
            reason.code = REASON_EIGEN_CANCELLED;
        fail_for(ctx, MERCER_ERROR_NUMERICAL, reason);
    }
    return agree(ctx);
}

static bool solve(struct pool *pool, struct linear_operator *op,
                  const struct spectrum_settings *settings, int64_t count, bool fallback,
                  struct spectrum *s) {
    (void)fallback;
    context *ctx = pool->ctx;
    const struct tiling *tiling = operator_tiling(op);
    struct eigenproblem problem = eigenproblem_of(op, count, 0);
    int64_t n = problem.traits.order;
    *s = (struct spectrum){.count = count, .known = n, .converged = true};
    if (!memory_require_for(ctx, estimate(&problem).bytes, BECAUSE(REASON_MEMORY_DENSE_EIGEN)) ||
        !matrix_eigen_require_indexable(tiling->grid, n, tiling->block, count > 0) ||
        !decompose(pool, op, s))
        return false;
    s->lowest = s->values[n - 1];
    spectrum_set_norm(op, fmax(s->values[0], -s->lowest), s);
    return measure_errors(op, s) && accept_errors(op, settings, s);
}

const struct eigen_solver dense_eigensolver = {.name = "dense",
                                               .title = "the dense eigensolver",
                                               .complete = true,
                                               .bid = bid,
                                               .estimate = estimate,
                                               .solve = solve};
