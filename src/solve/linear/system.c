#include "solve/linear/system.h"

#include "core/collective.h"
#include "operator/wrappers.h"

#include <float.h>
#include <math.h>

bool linear_solution_create(struct pool *pool, int64_t rows, int64_t basis_count, int64_t columns,
                            struct linear_solution *solution) {
    *solution = (struct linear_solution){.x = NEW(pool, rows * columns, double),
                                         .b = NEW(pool, max64(basis_count, 1) * columns, double),
                                         .residuals = NEW(pool, columns, double),
                                         .energies = NEW(pool, columns, double)};
    return agree(pool->ctx);
}

void linear_effort_add(struct linear_effort *total, struct linear_effort effort) {
    *total =
        (struct linear_effort){effort.solver, total->iterations + effort.iterations,
                               fmax(total->residual, effort.residual), total->flops + effort.flops};
}

bool conditioning_create(struct pool *pool, const struct linear_system *system,
                         struct conditioning *conditioning) {
    context *ctx = pool->ctx;
    const struct layout *layout = operator_layout(system->kernel);
    double *diagonal = NEW(pool, layout->count, double);
    struct linear_operator *scaled = operator_scaled(pool, system->kernel, system->scale, NULL);
    if (!agree(ctx) || !operator_diagonal(scaled, diagonal))
        return false;
    double trace = 0;
    double extremes[] = {0, -INFINITY, 0};
    for (int64_t i = 0; i < layout->count; i++) {
        trace += fabs(diagonal[i]);
        extremes[0] = fmax(extremes[0], fabs(diagonal[i]));
        extremes[1] = fmax(extremes[1], -system_shift(system, i));
        extremes[2] = fmax(extremes[2], fabs(diagonal[i]) + system_shift(system, i));
    }
    max_across(ctx, extremes, COUNT_OF(extremes));
    *conditioning =
        (struct conditioning){layout->total, diagonal,     total_across(ctx, trace),
                              extremes[0],   -extremes[1], extremes[2] > 0 ? extremes[2] : 1,
                              -extremes[1]};
    return true;
}

/* Independent errors of relative size eps add up to about eps sqrt(n) times an entry. */
double single_precision_noise(const struct conditioning *conditioning) {
    return 0.5 * FLT_EPSILON * sqrt(conditioning->trace * conditioning->largest);
}
