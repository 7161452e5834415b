#include "solve/eigen/spectrum.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "solve/eigen/krylov.h"

#include <math.h>

/* Up to this order the dense solver takes no time, and gives every eigenvalue. */
enum { ALWAYS_DENSE = 400 };

#define EIGEN_SOLVER_ADDRESS(name) &name##_eigensolver,
const struct eigen_solver *const eigen_solvers[] = {EIGEN_SOLVERS(EIGEN_SOLVER_ADDRESS) NULL};

void orient_columns(context *ctx, const struct layout *layout, int64_t columns, double *values) {
    for (int64_t j = 0; j < columns; j++, values += layout->count) {
        double largest = 0;
        for (int64_t i = 0; i < layout->count; i++)
            largest = fabs(values[i]) > largest ? fabs(values[i]) : largest;
        largest = largest_across(ctx, largest);
        int64_t choice = INT64_MAX; /* the row, with its sign in the last bit */
        for (int64_t i = 0; choice == INT64_MAX && i < layout->count; i++)
            if (fabs(values[i]) >= (1 - 1e-6) * largest)
                choice = 2 * (layout->first + i) + (values[i] < 0);
        if (first_across(ctx, choice) % 2 == 1)
            for (int64_t i = 0; i < layout->count; i++)
                values[i] = 0 - values[i];
    }
}

/* Krylov may spend what the dense solver would cost. Only that one sees every eigenvalue, so it
 * finds the extremes wherever it fits. */
struct eigen_choice spectrum_choose(struct eigenproblem problem, struct spectrum_settings asked) {
    struct eigen_choice choice = {.first = asked};
    if (asked.solver)
        return choice;
    int64_t n = problem.traits.order;
    problem.place = grid_first(problem.place);
    struct estimate dense = dense_eigensolver.estimate(&problem);
    bool fits = !dense.unindexable && dense.bytes <= problem.memory;
    double affordable = dense.work.flops / krylov_step_cost(n, problem.count);
    choice.first.solver = &dense_eigensolver;
    if (problem.count > n / 2 || (fits && (problem.count == 0 || n <= ALWAYS_DENSE ||
                                           affordable < krylov_usual_steps(n, problem.count))))
        return choice;
    choice.first.solver = &krylov_eigensolver;
    choice.fallback = fits ? &dense_eigensolver : NULL;
    if (fits && !asked.max_iterations)
        choice.first.max_iterations = (int64_t)affordable;
    return choice;
}

bool spectrum_find(struct pool *pool, struct linear_operator *op,
                   const struct spectrum_settings *settings, int64_t count,
                   struct spectrum *spectrum) {
    context *ctx = pool->ctx;
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    struct eigenproblem problem = eigenproblem_of(op, count, 0);
    problem.memory = memory_room_for(ctx, dense_eigensolver.estimate(&problem).bytes);
    struct eigen_choice choice = spectrum_choose(problem, *settings);
    const struct eigen_solver *solver = choice.first.solver;
    bool ok = solver->solve(pool, op, &choice.first, count, choice.fallback != NULL, spectrum);
    if (ok && !spectrum->converged && choice.fallback) {
        note(ctx, "the Krylov solver had not converged after %lld iterations; going dense",
             (long long)spectrum->iterations);
        pool_free(pool, spectrum->vectors);
        solver = choice.fallback;
        ok = solver->solve(pool, op, settings, count, false, spectrum);
    }
    spectrum->solver = solver;
    if (ok)
        orient_columns(ctx, operator_layout(op), count, spectrum->vectors);
    phase_leave(ctx, outer);
    return ok;
}
