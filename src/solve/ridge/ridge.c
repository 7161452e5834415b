/* The minimiser is f = sum alpha_i k(x_i, .), with (W K + lambda I) alpha = W (y - c b) and, if
 * there is an intercept, c^T alpha = 0. Targets that share W and lambda are solved together. */
#include "solve/ridge/ridge.h"

#include "core/collective.h"
#include "core/memory/memory.h"
#include "solve/intercept.h"
#include "solve/linear/linear.h"

#include <math.h>

bool ridge_solution_create(struct pool *pool, int64_t rows, int64_t targets,
                           struct ridge_solution *solution) {
    *solution = (struct ridge_solution){.coefficients = NEW(pool, rows * targets, double),
                                        .offsets = NEW(pool, targets, double),
                                        .residuals = NEW(pool, targets, double),
                                        .norms = NEW(pool, targets, double)};
    return agree(pool->ctx);
}

/* As far as this rank's rows show. */
static bool share_system(int64_t rows, const struct ridge_problem *problem, int64_t a, int64_t b) {
    if (problem->lambdas[a] != problem->lambdas[b])
        return false;
    for (int64_t i = 0; i < rows; i++)
        if (!isnan(problem->targets[i + a * rows]) != !isnan(problem->targets[i + b * rows]))
            return false;
    return true;
}

/* Lists the targets not yet done that belong with `leader`. */
static int64_t find_group(context *ctx, int64_t rows, const struct ridge_problem *problem,
                          int64_t leader, bool *done, double *differs, int64_t *members) {
    for (int64_t t = 0; t < problem->target_count; t++)
        differs[t] = t != leader && (done[t] || !share_system(rows, problem, leader, t));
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
            weights[i] = problem->weights ? problem->weights[i] : 1;
            if (isnan(problem->targets[i + leader * rows]))
                weights[i] = 0;
            any = any || weights[i] > 0;
        }
        for (int64_t k = 0; k < count; k++)
            for (int64_t i = 0; i < rows; i++)
                values[i + k * rows] = weights[i] > 0 ? problem->targets[i + members[k] * rows] : 0;
        struct ridge_group group = {.count = count,
                                    .targets = members,
                                    .lambda = problem->lambdas[leader],
                                    .weights = weights,
                                    .values = values};
        if (any_across(ctx, any))
            ok = visit(&group, state);
        else
            ok = fail_for(ctx, MERCER_ERROR_INPUT,
                          BECAUSE(REASON_EMPTY_TARGET, .count = leader + 1));
    }
    pool_release(&pool);
    return ok;
}

bool ridge_system(struct pool *pool, struct linear_operator *kernel, const double *weights,
                  double lambda, struct linear_system *system) {
    int64_t rows = operator_layout(kernel)->count;
    double *scale = NEW(pool, rows, double);
    double *shift = NEW(pool, rows, double);
    double *basis = NEW(pool, rows, double);
    *system =
        (struct linear_system){.kernel = kernel, .scale = scale, .shift = shift, .basis = basis};
    if (!agree(pool->ctx) || !scale || !shift)
        return false;
    for (int64_t i = 0; i < rows; i++) {
        scale[i] = weights ? sqrt(weights[i]) : 1;
        shift[i] = scale[i] == 0 && lambda == 0 ? 1 : lambda; /* x = 0 either way */
    }
    intercept_column(system_points(kernel), scale, basis);
    return true;
}

struct linear_settings ridge_settings(context *ctx, int64_t rows,
                                      const struct linear_settings *settings,
                                      const struct ridge_problem *problem) {
    struct linear_settings tighter = *settings;
    if (!problem->weights)
        return tighter;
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
    /* A typical row's error is the residual times the root of that spread. */
    tighter.rounding_limit = fmax(settings->tolerance, settings->rounding_limit);
    if (spread > 1e6)
        tighter.tolerance = fmin(settings->tolerance, tighter.rounding_limit / sqrt(spread));
    broadcast(ctx, &tighter.tolerance, sizeof tighter.tolerance, 0);
    return tighter;
}

struct exact_fit {
    struct linear_operator *kernel;
    const struct linear_settings *settings;
    const struct ridge_problem *problem;
    struct ridge_solution *solution;
};

static void store_solution(const struct exact_fit *fit, const struct ridge_group *group,
                           const double *scale, const struct linear_solution *linear) {
    struct ridge_solution *solution = fit->solution;
    int64_t rows = operator_layout(fit->kernel)->count;
    for (int64_t k = 0; k < group->count; k++) {
        int64_t t = group->targets[k];
        for (int64_t i = 0; i < rows; i++)
            solution->coefficients[i + t * rows] = scale[i] * linear->x[i + k * rows];
        solution->offsets[t] = linear->b[k];
        solution->residuals[t] = linear->residuals[k];
        solution->norms[t] = sqrt(linear->energies[k]);
    }
    linear_effort_add(&solution->effort, linear->effort);
}

/* Each group is one linear system. */
static bool solve_group(const struct ridge_group *group, void *state) {
    const struct exact_fit *fit = state;
    struct pool pool = {.ctx = operator_context(fit->kernel)};
    int64_t rows = operator_layout(fit->kernel)->count;
    double *y = NEW(&pool, rows * group->count, double);
    struct linear_system system;
    struct linear_solution linear;
    bool ok = ridge_system(&pool, fit->kernel, group->weights, group->lambda, &system) &&
              linear_solution_create(&pool, rows, 1, group->count, &linear);
    for (int64_t k = 0; ok && k < group->count; k++)
        for (int64_t i = 0; i < rows; i++)
            y[i + k * rows] = system.scale[i] * group->values[i + k * rows];
    system.basis_count = fit->problem->intercept;
    system.lines = fit->problem->lines;
    ok = ok && linear_solve(&system, fit->settings, group->count, y, &linear);
    if (ok)
        store_solution(fit, group, system.scale, &linear);
    pool_release(&pool);
    return ok;
}

bool ridge_solve(struct linear_operator *kernel, const struct linear_settings *settings,
                 const struct ridge_problem *problem, struct ridge_solution *solution) {
    context *ctx = operator_context(kernel);
    int64_t rows = operator_layout(kernel)->count;
    struct linear_settings tighter = ridge_settings(ctx, rows, settings, problem);
    struct exact_fit fit = {
        .kernel = kernel, .settings = &tighter, .problem = problem, .solution = solution};
    solution->effort = (struct linear_effort){0};
    double copies = 4.0 * sizeof(double) * (double)rows * (double)problem->target_count;
    return memory_require_for(ctx, copies, BECAUSE(REASON_MEMORY_TARGETS)) &&
           ridge_for_groups(ctx, rows, problem, solve_group, &fit);
}
