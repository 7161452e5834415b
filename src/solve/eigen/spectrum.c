/* Each eigensolver of the table bids against the cheapest before it. */
#include "solve/eigen/spectrum.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"

#include <math.h>

enum { ORIENTED_BATCH = 256, PARALLEL_VALUES = 1 << 18 };

#define EIGEN_SOLVER_ADDRESS(name) &name##_eigensolver,
const struct eigen_solver *const eigen_solvers[] = {EIGEN_SOLVERS(EIGEN_SOLVER_ADDRESS) NULL};

/* Of this rank's first entry that is about as large: twice its row, plus 1 if it is negative. */
static double leader_code(const struct layout *layout, const double *column, double largest) {
    for (int64_t i = 0; i < layout->count; i++)
        if (fabs(column[i]) >= (1 - 1e-6) * largest)
            return (double)(2 * (layout->first + i) + (column[i] < 0 ? 1 : 0));
    return INFINITY;
}

/* The first of a column's largest entries becomes positive. */
static void orient_batch(context *ctx, const struct layout *layout, int64_t columns,
                         double *values) {
    int64_t rows = layout->count;
    bool large = rows * columns > PARALLEL_VALUES;
    double found[ORIENTED_BATCH];
#pragma omp parallel for if (large)
    for (int64_t j = 0; j < columns; j++)
        found[j] = dense_largest(rows, values + j * rows);
    max_across(ctx, found, columns);
#pragma omp parallel for if (large)
    for (int64_t j = 0; j < columns; j++)
        found[j] = -leader_code(layout, values + j * rows, found[j]);
    max_across(ctx, found, columns);
#pragma omp parallel for if (large)
    for (int64_t j = 0; j < columns; j++)
        if (fmod(-found[j], 2) == 1)
            for (int64_t i = j * rows; i < (j + 1) * rows; i++)
                values[i] = 0 - values[i]; /* never -0 */
}

void orient_columns(context *ctx, const struct layout *layout, int64_t columns, double *values) {
    for (int64_t first = 0; first < columns; first += ORIENTED_BATCH)
        orient_batch(ctx, layout, min64(ORIENTED_BATCH, columns - first),
                     values + first * layout->count);
}

struct eigen_choice spectrum_choose(struct eigenproblem problem, struct spectrum_settings asked) {
    struct eigen_choice choice = {.first = asked};
    if (asked.solver)
        return choice;
    problem.place = grid_first(problem.place); /* the fullest rank's, so that all choose alike */
    const struct eigen_solver *cheapest = NULL;
    double least_cost = INFINITY;
    for (int i = 0; eigen_solvers[i]; i++) {
        struct eigen_bid bid = eigen_solvers[i]->bid(&problem, least_cost);
        if (bid.competes) {
            choice.first.solver = eigen_solvers[i];
            choice.fallback = cheapest;
            if (!asked.max_iterations)
                choice.first.max_iterations = bid.affordable_iterations;
        }
        if (bid.cost < least_cost) {
            cheapest = eigen_solvers[i];
            least_cost = bid.cost;
        }
    }
    return choice;
}

bool spectrum_store_ahead(struct linear_operator *op, const struct spectrum_settings *settings,
                          int64_t count) {
    context *ctx = operator_context(op);
    struct eigenproblem problem = eigenproblem_of(op, count, INFINITY);
    double order = (double)problem.traits.order;
    double bytes = sizeof(double) * order * order / ctx->ranks;
    const struct eigen_solver *solver = spectrum_choose(problem, *settings).first.solver;
    if (!solver || solver->complete || !memory_fits(ctx, 2 * bytes))
        return true;
    return operator_store(op, DOUBLE, 2 * bytes);
}

bool spectrum_find(struct pool *pool, struct linear_operator *op,
                   const struct spectrum_settings *settings, int64_t count,
                   struct spectrum *spectrum) {
    context *ctx = pool->ctx;
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    struct eigenproblem problem = eigenproblem_of(op, count, 0);
    problem.memory = memory_room_for(ctx, eigen_solvers[0]->estimate(&problem).bytes);
    struct eigen_choice choice = spectrum_choose(problem, *settings);
    const struct eigen_solver *solver = choice.first.solver;
    bool ok = solver->solve(pool, op, &choice.first, count, choice.fallback != NULL, spectrum);
    if (ok && !spectrum->converged && choice.fallback) {
        note(ctx, "%s had not converged after %lld iterations; going %s", solver->title,
             (long long)spectrum->iterations, choice.fallback->name);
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
