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
    total->solver = effort.solver;
    total->iterations += effort.iterations;
    total->residual = fmax(total->residual, effort.residual);
    total->flops += effort.flops;
}

bool system_diagonal_create(struct pool *pool, const struct linear_system *system,
                            struct system_diagonal *diagonal) {
    context *ctx = pool->ctx;
    const struct layout *layout = operator_layout(system->kernel);
    double *values = NEW(pool, layout->count, double);
    struct linear_operator *scaled = operator_scaled(pool, system->kernel, system->scale, NULL);
    if (!agree(ctx) || !operator_diagonal(scaled, values))
        return false;
    enum { ENTRY, NEGATED_SHIFT, TOTAL };
    double largest[] = {[ENTRY] = 0, [NEGATED_SHIFT] = -INFINITY, [TOTAL] = 0};
    double trace = 0;
    for (int64_t i = 0; i < layout->count; i++) {
        double shift = system_shift(system, i);
        trace += fabs(values[i]);
        largest[ENTRY] = fmax(largest[ENTRY], fabs(values[i]));
        largest[NEGATED_SHIFT] = fmax(largest[NEGATED_SHIFT], -shift);
        largest[TOTAL] = fmax(largest[TOTAL], fabs(values[i]) + shift);
    }
    max_across(ctx, largest, COUNT_OF(largest));
    *diagonal = (struct system_diagonal){.values = values,
                                         .trace = total_across(ctx, trace),
                                         .largest = largest[ENTRY],
                                         .smallest_shift = -largest[NEGATED_SHIFT],
                                         .largest_total = largest[TOTAL] > 0 ? largest[TOTAL] : 1};
    return true;
}

/* Independent errors of relative size eps add up to about eps sqrt(n) times an entry. */
double single_precision_noise(const struct system_diagonal *diagonal) {
    return 0.5 * FLT_EPSILON * sqrt(diagonal->trace * diagonal->largest);
}
