#include "solve/linear/factor.h"

#include "core/collective.h"
#include "core/random.h"
#include "operator/wrappers.h"

#include <math.h>
#include <string.h>

/* Far above what rounding leaves for a right-hand side A z, however ill-conditioned A is. */
static const double worst_residual = 1e-7;

bool factor_create(const struct factor_type *type, const struct linear_system *system,
                   const struct system_diagonal *diagonal, int attempts, struct factor *factor) {
    *factor = (struct factor){.type = type,
                              .pool = {.ctx = operator_context(system->kernel)},
                              .layout = operator_layout(system->kernel)};
    if (diagonal)
        return type->build(factor, system, diagonal, attempts);
    struct system_diagonal own;
    return system_diagonal_create(&factor->pool, system, &own) &&
           type->build(factor, system, &own, attempts);
}

void factor_release(struct factor *factor) {
    pool_release(&factor->pool);
    *factor = (struct factor){0};
}

static bool apply_inverse(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                          double *out) {
    (void)accuracy;
    const struct factor *factor = state;
    memcpy(out, in, (size_t)(factor->layout->count * columns) * sizeof *in);
    return factor->type->solve(factor, "NT", columns, out);
}

struct linear_operator *factor_inverse(struct pool *pool, struct factor *factor) {
    return operator_from_product(pool, factor->layout, apply_inverse, factor);
}

/* For b = A z with a random z, the norms of b and of A (L L^T)^-1 b - b. */
static bool measure_solve(struct pool *pool, const struct factor *factor,
                          const struct linear_system *system, double norms[2]) {
    const struct layout *layout = factor->layout;
    double *x = NEW(pool, layout->count, double);
    double *b = NEW(pool, 2 * layout->count, double);
    struct linear_operator *a = operator_scaled(pool, system->kernel, system->scale, system->shift);
    if (!agree(pool->ctx))
        return false;
    double unit = 1; /* so that a huge shift does not overflow */
    for (int64_t i = 0; i < layout->count; i++)
        unit = fmax(unit, system_shift(system, i));
    unit = largest_across(pool->ctx, unit);
    for (int64_t i = 0; i < layout->count; i++)
        x[i] = random_normal(random_stream(0, "factor check"), layout->first + i) / unit;
    if (!operator_apply(a, CHECKING, 1, x, b))
        return false;
    double *residual = b + layout->count;
    memcpy(x, b, (size_t)layout->count * sizeof *x);
    if (!factor->type->solve(factor, "NT", 1, x) || !operator_apply(a, CHECKING, 1, x, residual))
        return false;
    for (int64_t i = 0; i < layout->count; i++)
        residual[i] -= b[i];
    column_norms(pool->ctx, layout->count, 2, b, norms);
    return true;
}

bool factor_verify(const struct factor *factor, const struct linear_system *system) {
    struct pool pool = {.ctx = factor->pool.ctx};
    double norms[2] = {0};
    bool ok = measure_solve(&pool, factor, system, norms);
    pool_release(&pool);
    if (!ok || norms[1] <= worst_residual * norms[0])
        return ok;
    return fail_for(factor->pool.ctx, MERCER_ERROR_NUMERICAL,
                    BECAUSE(REASON_WRONG_FACTOR, .residual = norms[1] / norms[0]));
}
