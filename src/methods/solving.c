#include "methods/solving.h"

#include "core/report.h"
#include "solve/linear/linear.h"
#include "solve/linear/preconditioner/preconditioner.h"
#include "solve/residual.h"

#define PRECONDITIONER_CHOICE(name, text) "|" text

const struct option linear_options[] = {
    {"solver", OPTION_CHOICE, "auto" LINEAR_SOLVERS(SOLVER_CHOICE), "auto", GROUP_RUNNING,
     .help = "how to solve linear systems", .flags = OPTION_INCIDENTAL},
    {"preconditioner", OPTION_CHOICE, "auto" PRECONDITIONERS(PRECONDITIONER_CHOICE), "auto",
     GROUP_RUNNING, .help = "that of --solver cg, which it selects", .flags = OPTION_INCIDENTAL},
    TOLERANCE_OPTION,
    {0}};

double rounding_limit_from(const options *opts) {
    return option_given(opts, "tolerance") ? option_number(opts, "tolerance") : ROUNDING_LIMIT;
}

struct linear_settings linear_settings_from(const options *opts) {
    struct linear_settings settings = {
        .solver = linear_solver_named(option_text(opts, "solver")),
        .preconditioner = preconditioner_named(option_text(opts, "preconditioner")),
        .tolerance = option_number(opts, "tolerance"),
        .rounding_limit = rounding_limit_from(opts),
        .max_iterations = option_integer(opts, "max-iterations")};
    if (settings.preconditioner && !settings.solver) /* no other solver would use it */
        settings.solver = &cg_solver;
    return settings;
}

bool check_preconditioner(const options *opts) {
    struct linear_settings settings = linear_settings_from(opts);
    if (!settings.preconditioner)
        return true;
    if (option_given(opts, "centers"))
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--centers has a preconditioner of its own; leave out --preconditioner");
    if (settings.solver && settings.solver->factors)
        return fail(
            opts->pool.ctx, MERCER_ERROR_USAGE,
            "--solver %s takes no preconditioner; leave out --preconditioner, or use --solver cg",
            settings.solver->name);
    return true;
}

/* With centres, every solver iterates. */
bool check_linear_options(const options *opts) {
    struct linear_settings settings = linear_settings_from(opts);
    bool direct = settings.solver && settings.solver->exact && !option_given(opts, "centers");
    if (direct && settings.max_iterations)
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--solver %s does not iterate; leave out --max-iterations",
                    settings.solver->name);
    return check_preconditioner(opts);
}

bool shift_is_lambda(struct fit *fit, double *shift) {
    bool written = option_given(fit->opts, "lambda");
    if (!learner_searches(fit->opts))
        *shift = written ? option_number(fit->opts, "lambda") : fit->pilot.lambda;
    return true;
}

void linear_report(context *ctx, const struct linear_effort *effort) {
    report_text(ctx, "solver", effort->solver->name);
    if (!effort->solver->exact)
        report_integer(ctx, "iterations", effort->iterations);
    if (effort->flops > 0 && ctx->seconds[PHASE_FACTOR] > 0)
        report_number(ctx, "gflops", effort->flops / ctx->seconds[PHASE_FACTOR] * 1e-9);
}
