/* The three linear solvers, and the order in which `auto` tries them. */
#include "solve/linear/linear.h"

#include "core/collective.h"
#include "core/memory.h"
#include "core/progress.h"
#include "core/report.h"
#include "core/text.h"
#include "linalg/cholesky.h"
#include "solve/linear/conditional_variance.h"
#include "solve/linear/resume.h"
#include "solve/linear/saddle_point.h"
#include "solve/linear/strategy.h"

#include <math.h>

#include <string.h>

const char *const solver_names[] = {"auto", "cholesky", "mixed", "cg"};

enum { MOST_ITERATIONS = 5000, MOST_REFINEMENTS = 300 };

struct linear_settings linear_settings_from(const options *opts) {
    struct linear_settings settings = {.tolerance = option_number(opts, "tolerance"),
                                       .max_iterations = option_integer(opts, "max-iterations")};
    for (enum solver solver = SOLVER_AUTO; solver <= SOLVER_CG; solver++)
        if (option_is(opts, "solver", solver_names[solver]))
            settings.solver = solver;
    return settings;
}

void linear_report(context *ctx, const struct linear_solution *solution) {
    report_text(ctx, "solver", solver_names[solution->solver]);
    if (solution->solver != SOLVER_CHOLESKY)
        report_integer(ctx, "iterations", solution->iterations);
    if (solution->flops > 0 && ctx->seconds[PHASE_FACTOR] > 0)
        report_number(ctx, "gflops", solution->flops / ctx->seconds[PHASE_FACTOR] * 1e-9);
}

void linear_warn_of_residual(context *ctx, const struct linear_settings *settings, double residual,
                             const char *shift_option) {
    if (!settings->quiet && residual > settings->tolerance)
        warning(ctx,
                "the residual is %.2g, above the tolerance of %g: the system is ill-conditioned, "
                "and a larger %s would cure that",
                residual, settings->tolerance, shift_option);
}

struct linear_run {
    context *ctx;
    const struct linear_system *system;
    const struct linear_settings *settings;
    const double *y;
    struct linear_solution *solution;
    struct linear_problem problem;
    enum cg_end end; /* of the last attempt */
};

#define TELL(run, ...) ((run)->settings->quiet ? (void)0 : note((run)->ctx, __VA_ARGS__))

struct factored {
    const struct matrix *factor;
    const struct layout *layout;
};

static bool invert_by_factor(void *state, int64_t columns, const double *in, double *out) {
    const struct factored *factored = state;
    memcpy(out, in, (size_t)(factored->layout->count * columns) * sizeof *in);
    return cholesky_solve(factored->factor, factored->layout, columns, out);
}

static bool invert_by_low_rank(void *state, int64_t columns, const double *in, double *out) {
    return low_rank_apply(state, columns, in, out);
}

/* `affordable` is the number of iterations after which another solver is cheaper. */
static bool run_attempt(struct linear_run *run, enum solver solver, struct attempt attempt,
                        double affordable) {
    double n = (double)run->system->gram->size;
    int64_t most = solver == SOLVER_MIXED ? MOST_REFINEMENTS : MOST_ITERATIONS;
    most = run->settings->max_iterations ? run->settings->max_iterations : most;
    attempt.tolerance = run->settings->tolerance;
    attempt.give_up_early = isfinite(affordable);
    attempt.most = (int64_t)fmin((double)most, fmax(affordable, 4));
    run->solution->solver = solver;
    run->solution->flops = solver == SOLVER_CG ? 0 : n * n * n / 3;
    return saddle_point_solve(run->system, &attempt, run->problem.columns, run->y, run->solution,
                              &run->end);
}

static bool only_foresee(struct linear_run *run, struct linear_choice choice) {
    if (run->settings->foresight) {
        *run->settings->foresight = choice;
        run->end = CG_CONVERGED;
    }
    return run->settings->foresight != NULL;
}

static bool try_cholesky(struct linear_run *run) {
    if (only_foresee(run, (struct linear_choice){.solver = SOLVER_CHOLESKY}))
        return true;
    const struct linear_system *system = run->system;
    struct pool pool = {.ctx = run->ctx};
    struct matrix own;
    struct factored factored = {system->factor ? system->factor : &own, system->gram->layout};
    bool ok = (system->factor || linear_factor(&pool, system, &own)) &&
              run_attempt(
                  run, SOLVER_CHOLESKY,
                  (struct attempt){.inverse = invert_by_factor, .state = &factored, .exact = true},
                  INFINITY);
    pool_release(&pool);
    if (ok)
        linear_warn_of_residual(run->ctx, run->settings, run->solution->residual,
                                system->shift_option);
    return ok;
}

static bool try_mixed(struct linear_run *run, double fallback_cost) {
    if (only_foresee(run, (struct linear_choice){.solver = SOLVER_MIXED}))
        return true;
    struct pool pool = {.ctx = run->ctx};
    struct matrix factor;
    struct factored factored = {&factor, run->system->gram->layout};
    struct attempt attempt = {.inverse = invert_by_factor, .state = &factored, .accuracy = EXACT};
    bool definite = false;
    run->end = CG_INDEFINITE;
    run->solution->solver = SOLVER_MIXED;
    bool ok = direct_factor_single(&pool, run->system, run->problem.diagonal,
                                   isfinite(fallback_cost) ? 1 : 3, &factor, &definite) &&
              (!definite || run_attempt(run, SOLVER_MIXED, attempt,
                                        0.5 * fallback_cost / mixed_step_cost(&run->problem)));
    pool_release(&pool);
    return ok;
}

/* Tiles that an earlier solve stored are kept if they suit this one. */
static bool store_tiles(struct linear_run *run, enum precision precision) {
    struct gram *gram = run->system->gram;
    if (!any_across(run->ctx, gram->store_precision != precision))
        return true;
    gram_forget(gram);
    double room = memory_available(run->ctx) - saddle_point_bytes(gram, run->problem.columns);
    return gram_store(gram, precision, room);
}

static bool iterate(struct linear_run *run, struct low_rank *factor,
                    const struct iteration_plan *plan, double fallback_cost) {
    struct gram *gram = run->system->gram;
    if (only_foresee(run, (struct linear_choice){SOLVER_CG, plan->storage, factor->precision,
                                                 factor->rank, plan->iterations}))
        return true;
    if (!low_rank_finish(factor) || !store_tiles(run, plan->storage))
        return false;
    double stored = total_across(run->ctx, gram_stored_share(gram)) / run->ctx->ranks;
    TELL(run,
         "solver: cg, expecting about %.0f iterations with a preconditioner of rank %lld; "
         "%.0f%% of K is stored, in %s precision",
         plan->iterations, (long long)factor->rank, 100 * stored,
         plan->storage == SINGLE ? "single" : "double");
    if (!run->settings->quiet) {
        report_integer(run->ctx, "preconditioner_rank", factor->rank);
        report_number(run->ctx, "stored_share", stored);
    }
    struct attempt attempt = {
        .inverse = invert_by_low_rank, .state = factor, .accuracy = AS_STORED};
    if (!run_attempt(run, SOLVER_CG, attempt, plan->affordable))
        return false;
    if (plan->storage == DOUBLE || isfinite(fallback_cost) || run->end == CG_CONVERGED ||
        run->end == CG_TOO_SLOW)
        return true;
    TELL(run, "solver: no convergence with K in single precision; starting again in double");
    return store_tiles(run, DOUBLE) && run_attempt(run, SOLVER_CG, attempt, INFINITY);
}

static bool try_cg(struct linear_run *run, double fallback_cost, const char **reason) {
    struct low_rank factor = {0};
    struct iteration_plan plan;
    run->end = CG_TOO_SLOW;
    /* The plan counts an earlier solve's tiles as free memory, and may grow into it. */
    struct gram *gram = run->system->gram;
    if (!memory_fits(run->ctx, saddle_point_bytes(gram, run->problem.columns) +
                                   low_rank_bytes(gram->layout->count,
                                                  min64(gram->size, LARGEST_RANK), DOUBLE)))
        gram_forget(gram);
    bool ok = plan_iteration(&run->problem, fallback_cost, &factor, &plan) &&
              (!plan.worthwhile || iterate(run, &factor, &plan, fallback_cost));
    *reason = ok && plan.worthwhile ? "iterating did not reach the tolerance in time"
                                    : "the spectrum falls too slowly for iterating to pay";
    low_rank_release(&factor);
    return ok;
}

static bool fits(const struct linear_run *run, enum precision precision) {
    const struct gram *gram = run->system->gram;
    return !any_across(run->ctx,
                       direct_bytes(gram->grid, gram->size, precision) > run->problem.memory);
}

/* Why `auto` should not even try to iterate, or NULL. */
static const char *reason_not_to_iterate(const struct linear_run *run, double fallback_cost) {
    const struct gram *gram = run->system->gram;
    if (!isfinite(fallback_cost))
        return NULL;
    if (gram->size <= SMALL_ORDER)
        return "the problem is small";
    if (kernel_may_be_indefinite(gram->kernel) && !kernel_is_precomputed(gram->kernel))
        return "only a factorisation shows whether this kernel is positive definite";
    if (iteration_may_pay(&run->problem, fallback_cost))
        return NULL;
    return run->problem.columns > FEW_VECTORS ? "one factorisation serves many targets"
                                              : "the system may be too ill-conditioned to iterate";
}

static bool try_in_turn(struct linear_run *run) {
    bool small = run->system->gram->size <= SMALL_ORDER;
    bool single_fits = fits(run, SINGLE);
    double cholesky = fits(run, DOUBLE) ? cholesky_cost(&run->problem) : INFINITY;
    double mixed = single_fits ? mixed_cost(&run->problem) : INFINITY;
    double fallback = fmin(cholesky, mixed);
    if (single_fits && !isfinite(fallback)) /* a doubtful last resort, and so a dear one */
        fallback = 2 * cholesky_cost(&run->problem);
    const char *reason = reason_not_to_iterate(run, fallback);
    run->end = CG_TOO_SLOW;
    if (any_across(run->ctx, !reason) && !try_cg(run, fallback, &reason))
        return false;
    if (run->end == CG_CONVERGED || !single_fits)
        return true;
    gram_forget(run->system->gram);
    if (!isfinite(cholesky) || (!small && any_across(run->ctx, mixed < 0.9 * cholesky))) {
        TELL(run, "solver: mixed, as %s", reason);
        if (!try_mixed(run, cholesky))
            return false;
        if (run->end == CG_CONVERGED || !isfinite(cholesky))
            return true;
        reason = "single precision was too coarse";
    }
    TELL(run, "solver: cholesky, as %s", reason);
    return try_cholesky(run);
}

static bool refuse_unconverged(const struct linear_run *run) {
    const struct gram *gram = run->system->gram;
    const struct linear_solution *solution = run->solution;
    const char *name = solver_names[solution->solver];
    const char *option = run->system->shift_option;
    struct short_text needed =
        show_bytes(total_across(run->ctx, direct_bytes(gram->grid, gram->size, DOUBLE)));
    if (run->end == CG_INDEFINITE)
        return fail(run->ctx, MERCER_ERROR_NUMERICAL,
                    "the matrix is not positive definite to the precision of %s; use a larger %s, "
                    "check the kernel with 'mercer psd', or use --solver cholesky, which needs %s",
                    name, option, needed.text);
    return fail(run->ctx, MERCER_ERROR_NUMERICAL,
                "%s %s at a residual of %.2g after %lld iterations, short of the tolerance of %g; "
                "use a larger %s or --tolerance%s, or --solver cholesky, which needs %s",
                name, run->end == CG_STALLED ? "stalled" : "stopped", solution->residual,
                (long long)solution->iterations, run->settings->tolerance, option,
                run->end == CG_STALLED ? "" : ", more --max-iterations", needed.text);
}

static bool dispatch(struct linear_run *run) {
    const char *reason = NULL;
    if (run->system->factor || run->settings->solver == SOLVER_CHOLESKY)
        return try_cholesky(run);
    if (run->settings->solver == SOLVER_MIXED)
        return try_mixed(run, INFINITY);
    struct gram *gram = run->system->gram;
    const struct diagonal *diagonal = run->problem.diagonal;
    bool forced = run->settings->solver == SOLVER_CG;
    double share = 0;
    if ((forced || gram->size > SMALL_ORDER) && !conditional_variance_share(gram, &share))
        return false;
    /* The smallest eigenvalues lie some way below the typical conditional variance. */
    run->problem.likely_floor =
        diagonal->smallest_shift + share / 4 * diagonal->trace / (double)gram->size;
    return forced ? try_cg(run, INFINITY, &reason) : try_in_turn(run);
}

static bool solve_afresh(const struct linear_system *system, const struct linear_settings *settings,
                         int64_t columns, const double *y, struct linear_solution *solution) {
    struct gram *gram = system->gram;
    context *ctx = gram->ctx;
    struct pool pool = {.ctx = ctx};
    struct diagonal diagonal;
    struct linear_run run = {
        ctx, system,   settings,
        y,   solution, .problem = {system, &diagonal, columns, .tolerance = settings->tolerance}};
    double workspace = saddle_point_bytes(gram, columns);
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = diagonal_create(&pool, system, &diagonal) &&
              memory_require(ctx, workspace, "solving, even without storing K,",
                             "raise --memory, or use more nodes or fewer rows");
    if (ok) {
        double held = gram_stored_share(gram) * gram_store_bytes(gram, gram->store_precision);
        run.problem.memory = memory_available(ctx) - largest_across(ctx, workspace - held);
        ok = dispatch(&run) && (run.end == CG_CONVERGED || refuse_unconverged(&run));
    }
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}

bool linear_solve(const struct linear_system *system, const struct linear_settings *settings,
                  int64_t columns, const double *y, struct linear_solution *solution) {
    return resume_or_solve(solve_afresh, system, settings, columns, y, solution);
}
