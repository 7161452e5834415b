/* The solvers that factor the matrix: in double precision, or in single with refinement. */
#include "operator/gram.h"
#include "solve/linear/factor.h"
#include "solve/linear/linear.h"

#include <math.h>

enum { MOST_REFINEMENTS = 300, USUAL_REFINEMENTS = 4 };

/* The most of a triangle is at the first or the last rank of the first grid column. The whole
 * square takes addresses. */
static bool fits(const struct linear_problem *problem, const struct factor_type *type) {
    struct placement first = grid_first(problem->place);
    struct placement last = first;
    last.row = last.rows - 1;
    struct estimate estimate = type->estimate(first, problem->traits.order);
    double bytes = fmax(estimate.bytes, type->estimate(last, problem->traits.order).bytes);
    return !estimate.unindexable && bytes <= problem->memory &&
           2 * bytes + estimate.spare <= problem->addresses;
}

static double factor_cost(const struct linear_problem *problem, enum precision precision) {
    double n = (double)problem->traits.order;
    return n * n * n / 3 * (double)precision / (double)DOUBLE +
           problem_triangle(problem) * (problem->traits.entry_cost + FILL_COST * (double)precision);
}

/* A solve with the factor, and its residual. */
static double step_cost(const struct linear_problem *problem) {
    return problem_triangle(problem) *
           (problem_batches(problem) *
                (problem->traits.entry_cost + 4 * (double)SINGLE * READ_COST) +
            8 * (double)problem->columns);
}

static double cholesky_cost(const struct linear_problem *problem) {
    return factor_cost(problem, DOUBLE) + step_cost(problem);
}

/* A step multiplies by a recomputed K, and reads the factor twice. */
static struct estimate estimate_with(const struct linear_problem *problem,
                                     const struct factor_type *type, enum precision precision,
                                     double steps) {
    int64_t n = problem->traits.order;
    struct estimate estimate = type->estimate(problem->place, n);
    struct work step = gram_estimate(problem->place, n, precision, 0, 1, 3 * problem->columns).work;
    step.read = 2 * problem_triangle(problem) * (double)precision;
    estimate.work = work_plus(estimate.work, steps, step);
    return estimate;
}

static bool solve_with(struct linear_run *run, struct factor *factor, bool exact,
                       double affordable) {
    struct pool pool = {.ctx = run->ctx};
    double n = (double)run->problem.traits.order;
    struct attempt attempt = {
        .inverse = factor_inverse(&pool, factor), .exact = exact, .accuracy = EXACT};
    run->solution->effort.flops = n * n * n / 3;
    bool ok = linear_attempt(run, attempt, MOST_REFINEMENTS, affordable);
    pool_release(&pool);
    return ok;
}

static struct bid cholesky_bid(const struct linear_problem *problem, double fallback_cost) {
    (void)fallback_cost;
    return (struct bid){.fits = fits(problem, &dense_factor), .cost = cholesky_cost(problem)};
}

static struct estimate cholesky_solver_estimate(const struct linear_problem *problem,
                                                const struct linear_choice *seen) {
    (void)seen;
    return estimate_with(problem, &dense_factor, DOUBLE, 1);
}

static bool solve_exactly(struct linear_run *run, double fallback_cost) {
    (void)fallback_cost;
    struct factor own = {0};
    struct factor *given = run->system->factor;
    bool ok =
        (given || factor_create(&dense_factor, run->system, run->problem.conditioning, 1, &own)) &&
        solve_with(run, given ? given : &own, true, INFINITY);
    factor_release(&own);
    return ok;
}

const struct linear_solver cholesky_solver = {.name = "cholesky",
                                              .exact = true,
                                              .factors = true,
                                              .bid = cholesky_bid,
                                              .estimate = cholesky_solver_estimate,
                                              .solve = solve_exactly};

/* Each step shrinks the error by about the factor's relative error. Where it does not, this is a
 * doubtful last resort, and so a dear one. */
static struct bid mixed_bid(const struct linear_problem *problem, double fallback_cost) {
    const struct conditioning *conditioning = problem->conditioning;
    double shrink =
        conditioning ? 8 * single_precision_noise(conditioning) / conditioning->smallest_shift : 0;
    double cost = !(shrink < 1)
                      ? 2 * cholesky_cost(problem)
                      : factor_cost(problem, SINGLE) +
                            (2 + problem_digits(problem) / log(4 / shrink)) * step_cost(problem);
    bool pays = !isfinite(fallback_cost) ||
                (problem->traits.order > SMALL_ORDER && cost < 0.9 * fallback_cost);
    return (struct bid){fits(problem, &single_factor), cost,
                        pays ? NULL : "single precision would save little"};
}

static struct estimate mixed_estimate(const struct linear_problem *problem,
                                      const struct linear_choice *seen) {
    (void)seen;
    return estimate_with(problem, &single_factor, SINGLE, USUAL_REFINEMENTS);
}

static bool solve_mixed(struct linear_run *run, double fallback_cost) {
    struct factor factor;
    run->end = CG_INDEFINITE;
    run->excuse = "single precision was too coarse";
    bool ok = factor_create(&single_factor, run->system, run->problem.conditioning,
                            isfinite(fallback_cost) ? 1 : 3, &factor) &&
              (!factor.definite ||
               solve_with(run, &factor, false, 0.5 * fallback_cost / step_cost(&run->problem)));
    factor_release(&factor);
    return ok;
}

const struct linear_solver mixed_solver = {.name = "mixed",
                                           .factors = true,
                                           .bid = mixed_bid,
                                           .estimate = mixed_estimate,
                                           .solve = solve_mixed};
