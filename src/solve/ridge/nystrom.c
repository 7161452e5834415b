/* Conjugate gradients run on B = C^T H C, which is near the identity. H is the matrix of the normal
 * equations, and C = L^-T R^-T, where L L^T is K_mm and R R^T estimates L^-1 H L^-T from a sample
 * of the rows. Where H is well conditioned, L is left out and R R^T estimates H itself.
 *
 * An intercept is eliminated. It takes u u^T / c^T W c from K_mn W K_nm, with u = K_mn W c. */
#include "solve/ridge/nystrom.h"

#include "core/collective.h"
#include "core/progress.h"
#include "linalg/cost.h"
#include "linalg/factor/cholesky.h"
#include "solve/intercept.h"
#include "solve/linear/linear.h"

#include <math.h>
#include <string.h>

/* The preconditioner may cost about as much as SAMPLE_ITERATIONS iterations. */
enum { MOST_ITERATIONS = 1000, SAMPLE_ITERATIONS = 6, GUESSED_ITERATIONS = 30 };

/* A well-conditioned B in single precision is still only good to a few parts in a thousand. */
#define SINGLE_CHECK_FACTOR 2e-2

struct equations {
    struct nystrom *basis;
    const struct linear_settings *settings;
    const struct ridge_problem *problem;
    struct ridge_solution *solution;

    const struct ridge_group *group;
    int64_t count; /* of this rank's centres */
    struct pool factor_pool;
    struct matrix *factor;
    struct linear_operator *preconditioned; /* B */
    int64_t samples;                        /* the rows that the factor has seen */
    bool well_conditioned;                  /* no L */
    bool single;                            /* between checks */
    double weight;                          /* of all rows */
    double intercept_weight;                /* c^T W c */
    double *u;
    double *y, *guess, *x, *r, *a, *image; /* a block of columns each */
};

const struct linear_solver *nystrom_solver(const struct linear_settings *settings) {
    return settings->solver && settings->solver->exact ? settings->solver : &cg_solver;
}

/* Of each entry of K_nm in a product. A GPU evaluates it once for each direction. */
static double evaluations(const struct operator_traits *traits) {
    return traits->product.has_tiles ? 1 : 2;
}

/* The two factorisations take turns with one workspace. */
struct estimate nystrom_estimate(struct placement place, const struct operator_traits *traits,
                                 double packed_point_bytes, int64_t rows, int64_t centers) {
    struct work product =
        entries_work(traits, evaluations(traits) * (double)rows * (double)centers);
    double spare = cholesky_workspace_bytes(place, centers, DOUBLE);
    return (struct estimate){
        .bytes = nystrom_bytes(place, packed_point_bytes, grid_share(place, rows), centers) - spare,
        .spare = spare,
        .work = work_plus(square_work(place, centers, 2, 6), GUESSED_ITERATIONS, product),
        .assumes = "30 iterations",
        .refusal = BECAUSE(REASON_MEMORY_CENTERS)};
}

/* values = C values for op 'T', and C^T values for 'N'. */
static bool transform(const struct equations *e, char op, int64_t columns, double *values) {
    const struct layout *layout = &e->basis->centers.layout;
    if (e->well_conditioned)
        return cholesky_solve(e->factor, op == 'T' ? "T" : "N", layout, columns, values);
    if (op == 'T')
        return cholesky_solve_twice(e->factor, e->basis->root, op, layout, columns, values);
    return cholesky_solve_twice(e->basis->root, e->factor, op, layout, columns, values);
}

/* The product with B. It leaves a = C x in `a`, and K_mm a in `image`. */
static bool apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                  double *out) {
    const struct equations *e = state;
    bool single = e->single && accuracy == AS_STORED;
    memcpy(e->a, in, (size_t)(e->count * columns) * sizeof *in);
    if (!transform(e, 'T', columns, e->a) ||
        !nystrom_multiply(e->basis, single ? SINGLE : DOUBLE, e->group->weights, columns, e->a,
                          NULL, out) ||
        !operator_apply(e->basis->gram, accuracy, columns, e->a, e->image))
        return false;
    double along[CG_BLOCK];
    inner_products(e->basis->pool.ctx, e->count, 1, e->u, columns, e->a, along);
    for (int64_t c = 0; c < columns; c++)
        for (int64_t i = 0, at = c * e->count; i < e->count; i++, at++)
            out[at] += e->group->lambda * e->image[at] - e->u[i] * along[c] / e->intercept_weight;
    return transform(e, 'N', columns, out);
}

/* y = K_mn W (values - c means). One more column of the same product gives u. */
static bool multiply_centred(const struct equations *e, int64_t columns, const double *values,
                             double *means) {
    context *ctx = e->basis->pool.ctx;
    const struct points *points = &e->basis->rows->points;
    const double *weights = e->group->weights;
    struct pool pool = {.ctx = ctx};
    double *centred = NEW(&pool, points->count * (columns + 1), double);
    bool ok =
        agree(ctx) && intercept_subtract(ctx, points, weights, columns, values, means, centred);
    if (ok)
        intercept_column(points, NULL, centred + columns * points->count);
    ok = ok && nystrom_multiply(e->basis, DOUBLE, weights, columns + 1, NULL, centred, e->y);
    if (ok)
        memcpy(e->u, e->y + columns * e->count, (size_t)e->count * sizeof *e->u);
    pool_release(&pool);
    return ok;
}

/* Each is divided by its norm. */
static bool form_right_hand_sides(const struct equations *e, int64_t first, int64_t columns,
                                  double *means, double *norms) {
    const double *values = e->group->values + first * e->basis->rows->layout.count;
    memset(means, 0, (size_t)columns * sizeof *means);
    bool ok = false;
    if (e->problem->intercept)
        ok = multiply_centred(e, columns, values, means);
    else
        ok = nystrom_multiply(e->basis, DOUBLE, e->group->weights, columns, NULL, values, e->y);
    if (!ok || !transform(e, 'N', columns, e->y))
        return false;
    column_norms(e->basis->pool.ctx, e->count, columns, e->y, norms);
    for (int64_t c = 0; c < columns; c++)
        for (int64_t i = c * e->count; i < (c + 1) * e->count; i++)
            e->y[i] = norms[c] > 0 ? e->y[i] / norms[c] : 0;
    return true;
}

/* The fit to the sample alone, which the preconditioner solves. It has most of the signal, and
 * leaves the iteration little but the noise. */
static bool form_guess(const struct equations *e, int64_t first, int64_t columns,
                       const double *means, const double *norms) {
    const double *values = e->group->values + first * e->basis->rows->layout.count;
    if (!nystrom_sample_product(e->basis, e->group->weights, e->samples, columns, values, means,
                                e->guess) ||
        !transform(e, 'N', columns, e->guess))
        return false;
    for (int64_t c = 0; c < columns; c++)
        for (int64_t i = c * e->count; i < (c + 1) * e->count; i++)
            e->guess[i] = norms[c] > 0 ? e->guess[i] / norms[c] : 0;
    return true;
}

static void store_solution(const struct equations *e, int64_t target, int64_t column, double mean,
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
    solution->offsets[target] = mean - norm * along / e->intercept_weight;
    solution->norms[target] = norm * sqrt(fmax(energy, 0));
    solution->effort.residual = fmax(solution->effort.residual, solution->residuals[target]);
}

/* A sampled row costs 2 M^2 flops, and an iteration n M kernel values. */
static double samples_per_iteration(const struct nystrom *basis) {
    struct operator_traits traits = operator_traits(basis->gram);
    double m = (double)basis->centers.layout.total;
    double share =
        dense_time_share(operator_placement(basis->gram), DOUBLE, 2 * sizeof(double) * m * m);
    return (double)basis->rows->layout.total * evaluations(&traits) * entry_cost(&traits) /
           (2 * m * share);
}

/* With every row in the sample, the preconditioner is a Cholesky factorisation of the equations. */
static int64_t first_sample_size(const struct equations *e) {
    int64_t n = e->basis->rows->layout.total;
    int64_t balanced = 2 * e->basis->centers.layout.total +
                       (int64_t)(SAMPLE_ITERATIONS * samples_per_iteration(e->basis));
    if (nystrom_solver(e->settings)->exact || 2 * balanced > n)
        return n;
    return balanced;
}

static bool build_preconditioner(struct equations *e, int64_t samples) {
    pool_release(&e->factor_pool);
    e->samples = samples;
    e->factor = nystrom_factor(e->basis, &e->factor_pool, e->group->weights, e->group->lambda,
                               samples, !e->well_conditioned);
    if (e->factor)
        return true;
    if (!e->well_conditioned || e->basis->pool.ctx->status != MERCER_OK)
        return false;
    e->well_conditioned = false;
    e->single = false;
    return build_preconditioner(e, samples);
}

/* Directions below the floor hardly count in the residual, so the iteration leaves them as if
 * lambda were the floor's share of each row. A lambda a tenth of that still gives the fitted values
 * to a few parts in a thousand; a smaller one is off by percents, whatever the residual says. */
static bool check_floor(const struct equations *e) {
    const struct nystrom *basis = e->basis;
    double implied = basis->floor * e->weight / (double)basis->centers.layout.total;
    if (basis->floor_hides && !e->settings->chosen_shift && e->group->lambda < implied / 10)
        fail_for(basis->pool.ctx, MERCER_ERROR_NUMERICAL,
                 BECAUSE(REASON_CENTERS_DEPENDENT, .value = nystrom_safe_lambda(basis, e->weight)));
    return agree(basis->pool.ctx);
}

/* While the preconditioner can still be improved, the iteration may cost what a sample of all rows
 * would. */
static struct cg_stopping stopping_rule(const struct equations *e) {
    int64_t n = e->basis->rows->layout.total;
    struct cg_stopping stopping = {.tolerance = e->settings->tolerance,
                                   .max_iterations = MOST_ITERATIONS};
    if (e->settings->max_iterations)
        stopping.max_iterations = e->settings->max_iterations;
    if (e->single)
        stopping.check_factor = SINGLE_CHECK_FACTOR;
    if (e->samples < n || e->single || nystrom_can_raise_floor(e->basis)) {
        int64_t affordable =
            max64((int64_t)((double)n / samples_per_iteration(e->basis)), 4 * SAMPLE_ITERATIONS);
        stopping.max_iterations = min64(stopping.max_iterations, affordable);
        stopping.give_up_early = true;
    }
    return stopping;
}

/* After an iteration that did not converge. Outlying rows that the sample missed make it slow, and
 * then all rows are taken. Anything else is put down to rounding. */
static bool improve_preconditioner(struct equations *e, enum cg_end end, bool *improved) {
    int64_t n = e->basis->rows->layout.total;
    bool sampled = e->samples < n;
    bool rounding = !sampled || end != CG_TOO_SLOW;
    *improved = true;
    if (rounding && e->well_conditioned) {
        e->well_conditioned = false;
        e->single = false;
        return build_preconditioner(e, e->samples);
    }
    if (e->single && !e->well_conditioned) {
        e->single = false;
        return true;
    }
    if (rounding && nystrom_can_raise_floor(e->basis))
        return nystrom_raise_floor(e->basis) && build_preconditioner(e, e->samples);
    if (sampled)
        return build_preconditioner(e, n);
    *improved = false;
    return true;
}

/* With every row in its sample, the fit is a Cholesky solve, and may leave what one may. */
static bool accept_as_direct(const struct equations *e, const struct cg_outcome *outcome) {
    const struct linear_settings *settings = e->settings;
    if (!(outcome->residual <= settings->rounding_limit) || settings->solver == &cg_solver)
        return fail_for(e->basis->pool.ctx, MERCER_ERROR_NUMERICAL,
                        BECAUSE(REASON_CENTERS_STOPPED, .iterations = outcome->iterations,
                                .residual = outcome->residual, .tolerance = settings->tolerance));
    e->solution->effort.solver = &cholesky_solver;
    return true;
}

static bool solve_block(struct equations *e, int64_t first, int64_t columns) {
    double means[CG_BLOCK];
    double norms[CG_BLOCK];
    struct cg_outcome outcome;
    bool improved = false;
    do {
        struct cg_problem problem = {
            .a = e->preconditioned, .b = e->y, .stopping = stopping_rule(e), .checkpointed = true};
        if (e->samples < e->basis->rows->layout.total)
            problem.guess = e->guess;
        if (!check_floor(e) || !form_right_hand_sides(e, first, columns, means, norms) ||
            (problem.guess && !form_guess(e, first, columns, means, norms)) ||
            !cg_solve(&problem, columns, e->x, e->r, &outcome))
            return false;
        e->solution->effort.iterations += outcome.iterations;
        if (outcome.end == CG_CONVERGED)
            break;
        if (!improve_preconditioner(e, outcome.end, &improved))
            return false;
    } while (improved);

    /* One column's rounding spoils the directions that all share. */
    if (outcome.end != CG_CONVERGED && columns > 1) {
        bool ok = true;
        for (int64_t c = 0; ok && c < columns; c++)
            ok = solve_block(e, first + c, 1);
        return ok;
    }
    if (outcome.end != CG_CONVERGED && !accept_as_direct(e, &outcome))
        return false;
    for (int64_t c = 0; c < columns; c++)
        store_solution(e, e->group->targets[first + c], c, means[c], norms[c]);
    return true;
}

static bool solve_group(const struct ridge_group *group, void *state) {
    struct equations *e = state;
    struct pool pool = {.ctx = e->basis->pool.ctx};
    int64_t rows = e->basis->rows->layout.count;
    int64_t size = e->count * (min64(group->count, CG_BLOCK) + 1);
    pool_allocate_each(&pool, size,
                       (double **[]){&e->y, &e->guess, &e->x, &e->r, &e->a, &e->image, NULL});
    e->u = NEW(&pool, e->count, double);
    e->group = group;
    e->weight = accurate_total(pool.ctx, rows, group->weights, NULL);
    e->intercept_weight = intercept_weight(pool.ctx, &e->basis->rows->points, group->weights);
    bool exact = nystrom_solver(e->settings)->exact;
    e->well_conditioned = !any_across(
        pool.ctx, exact || !nystrom_well_conditioned(e->basis, e->weight, group->lambda));
    bool iterates = first_sample_size(e) < e->basis->rows->layout.total;
    e->single = e->well_conditioned ||
                !any_across(pool.ctx, !iterates || !nystrom_may_bear_single(e->basis, e->weight,
                                                                            group->lambda));
    e->preconditioned = operator_from_product(&pool, &e->basis->centers.layout, apply, e);
    bool ok = e->preconditioned && build_preconditioner(e, first_sample_size(e));
    for (int64_t first = 0; ok && first < group->count; first += CG_BLOCK)
        ok = solve_block(e, first, min64(CG_BLOCK, group->count - first));
    pool_release(&e->factor_pool);
    pool_release(&pool);
    return ok;
}

bool nystrom_solve(struct nystrom *basis, const struct linear_settings *settings,
                   const struct ridge_problem *problem, struct ridge_solution *solution) {
    context *ctx = basis->pool.ctx;
    struct linear_settings tighter =
        ridge_settings(ctx, basis->rows->layout.count, settings, problem);
    struct equations e = {.basis = basis,
                          .settings = &tighter,
                          .problem = problem,
                          .solution = solution,
                          .count = basis->centers.layout.count,
                          .factor_pool = {.ctx = ctx}};
    solution->effort = (struct linear_effort){.solver = nystrom_solver(settings)};
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = ridge_for_groups(ctx, basis->rows->layout.count, problem, solve_group, &e);
    phase_leave(ctx, outer);
    return ok;
}
