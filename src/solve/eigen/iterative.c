/* The eigensolver that iterates: krylov.h, with its answers checked against the operator. */
#include "core/collective.h"
#include "core/memory/memory.h"
#include "solve/eigen/krylov.h"
#include "solve/eigen/spectrum.h"
#include "solve/eigen/spectrum_check.h"

#include <math.h>

enum { DEFAULT_ITERATIONS = 2000 };

/* Up to this order a complete solver takes no time, and gives every eigenvalue. */
enum { SMALL_ORDER = 400 };

/* The basis is released before the pairs are checked. */
static struct estimate estimate(const struct eigenproblem *problem) {
    struct estimate whole =
        krylov_estimate(problem->traits, problem->place, max64(problem->count, 1), problem->memory);
    whole.bytes = eigenvector_bytes(problem) +
                  fmax(whole.bytes,
                       spectrum_check_bytes(problem->place, problem->traits.order, problem->count));
    return whole;
}

/* It may spend what the fallback would cost. Only a complete solver sees every eigenvalue, so the
 * extremes are left to one wherever it fits. */
static struct eigen_bid bid(const struct eigenproblem *problem, double fallback_cost) {
    int64_t n = problem->traits.order;
    int64_t count = problem->count;
    struct eigen_bid bid = {.competes = count <= n / 2, .cost = INFINITY};
    if (!isfinite(fallback_cost))
        return bid;
    double affordable = fallback_cost / krylov_step_cost(&problem->traits, count);
    if (count == 0 || n <= SMALL_ORDER || affordable < krylov_usual_steps(n, count))
        bid.competes = false;
    else
        bid.affordable_iterations = (int64_t)affordable;
    return bid;
}

/* Leaves `converged` false unless the recomputed residuals bear the solver out. */
static bool find_pairs(struct pool *pool, struct linear_operator *op,
                       const struct krylov_request *request, struct spectrum *s) {
    int64_t count = request->count;
    struct eigenproblem without_room = eigenproblem_of(op, count, 0);
    struct estimate least = estimate(&without_room);
    *s = (struct spectrum){.count = count, .known = count};
    if (!memory_require(pool->ctx, least.bytes + least.spare, "the Krylov solver",
                        "ask for fewer components, or use more nodes"))
        return false;
    s->values = NEW(pool, count, double);
    s->vectors = NEW(pool, count * operator_layout(op)->count, double);
    struct krylov_result result = {.values = s->values, .vectors = s->vectors};
    if (!agree(pool->ctx) || !krylov_solve(op, request, &result))
        return false;
    s->iterations = result.iterations;
    s->lowest = fmin(result.innermost, s->values[0]);
    spectrum_set_norm(op, fmax(result.norm, request->least_scale), s);
    if (!memory_fits(pool->ctx,
                     spectrum_check_bytes(without_room.place, without_room.traits.order, count)))
        operator_forget(op);
    bool checked = spectrum_check_pairs(op, false, s);
    operator_forget(op);
    if (!checked)
        return false;
    bool accurate = s->residual <= request->tolerance || s->norm <= s->rounding;
    bool converged = result.converged && accurate && s->orthogonality <= WORST_ORTHOGONALITY;
    s->converged = !any_across(pool->ctx, !converged);
    return true;
}

static bool refuse_unconverged(context *ctx, const struct krylov_request *request,
                               const struct spectrum *s) {
    struct reason reason = {.code = REASON_KRYLOV_STALLED,
                            .iterations = s->iterations,
                            .residual = s->residual,
                            .tolerance = request->tolerance};
    if (s->iterations >= request->max_iterations)
        reason.code = REASON_KRYLOV_STOPPED;
    return fail_for(ctx, MERCER_ERROR_NUMERICAL, reason);
}

/* The lowest value need not converge if it is negative by more than rounding and the entries' own
 * error: a Ritz value is an upper bound, so the sign is settled. */
static bool add_lowest(struct pool *pool, struct linear_operator *op, struct krylov_request request,
                       double entry_error, struct spectrum *s) {
    struct spectrum low;
    request.smallest = true;
    request.least_scale = s->norm;
    if (!find_pairs(pool, op, &request, &low))
        return false;
    if (!low.converged && low.lowest >= -low.rounding - entry_error)
        return refuse_unconverged(pool->ctx, &request, &low);
    spectrum_set_norm(op, low.norm, s);
    s->count = 0;
    s->lowest = fmin(s->lowest, low.lowest);
    s->residual = fmax(s->residual, low.residual);
    s->iterations += low.iterations;
    s->converged = low.converged;
    return true;
}

static bool solve(struct pool *pool, struct linear_operator *op,
                  const struct spectrum_settings *settings, int64_t count, bool fallback,
                  struct spectrum *s) {
    struct krylov_request request = {
        .count = max64(count, 1),
        .tolerance = settings->tolerance,
        .max_iterations = settings->max_iterations ? settings->max_iterations : DEFAULT_ITERATIONS};
    if (!find_pairs(pool, op, &request, s))
        return false;
    if (!s->converged)
        return fallback || refuse_unconverged(pool->ctx, &request, s);
    return count > 0 || add_lowest(pool, op, request, settings->entry_error, s);
}

const struct eigen_solver krylov_eigensolver = {.name = "krylov",
                                                .title = "the Krylov solver",
                                                .bid = bid,
                                                .estimate = estimate,
                                                .solve = solve};
