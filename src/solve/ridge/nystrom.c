/* With L the root and R the sample's factor, conjugate gradients run on B = C^T H C, where
 * C = L^-T R^-T and H is the matrix of the normal equations; B is near the identity. An intercept
 * is eliminated: it turns K_mn W K_nm into itself minus u u^T / sum w, with u = K_mn w. */
#include "solve/ridge/nystrom.h"

#include "core/collective.h"
#include "core/progress.h"
#include "linalg/cholesky.h"
#include "solve/linear/cg.h"

#include <math.h>
#include <string.h>

/* The preconditioner may cost about as much as SAMPLE_ITERATIONS iterations. */
enum { MOST_ITERATIONS = 1000, SAMPLE_ITERATIONS = 6 };

#define USABLE_RESIDUAL 1e-3

struct equations {
    struct nystrom *basis;
    const struct linear_settings *settings;
    const struct ridge_problem *problem;
    struct ridge_solution *solution;

    const struct ridge_group *group;
    int64_t count; /* of this rank's centres */
    struct pool factor_pool;
    struct matrix factor;
    int64_t samples; /* the rows that the factor has seen */
    double weight, *u;
    double *y, *x, *r, *a, *image; /* a block of columns each */
};

/* values = C values for op 'T', and C^T values for 'N'. */
static bool transform(const struct equations *e, char op, int64_t columns, double *values) {
    const struct gram *gram = &e->basis->gram;
    struct pool pool = {.ctx = gram->ctx};
    struct matrix block;
    bool ok = matrix_create(&pool, gram->grid, gram->size, columns, gram->block, DOUBLE, STORE_FULL,
                            &block) &&
              matrix_from_rows(&block, gram->layout, values);
    if (ok) {
        matrix_solve_triangular('L', op, op == 'T' ? &e->factor : &e->basis->root, &block);
        matrix_solve_triangular('L', op, op == 'T' ? &e->basis->root : &e->factor, &block);
        ok = matrix_to_rows(&block, gram->layout, values);
    }
    pool_release(&pool);
    return ok;
}

/* Leaves C in in `a`, and K_mm a in `image`. */
static bool apply(void *state, int64_t columns, const double *in, double *out) {
    const struct equations *e = state;
    memcpy(e->a, in, (size_t)(e->count * columns) * sizeof *in);
    if (!transform(e, 'T', columns, e->a) ||
        !nystrom_multiply(e->basis, e->group->weights, columns, e->a, NULL, out) ||
        !gram_apply(&e->basis->gram, (struct gram_form){0}, RECOMPUTED, columns, e->a, e->image))
        return false;
    double along[CG_BLOCK];
    inner_products(e->basis->pool.ctx, e->count, 1, e->u, columns, e->a, along);
    for (int64_t c = 0; c < columns; c++)
        for (int64_t i = 0, at = c * e->count; i < e->count; i++, at++)
            out[at] += e->group->lambda * e->image[at] - e->u[i] * along[c] / e->weight;
    return transform(e, 'N', columns, out);
}

static bool residual(void *state, int64_t columns, const double *x, double *r) {
    const struct equations *e = state;
    if (!apply(state, columns, x, r))
        return false;
    for (int64_t i = 0; i < e->count * columns; i++)
        r[i] = e->y[i] - r[i];
    return true;
}

/* The right-hand sides, each of norm 1, from targets less their means if there is an intercept. */
static bool pose(const struct equations *e, int64_t first, int64_t columns, double *means,
                 double *norms) {
    context *ctx = e->basis->pool.ctx;
    int64_t rows = e->basis->rows->layout.count;
    const double *values = e->group->values + first * rows;
    struct pool pool = {.ctx = ctx};
    double *centred = NEW(&pool, rows * columns, double);
    bool ok = agree(ctx);
    inner_products(ctx, rows, 1, e->group->weights, columns, values, means);
    for (int64_t c = 0; ok && c < columns; c++) {
        means[c] = e->problem->intercept ? means[c] / e->weight : 0;
        for (int64_t i = c * rows; i < (c + 1) * rows; i++)
            centred[i] = values[i] - means[c];
    }
    ok = ok && nystrom_multiply(e->basis, e->group->weights, columns, NULL, centred, e->y) &&
         transform(e, 'N', columns, e->y);
    pool_release(&pool);
    column_norms(ctx, e->count, columns, e->y, norms);
    for (int64_t c = 0; ok && c < columns; c++)
        for (int64_t i = c * e->count; i < (c + 1) * e->count; i++) {
            e->r[i] = e->y[i] = norms[c] > 0 ? e->y[i] / norms[c] : 0;
            e->x[i] = 0;
        }
    return ok;
}

static void collect(const struct equations *e, int64_t target, int64_t column, double mean,
                    double norm) {
    context *ctx = e->basis->pool.ctx;
    struct ridge_solution *solution = e->solution;
    const double *a = e->a + column * e->count;
    double along = 0;
    double energy = 0;
    inner_products(ctx, e->count, 1, e->u, 1, a, &along);
    inner_products(ctx, e->count, 1, e->image + column * e->count, 1, a, &energy);
    column_norms(ctx, e->count, 1, e->r + column * e->count, &solution->residuals[target]);
    for (int64_t i = 0; i < e->count; i++)
        solution->coefficients[i + target * e->count] = a[i] * norm;
    solution->offsets[target] = mean - norm * along / e->weight;
    solution->norms[target] = norm * sqrt(fmax(energy, 0));
    solution->linear.residual = fmax(solution->linear.residual, solution->residuals[target]);
}

/* A sampled row costs 2 M^2 flops, and an iteration n M kernel values. */
static double samples_per_iteration(const struct nystrom *basis) {
    return (double)basis->rows->layout.total * gram_entry_cost(&basis->gram) /
           (2 * (double)basis->gram.size);
}

/* With every row in the sample, the preconditioner is a Cholesky factorisation of the equations. */
static int64_t first_sample_size(const struct equations *e) {
    int64_t n = e->basis->rows->layout.total;
    int64_t balanced =
        2 * e->basis->gram.size + (int64_t)(SAMPLE_ITERATIONS * samples_per_iteration(e->basis));
    return e->settings->solver == SOLVER_CHOLESKY || 2 * balanced > n ? n : balanced;
}

static bool precondition(struct equations *e, int64_t samples) {
    pool_release(&e->factor_pool);
    e->samples = samples;
    return nystrom_factor(e->basis, &e->factor_pool, e->group->weights, e->group->lambda, samples,
                          &e->factor);
}

/* Outlying rows that the sample missed slow the iteration; past what all rows would cost, the
 * preconditioner is rebuilt from all. That is a Cholesky solve, which may end with a warning. */
static bool solve_block(struct equations *e, int64_t first, int64_t columns) {
    int64_t n = e->basis->rows->layout.total;
    int64_t most = e->settings->max_iterations ? e->settings->max_iterations : MOST_ITERATIONS;
    int64_t affordable =
        max64((int64_t)((double)n / samples_per_iteration(e->basis)), 4 * SAMPLE_ITERATIONS);
    bool sampled = e->samples < n;
    bool remedy = sampled || nystrom_can_raise_floor(e->basis);
    double means[CG_BLOCK];
    double norms[CG_BLOCK];
    struct cg_outcome outcome;
    struct cg_problem problem = {.ctx = e->basis->pool.ctx,
                                 .rows = e->count,
                                 .layout = e->basis->gram.layout,
                                 .state = e,
                                 .apply = apply,
                                 .residual = residual,
                                 .tolerance = e->settings->tolerance,
                                 .most = remedy ? min64(most, affordable) : most,
                                 .give_up_early = remedy};
    if (!pose(e, first, columns, means, norms) ||
        !cg_solve(&problem, columns, e->x, e->r, &outcome))
        return false;
    e->solution->linear.iterations += outcome.iterations;
    bool rounding = outcome.end != CG_CONVERGED && (!sampled || outcome.end != CG_TOO_SLOW);
    if (rounding && nystrom_can_raise_floor(e->basis)) {
        if (!e->settings->quiet)
            warning(problem.ctx, "the centres are nearly dependent for a lambda this small, so the "
                                 "fit may miss its finest detail; a larger --lambda, a shorter "
                                 "length or fewer centres would avoid that");
        return nystrom_raise_floor(e->basis) && precondition(e, e->samples) &&
               solve_block(e, first, columns);
    }
    if (outcome.end != CG_CONVERGED && sampled)
        return precondition(e, n) && solve_block(e, first, columns);
    bool usable =
        rounding && outcome.residual < USABLE_RESIDUAL && e->settings->solver != SOLVER_CG;
    if (usable)
        e->solution->linear.solver = SOLVER_CHOLESKY;
    if (outcome.end != CG_CONVERGED && !usable)
        return fail(problem.ctx, MERCER_ERROR_NUMERICAL,
                    "the fit with --centers stopped at a residual of %.2g after %lld iterations, "
                    "short of the tolerance of %g; use a larger --lambda or --tolerance, or fewer "
                    "centres",
                    outcome.residual, (long long)outcome.iterations, problem.tolerance);
    for (int64_t c = 0; c < columns; c++)
        collect(e, e->group->targets[first + c], c, means[c], norms[c]);
    return true;
}

static bool solve_group(const struct ridge_group *group, void *state) {
    struct equations *e = state;
    struct pool pool = {.ctx = e->basis->pool.ctx};
    int64_t rows = e->basis->rows->layout.count;
    int64_t size = e->count * min64(group->count, CG_BLOCK);
    double *ones = NEW(&pool, e->problem->intercept ? rows : 0, double);
    double **blocks[] = {&e->y, &e->x, &e->r, &e->a, &e->image};
    for (int64_t k = 0; k < COUNT_OF(blocks); k++)
        *blocks[k] = NEW(&pool, size, double);
    e->u = NEW(&pool, e->count, double);
    e->group = group;
    e->weight = 0;
    for (int64_t i = 0; i < rows; i++)
        e->weight += group->weights[i];
    for (int64_t i = 0; ones && e->problem->intercept && i < rows; i++)
        ones[i] = 1;
    e->weight = total_across(pool.ctx, e->weight);
    bool ok =
        precondition(e, first_sample_size(e)) &&
        (!e->problem->intercept || nystrom_multiply(e->basis, group->weights, 1, NULL, ones, e->u));
    for (int64_t first = 0; ok && first < group->count; first += CG_BLOCK)
        ok = solve_block(e, first, min64(CG_BLOCK, group->count - first));
    pool_release(&e->factor_pool);
    pool_release(&pool);
    return ok;
}

bool nystrom_solve(struct nystrom *basis, const struct linear_settings *settings,
                   const struct ridge_problem *problem, struct ridge_solution *solution) {
    context *ctx = basis->pool.ctx;
    struct equations e = {basis,
                          settings,
                          problem,
                          solution,
                          .count = basis->centers.layout.count,
                          .factor_pool = {.ctx = ctx}};
    if (settings->solver == SOLVER_MIXED)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--centers works in double precision; use --solver auto, cg or cholesky");
    solution->linear = (struct linear_solution){
        .solver = settings->solver == SOLVER_CHOLESKY ? SOLVER_CHOLESKY : SOLVER_CG};
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = ridge_for_groups(ctx, basis->rows->layout.count, problem, solve_group, &e);
    phase_leave(ctx, outer);
    if (ok) {
        linear_warn_of_residual(ctx, settings, solution->linear.residual, "--lambda");
        ridge_warn_of_weights(ctx, basis->rows->layout.count, settings, problem, solution);
    }
    return ok;
}
