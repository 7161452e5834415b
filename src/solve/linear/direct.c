/* The solvers that factor the matrix, in n^3 / 3 flops. A factor in double precision gives the
 * answer. One in single precision takes half the time and memory, and preconditions conjugate
 * gradients, which refine its answer in a few steps. */
#include "core/memory/memory.h"
#include "kernel/simd/simd.h"
#include "linalg/cost.h"
#include "solve/linear/factor.h"
#include "solve/linear/linear.h"

#include <math.h>

enum { MOST_REFINEMENTS = 300, USUAL_REFINEMENTS = 4 };

/* The largest part of a triangle lies on the first or the last rank of the first grid column. The
 * untouched upper triangle takes as many addresses again. */
static bool fits(const struct linear_problem *problem, const struct factor_type *type) {
    struct placement first = grid_first(problem->place);
    struct placement last = first;
    last.row = last.rows - 1;
    struct estimate estimate = type->estimate(first, problem->traits.order);
    double bytes = fmax(estimate.bytes, type->estimate(last, problem->traits.order).bytes);
    return !estimate.unindexable && bytes <= problem->memory &&
           2 * bytes + estimate.spare <= problem->addresses;
}

static double factor_entries(const struct linear_problem *problem) {
    return (double)problem->traits.order * (double)problem->traits.order / 2;
}

static bool is_on_device(const struct linear_problem *problem, enum precision precision) {
    return dense_fits_device(problem->place, 2 * factor_entries(problem) * (double)precision);
}

static double factor_cost(const struct linear_problem *problem, enum precision precision) {
    double n = (double)problem->traits.order;
    if (is_on_device(problem, precision))
        return device_matrix_cost(problem->place.device, precision, n * n * n / 3) +
               factor_entries(problem) * 2 * entry_cost(&problem->traits);
    return n * n * n / 3 * (double)precision / (double)DOUBLE +
           factor_entries(problem) * (problem->traits.entry_cost + FILL_COST * (double)precision);
}

/* A solve with the factor, and its residual. */
static double step_cost(const struct linear_problem *problem, enum precision precision) {
    double residual = product_cost(&problem->traits, DOUBLE, 0).exact;
    double reading = factor_entries(problem) * 4 * (double)SINGLE * READ_COST;
    double solving =
        problem_batches(problem) * reading + factor_entries(problem) * 8 * (double)problem->columns;
    if (is_on_device(problem, precision)) /* a triangular solve keeps little of a GPU busy */
        solving *= 4 * device_time_share(problem->place.device, precision);
    return problem_batches(problem) * residual + solving;
}

static double cholesky_cost(const struct linear_problem *problem) {
    return factor_cost(problem, DOUBLE) + step_cost(problem, DOUBLE);
}

/* A step multiplies by a recomputed K, and reads the factor twice. */
static struct estimate estimate_with(const struct linear_problem *problem,
                                     const struct factor_type *type, enum precision precision,
                                     double steps) {
    int64_t n = problem->traits.order;
    struct estimate estimate = type->estimate(problem->place, n);
    struct work step =
        product_estimate(&problem->traits, problem->place, precision, 0, 1, 3 * problem->columns)
            .work;
    if (!is_on_device(problem, precision))
        step.read = 2 * factor_entries(problem) * (double)precision;
    estimate.work = work_plus(estimate.work, steps, step);
    return estimate;
}

static bool solve_with(struct linear_run *run, struct factor *factor, bool exact,
                       double affordable) {
    struct pool pool = {.ctx = run->ctx};
    double n = (double)run->problem.traits.order;
    struct saddle_point_method method = {
        .inverse = factor_inverse(&pool, factor), .exact = exact, .accuracy = EXACT};
    run->solution->effort.flops = n * n * n / 3;
    bool ok = method.inverse && linear_attempt(run, method, MOST_REFINEMENTS, affordable);
    pool_release(&pool);
    return ok;
}

static struct linear_bid cholesky_bid(const struct linear_problem *problem, double fallback_cost) {
    (void)fallback_cost;
    return (struct linear_bid){.fits = fits(problem, &dense_factor),
                               .cost = cholesky_cost(problem)};
}

static struct estimate estimate_cholesky(const struct linear_problem *problem,
                                         const struct linear_choice *seen) {
    (void)seen;
    return estimate_with(problem, &dense_factor, DOUBLE, 1);
}

/* Where the rows are few and the kernel is dear, evaluating K again for the check would take about
 * as long as factoring it. */
static bool keep_small_matrix(struct linear_operator *kernel) {
    enum { LARGEST_KEPT = 2048, DEAR_ENTRY = 100 };
    struct operator_traits traits = operator_traits(kernel);
    double bytes = sizeof(double) * (double)traits.order * (double)(traits.order + TILE);
    if (traits.order > LARGEST_KEPT || !traits.product.has_tiles || traits.tabulated ||
        traits.product.entry_cost < DEAR_ENTRY || !memory_fits(operator_context(kernel), 2 * bytes))
        return true;
    return operator_store(kernel, DOUBLE, bytes);
}

static bool solve_exactly(struct linear_run *run, double fallback_cost) {
    (void)fallback_cost;
    if (run->system->factor)
        return solve_with(run, run->system->factor, true, INFINITY);
    struct factor own = {0};
    bool ok = keep_small_matrix(run->system->kernel) &&
              factor_create(&dense_factor, run->system, run->problem.diagonal, 1, &own) &&
              solve_with(run, &own, true, INFINITY);
    factor_release(&own);
    operator_forget(run->system->kernel);
    return ok;
}

const struct linear_solver cholesky_solver = {.name = "cholesky",
                                              .exact = true,
                                              .factors = true,
                                              .bid = cholesky_bid,
                                              .estimate = estimate_cholesky,
                                              .solve = solve_exactly};

/* Each step shrinks the error by about the factor's relative error. Where that is not below 1, this
 * solver is a doubtful last resort, and is priced high. */
static double mixed_cost(const struct linear_problem *problem) {
    const struct system_diagonal *diagonal = problem->diagonal;
    double shrink = 0;
    if (diagonal)
        shrink = 8 * single_precision_noise(diagonal) / diagonal->smallest_shift;
    if (!(shrink < 1))
        return 2 * cholesky_cost(problem);
    double steps = 2 + problem_digits(problem) / log(4 / shrink);
    return factor_cost(problem, SINGLE) + steps * step_cost(problem, SINGLE);
}

static struct linear_bid mixed_bid(const struct linear_problem *problem, double fallback_cost) {
    struct linear_bid bid = {.fits = fits(problem, &single_factor), .cost = mixed_cost(problem)};
    bool pays = problem->traits.order > SMALL_ORDER && bid.cost < 0.9 * fallback_cost;
    if (isfinite(fallback_cost) && !pays)
        bid.why_not = "single precision would save little";
    return bid;
}

static struct estimate estimate_mixed(const struct linear_problem *problem,
                                      const struct linear_choice *seen) {
    (void)seen;
    return estimate_with(problem, &single_factor, SINGLE, USUAL_REFINEMENTS);
}

static bool solve_mixed(struct linear_run *run, double fallback_cost) {
    struct factor factor;
    run->end = CG_INDEFINITE;
    run->why_not = "single precision was too coarse";
    int attempts = isfinite(fallback_cost) ? 1 : 3;
    bool ok = factor_create(&single_factor, run->system, run->problem.diagonal, attempts, &factor);
    if (ok && factor.definite)
        ok =
            solve_with(run, &factor, false, 0.5 * fallback_cost / step_cost(&run->problem, SINGLE));
    factor_release(&factor);
    return ok;
}

const struct linear_solver mixed_solver = {.name = "mixed",
                                           .factors = true,
                                           .bid = mixed_bid,
                                           .estimate = estimate_mixed,
                                           .solve = solve_mixed};
