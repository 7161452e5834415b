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

struct job {
    context *ctx;
    const struct linear_system *system;
    const struct linear_settings *settings;
    const double *y;
    struct linear_solution *solution;
    struct outlook outlook;
    enum cg_end end; /* of the last attempt */
};

#define TELL(job, ...) ((job)->settings->quiet ? (void)0 : note((job)->ctx, __VA_ARGS__))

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
static bool run(struct job *job, enum solver solver, struct attempt attempt, double affordable) {
    double n = (double)job->system->gram->size;
    int64_t most = solver == SOLVER_MIXED ? MOST_REFINEMENTS : MOST_ITERATIONS;
    most = job->settings->max_iterations ? job->settings->max_iterations : most;
    attempt.tolerance = job->settings->tolerance;
    attempt.give_up_early = isfinite(affordable);
    attempt.most = (int64_t)fmin((double)most, fmax(affordable, 4));
    job->solution->solver = solver;
    job->solution->flops = solver == SOLVER_CG ? 0 : n * n * n / 3;
    return checked_solve(job->system, &attempt, job->outlook.columns, job->y, job->solution,
                         &job->end);
}

static bool only_foresee(struct job *job, struct linear_choice choice) {
    if (job->settings->foresight) {
        *job->settings->foresight = choice;
        job->end = CG_CONVERGED;
    }
    return job->settings->foresight != NULL;
}

static bool try_cholesky(struct job *job) {
    if (only_foresee(job, (struct linear_choice){.solver = SOLVER_CHOLESKY}))
        return true;
    const struct linear_system *system = job->system;
    struct pool pool = {.ctx = job->ctx};
    struct matrix own;
    struct factored factored = {system->factor ? system->factor : &own, system->gram->layout};
    bool ok = (system->factor || linear_factor(&pool, system, &own)) &&
              run(job, SOLVER_CHOLESKY,
                  (struct attempt){.inverse = invert_by_factor, .state = &factored, .exact = true},
                  INFINITY);
    pool_release(&pool);
    if (ok)
        linear_warn_of_residual(job->ctx, job->settings, job->solution->residual,
                                system->shift_option);
    return ok;
}

static bool try_mixed(struct job *job, double rival_cost) {
    if (only_foresee(job, (struct linear_choice){.solver = SOLVER_MIXED}))
        return true;
    struct pool pool = {.ctx = job->ctx};
    struct matrix factor;
    struct factored factored = {&factor, job->system->gram->layout};
    struct attempt attempt = {.inverse = invert_by_factor, .state = &factored, .accuracy = EXACT};
    bool definite = false;
    job->end = CG_INDEFINITE;
    job->solution->solver = SOLVER_MIXED;
    bool ok = direct_factor_single(&pool, job->system, job->outlook.diagonal,
                                   isfinite(rival_cost) ? 1 : 3, &factor, &definite) &&
              (!definite ||
               run(job, SOLVER_MIXED, attempt, 0.5 * rival_cost / mixed_step_cost(&job->outlook)));
    pool_release(&pool);
    return ok;
}

/* Tiles that an earlier solve stored are kept if they suit this one. */
static bool store_tiles(struct job *job, enum precision precision) {
    struct gram *gram = job->system->gram;
    if (!any_across(job->ctx, gram->store_precision != precision))
        return true;
    gram_forget(gram);
    double room = memory_available(job->ctx) - checked_workspace_bytes(gram, job->outlook.columns);
    return gram_store(gram, precision, room);
}

static bool iterate(struct job *job, struct low_rank *factor, const struct iteration_plan *plan,
                    double rival_cost) {
    struct gram *gram = job->system->gram;
    if (only_foresee(job, (struct linear_choice){SOLVER_CG, plan->storage, factor->precision,
                                                 factor->rank, plan->iterations}))
        return true;
    if (!low_rank_finish(factor) || !store_tiles(job, plan->storage))
        return false;
    double stored = total_across(job->ctx, gram_stored_share(gram)) / job->ctx->ranks;
    TELL(job,
         "solver: cg, expecting about %.0f iterations with a preconditioner of rank %lld; "
         "%.0f%% of K is stored, in %s precision",
         plan->iterations, (long long)factor->rank, 100 * stored,
         plan->storage == SINGLE ? "single" : "double");
    if (!job->settings->quiet) {
        report_integer(job->ctx, "preconditioner_rank", factor->rank);
        report_number(job->ctx, "stored_share", stored);
    }
    struct attempt attempt = {
        .inverse = invert_by_low_rank, .state = factor, .accuracy = AS_STORED};
    if (!run(job, SOLVER_CG, attempt, plan->affordable))
        return false;
    if (plan->storage == DOUBLE || isfinite(rival_cost) || job->end == CG_CONVERGED ||
        job->end == CG_TOO_SLOW)
        return true;
    TELL(job, "solver: no convergence with K in single precision; starting again in double");
    return store_tiles(job, DOUBLE) && run(job, SOLVER_CG, attempt, INFINITY);
}

static bool try_cg(struct job *job, double rival_cost, const char **reason) {
    struct low_rank factor = {0};
    struct iteration_plan plan;
    job->end = CG_TOO_SLOW;
    /* The plan counts an earlier solve's tiles as free memory, and may grow into it. */
    struct gram *gram = job->system->gram;
    if (!memory_fits(job->ctx, checked_workspace_bytes(gram, job->outlook.columns) +
                                   low_rank_bytes(gram->layout->count,
                                                  min64(gram->size, LARGEST_RANK), DOUBLE)))
        gram_forget(gram);
    bool ok = plan_iteration(&job->outlook, rival_cost, &factor, &plan) &&
              (!plan.worthwhile || iterate(job, &factor, &plan, rival_cost));
    *reason = ok && plan.worthwhile ? "iterating did not reach the tolerance in time"
                                    : "the spectrum falls too slowly for iterating to pay";
    low_rank_release(&factor);
    return ok;
}

static bool fits(const struct job *job, enum precision precision) {
    const struct gram *gram = job->system->gram;
    return !any_across(job->ctx,
                       direct_bytes(gram->grid, gram->size, precision) > job->outlook.memory);
}

/* Why `auto` should not even try to iterate, or NULL. */
static const char *reason_not_to_iterate(const struct job *job, double rival_cost) {
    const struct gram *gram = job->system->gram;
    if (!isfinite(rival_cost))
        return NULL;
    if (gram->size <= SMALL_ORDER)
        return "the problem is small";
    if (kernel_may_be_indefinite(gram->kernel) && !kernel_is_precomputed(gram->kernel))
        return "only a factorisation shows whether this kernel is positive definite";
    if (iteration_may_pay(&job->outlook, rival_cost))
        return NULL;
    return job->outlook.columns > FEW_VECTORS ? "one factorisation serves many targets"
                                              : "the system may be too ill-conditioned to iterate";
}

static bool try_in_turn(struct job *job) {
    bool small = job->system->gram->size <= SMALL_ORDER;
    bool single_fits = fits(job, SINGLE);
    double cholesky = fits(job, DOUBLE) ? cholesky_cost(&job->outlook) : INFINITY;
    double mixed = single_fits ? mixed_cost(&job->outlook) : INFINITY;
    double rival = fmin(cholesky, mixed);
    if (single_fits && !isfinite(rival)) /* a doubtful last resort, and so a dear one */
        rival = 2 * cholesky_cost(&job->outlook);
    const char *reason = reason_not_to_iterate(job, rival);
    job->end = CG_TOO_SLOW;
    if (any_across(job->ctx, !reason) && !try_cg(job, rival, &reason))
        return false;
    if (job->end == CG_CONVERGED || !single_fits)
        return true;
    gram_forget(job->system->gram);
    if (!isfinite(cholesky) || (!small && any_across(job->ctx, mixed < 0.9 * cholesky))) {
        TELL(job, "solver: mixed, as %s", reason);
        if (!try_mixed(job, cholesky))
            return false;
        if (job->end == CG_CONVERGED || !isfinite(cholesky))
            return true;
        reason = "single precision was too coarse";
    }
    TELL(job, "solver: cholesky, as %s", reason);
    return try_cholesky(job);
}

static bool refuse_unconverged(const struct job *job) {
    const struct gram *gram = job->system->gram;
    const struct linear_solution *solution = job->solution;
    const char *name = solver_names[solution->solver];
    const char *option = job->system->shift_option;
    struct short_text needed =
        show_bytes(total_across(job->ctx, direct_bytes(gram->grid, gram->size, DOUBLE)));
    if (job->end == CG_INDEFINITE)
        return fail(job->ctx, MERCER_ERROR_NUMERICAL,
                    "the matrix is not positive definite to the precision of %s; use a larger %s, "
                    "check the kernel with 'mercer psd', or use --solver cholesky, which needs %s",
                    name, option, needed.text);
    return fail(job->ctx, MERCER_ERROR_NUMERICAL,
                "%s %s at a residual of %.2g after %lld iterations, short of the tolerance of %g; "
                "use a larger %s or --tolerance%s, or --solver cholesky, which needs %s",
                name, job->end == CG_STALLED ? "stalled" : "stopped", solution->residual,
                (long long)solution->iterations, job->settings->tolerance, option,
                job->end == CG_STALLED ? "" : ", more --max-iterations", needed.text);
}

static bool dispatch(struct job *job) {
    const char *reason = NULL;
    if (job->system->factor || job->settings->solver == SOLVER_CHOLESKY)
        return try_cholesky(job);
    if (job->settings->solver == SOLVER_MIXED)
        return try_mixed(job, INFINITY);
    struct gram *gram = job->system->gram;
    const struct diagonal *diagonal = job->outlook.diagonal;
    bool forced = job->settings->solver == SOLVER_CG;
    double share = 0;
    if ((forced || gram->size > SMALL_ORDER) && !unexplained_share(gram, &share))
        return false;
    /* The smallest eigenvalues lie some way below the typical conditional variance. */
    job->outlook.likely_floor =
        diagonal->smallest_shift + share / 4 * diagonal->trace / (double)gram->size;
    return forced ? try_cg(job, INFINITY, &reason) : try_in_turn(job);
}

static bool solve_afresh(const struct linear_system *system, const struct linear_settings *settings,
                         int64_t columns, const double *y, struct linear_solution *solution) {
    struct gram *gram = system->gram;
    context *ctx = gram->ctx;
    struct pool pool = {.ctx = ctx};
    struct diagonal diagonal;
    struct job job = {
        ctx, system,   settings,
        y,   solution, .outlook = {system, &diagonal, columns, .tolerance = settings->tolerance}};
    double workspace = checked_workspace_bytes(gram, columns);
    enum phase outer = phase_enter(ctx, PHASE_SOLVE);
    bool ok = diagonal_create(&pool, system, &diagonal) &&
              memory_require(ctx, workspace, "solving, even without storing K,",
                             "raise --memory, or use more nodes or fewer rows");
    if (ok) {
        double held = gram_stored_share(gram) * gram_store_bytes(gram, gram->store_precision);
        job.outlook.memory = memory_available(ctx) - largest_across(ctx, workspace - held);
        ok = dispatch(&job) && (job.end == CG_CONVERGED || refuse_unconverged(&job));
    }
    phase_leave(ctx, outer);
    pool_release(&pool);
    return ok;
}

bool linear_solve(const struct linear_system *system, const struct linear_settings *settings,
                  int64_t columns, const double *y, struct linear_solution *solution) {
    return resume_or_solve(solve_afresh, system, settings, columns, y, solution);
}
