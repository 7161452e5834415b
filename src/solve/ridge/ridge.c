#include "solve/ridge/ridge.h"

#include "core/collective.h"
#include "core/memory.h"

#include <math.h>
#include <string.h>

bool ridge_solution_create(struct pool *pool, int64_t rows, int64_t targets,
                           struct ridge_solution *solution) {
    *solution = (struct ridge_solution){.coefficients = NEW(pool, rows * targets, double),
                                        .offsets = NEW(pool, targets, double),
                                        .residuals = NEW(pool, targets, double),
                                        .norms = NEW(pool, targets, double)};
    return agree(pool->ctx);
}

/* Lists the targets not yet done that belong with `leader`. */
static int64_t find_group(context *ctx, int64_t rows, const struct ridge_problem *problem,
                          int64_t leader, bool *done, double *differs, int64_t *members) {
    const double *pattern = problem->targets + leader * rows;
    for (int64_t t = 0; t < problem->target_count; t++) {
        bool other = done[t] || problem->lambdas[t] != problem->lambdas[leader];
        for (int64_t i = 0; !other && i < rows; i++)
            other = !isnan(pattern[i]) != !isnan(problem->targets[i + t * rows]);
        differs[t] = other && t != leader;
    }
    max_across(ctx, differs, problem->target_count);
    int64_t count = 0;
    for (int64_t t = 0; t < problem->target_count; t++)
        if (differs[t] == 0) {
            members[count++] = t;
            done[t] = true;
        }
    return count;
}

bool ridge_for_groups(context *ctx, int64_t rows, const struct ridge_problem *problem,
                      bool (*visit)(const struct ridge_group *group, void *state), void *state) {
    struct pool pool = {.ctx = ctx};
    int64_t targets = problem->target_count;
    bool *done = NEW(&pool, targets, bool);
    double *differs = NEW(&pool, targets, double);
    int64_t *members = NEW(&pool, targets, int64_t);
    double *weights = NEW(&pool, rows, double);
    double *values = NEW(&pool, rows * targets, double);
    bool ok = agree(ctx);
    for (int64_t leader = 0; ok && leader < targets; leader++) {
        if (done[leader])
            continue;
        int64_t count = find_group(ctx, rows, problem, leader, done, differs, members);
        bool any = false;
        for (int64_t i = 0; i < rows; i++) {
            bool missing = isnan(problem->targets[i + leader * rows]);
            weights[i] = missing ? 0 : problem->weights ? problem->weights[i] : 1;
            any = any || weights[i] > 0;
        }
        for (int64_t k = 0; k < count; k++)
            for (int64_t i = 0; i < rows; i++)
                values[i + k * rows] = weights[i] > 0 ? problem->targets[i + members[k] * rows] : 0;
        struct ridge_group group = {count, members, problem->lambdas[leader], weights, values};
        ok = any_across(ctx, any) ? visit(&group, state)
                                  : fail(ctx, MERCER_ERROR_INPUT,
                                         "target %lld has no value on any row to fit; leave it out "
                                         "of --target",
                                         (long long)leader + 1);
    }
    pool_release(&pool);
    return ok;
}

void ridge_warn_of_weights(context *ctx, int64_t rows, const struct linear_settings *settings,
                           const struct ridge_problem *problem,
                           const struct ridge_solution *solution) {
    if (!problem->weights || settings->quiet || solution->linear.solver == SOLVER_CHOLESKY)
        return;
    double heaviest = 0;
    double sums[2] = {0}; /* of rows, and of their weights' logarithms */
    for (int64_t i = 0; i < rows; i++)
        if (problem->weights[i] > 0) {
            heaviest = fmax(heaviest, problem->weights[i]);
            sums[0]++;
            sums[1] += log(problem->weights[i]);
        }
    sum_across(ctx, sums, 2);
    double spread = largest_across(ctx, heaviest) / exp(sums[1] / sums[0]);
    if (spread > 1e6)
        warning(ctx,
                "the heaviest weight is %.1g times a typical one, so the residual says little of "
                "the other rows; use --solver cholesky, or a smaller --tolerance",
                spread);
}

struct exact_fit {
    struct gram *gram;
    const struct linear_settings *settings;
    const struct ridge_problem *problem;
    struct ridge_solution *solution;
};

static void collect(const struct exact_fit *fit, const struct ridge_group *group,
                    const double *scale, const struct linear_solution *linear) {
    struct ridge_solution *solution = fit->solution;
    int64_t rows = fit->gram->layout->count;
    for (int64_t k = 0; k < group->count; k++) {
        int64_t t = group->targets[k];
        for (int64_t i = 0; i < rows; i++)
            solution->coefficients[i + t * rows] = scale[i] * linear->x[i + k * rows];
        solution->offsets[t] = linear->b[k];
        solution->residuals[t] = linear->residuals[k];
        solution->norms[t] = sqrt(linear->energies[k]);
    }
    solution->linear.solver = linear->solver;
    solution->linear.iterations += linear->iterations;
    solution->linear.flops += linear->flops;
    solution->linear.residual = fmax(solution->linear.residual, linear->residual);
}

/* With S = W^1/2 and alpha = S x, (W K + lambda I) alpha = W (y - b) becomes the symmetric
 * (S K S + lambda I) x + S b = S y. */
static bool solve_group(const struct ridge_group *group, void *state) {
    const struct exact_fit *fit = state;
    struct pool pool = {.ctx = fit->gram->ctx};
    int64_t rows = fit->gram->layout->count;
    double *scale = NEW(&pool, rows, double);
    double *shift = NEW(&pool, rows, double);
    double *y = NEW(&pool, rows * group->count, double);
    struct linear_solution linear = {.x = NEW(&pool, rows * group->count, double),
                                     .b = NEW(&pool, group->count, double),
                                     .residuals = NEW(&pool, group->count, double),
                                     .energies = NEW(&pool, group->count, double)};
    bool ok = agree(pool.ctx);
    for (int64_t i = 0; ok && i < rows; i++) {
        scale[i] = sqrt(group->weights[i]);
        shift[i] = scale[i] == 0 && group->lambda == 0 ? 1 : group->lambda; /* x = 0 either way */
    }
    for (int64_t k = 0; ok && k < group->count; k++)
        for (int64_t i = 0; i < rows; i++)
            y[i + k * rows] = scale[i] * group->values[i + k * rows];
    struct linear_system system = {.gram = fit->gram,
                                   .form = {scale, shift},
                                   .basis_count = fit->problem->intercept,
                                   .basis = scale,
                                   .lines = fit->problem->lines,
                                   .shift_option = "--lambda"};
    ok = ok && linear_solve(&system, fit->settings, group->count, y, &linear);
    if (ok)
        collect(fit, group, scale, &linear);
    pool_release(&pool);
    return ok;
}

bool ridge_solve(struct gram *gram, const struct linear_settings *settings,
                 const struct ridge_problem *problem, struct ridge_solution *solution) {
    struct exact_fit fit = {gram, settings, problem, solution};
    solution->linear = (struct linear_solution){0};
    int64_t rows = gram->layout->count;
    double copies = 4.0 * sizeof(double) * (double)rows * (double)problem->target_count;
    if (!memory_require(gram->ctx, copies, "holding the targets and their coefficients",
                        "raise --memory, or use more nodes or fewer targets") ||
        !ridge_for_groups(gram->ctx, rows, problem, solve_group, &fit))
        return false;
    ridge_warn_of_weights(gram->ctx, rows, settings, problem, solution);
    return true;
}
