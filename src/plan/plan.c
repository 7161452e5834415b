/* Makes the plan, and tells it. */
#include "plan/plan.h"

#include "commands/fit.h"
#include "commands/summary.h"
#include "core/collective.h"
#include "core/report.h"
#include "core/text/text.h"
#include "plan/launch.h"
#include "plan/problem.h"
#include "plan/sbatch.h"

#include <math.h>
#include <stdio.h>

enum { MIB = 1 << 20, MOST_GPUS = 64 };

static bool check_request(const struct invocation *call) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    bool sized = option_given(opts, "plan-size");
    if (!option_given(opts, "dry-run") && !option_given(opts, "sbatch"))
        return fail(ctx, MERCER_ERROR_USAGE, "--%s goes with --dry-run or --sbatch; give one too",
                    option_flagged(opts, OPTION_PLANS)->name);
    if (option_given(opts, "plan-fastest") && option_given(opts, "grid"))
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--plan-fastest and --grid both give the number of ranks; give one");
    const struct option *instead = option_flagged(opts, OPTION_REPLACES_DATA);
    if (instead && (call->count > 0 || sized))
        return fail(ctx, MERCER_ERROR_USAGE, "a plan takes either DATA or --%s or --plan-size",
                    instead->name);
    if (!instead && (call->count > 0) == sized)
        return fail(ctx, MERCER_ERROR_USAGE, "a plan takes either DATA or --plan-size");
    if (option_integer(opts, "plan-nodes") > MOST_NODES ||
        option_integer(opts, "plan-cores") > MOST_CORES)
        return fail(ctx, MERCER_ERROR_USAGE, "a plan can be for at most %d nodes of %d cores",
                    MOST_NODES, MOST_CORES);
    if (option_integer(opts, "plan-gpus") > MOST_GPUS)
        return fail(ctx, MERCER_ERROR_USAGE, "a plan can be for at most %d GPUs a node", MOST_GPUS);
    if (option_given(opts, "sbatch") && !sbatch_check(call))
        return false;
    return fit_check_outputs(opts);
}

static struct short_text show_seconds(double seconds) {
    static const struct {
        double from, size;
        const char *name;
    } units[] = {{172800, 86400, "days"}, {5400, 3600, "h"}, {100, 60, "min"}, {0, 1, "s"}};
    int64_t u = 0;
    while (u + 1 < COUNT_OF(units) && seconds < units[u].from)
        u++;
    struct short_text shown;
    double value = seconds / units[u].size;
    int decimals = 0;
    if (value < 1)
        decimals = 2;
    else if (value < 10)
        decimals = 1;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", decimals, value, units[u].name);
    return shown;
}

struct outcome {
    struct planned_fit problem;
    struct plan plan;
    int fewest; /* nodes that fit; 0 if no number does */
    int roomy;  /* nodes that leave no solver short of memory */
};

typedef void say_fn(context *ctx, const char *format, ...) PRINTF_LIKE(2, 3);

static void tell_costs(context *ctx, say_fn *say, const struct outcome *outcome) {
    const struct plan *plan = &outcome->plan;
    const struct forecast *forecast = &plan->forecast;
    const char *bound = plan->bound ? "at most " : "";
    say(ctx, "memory per rank: %s%s", bound, show_bytes(plan->rank_bytes).text);
    say(ctx, "memory per node: %s%s, where %s %s", bound, show_bytes(plan->node_bytes).text,
        ctx->memory_source, show_bytes(plan->launch.budget).text);
    say(ctx, "memory in all:   %s%s", bound, show_bytes(plan->total_bytes).text);
    if (plan->saved_bytes > 0)
        say(ctx, "checkpoint:      up to %s", show_bytes(plan->saved_bytes).text);
    else
        say(ctx, "checkpoint:      next to nothing");
    const char *rated = "a core here";
    if (option_given(outcome->problem.opts, "plan-gflops"))
        rated = "--plan-gflops";
    say(ctx, "time:            %s %s, at the %.0f GFlop/s of %s",
        plan->guessed ? "very roughly" : "about", show_seconds(plan->total_seconds).text,
        outcome->problem.rates.flops * 1e-9, rated);
    for (int s = 0; s < forecast->step_count; s++) {
        const struct forecast_step *step = &forecast->steps[s];
        char assumption[160] = "";
        if (step->estimate.assumes)
            snprintf(assumption, sizeof assumption, "; assumes %s", step->estimate.assumes);
        say(ctx, "  %-14s %s, %s per rank%s", step->name, show_seconds(plan->seconds[s]).text,
            show_bytes(step_bytes(step)).text, assumption);
    }
}

static void tell(const options *opts, const struct outcome *outcome) {
    context *ctx = opts->pool.ctx;
    const struct workload *problem = &outcome->problem.workload;
    const struct launch *launch = &outcome->plan.launch;
    const struct forecast *forecast = &outcome->plan.forecast;
    bool output_is_taken = option_is(opts, "report", "-") || option_is(opts, "sbatch", "-");
    say_fn *say = output_is_taken ? note : answer;
    say(ctx, "plan:            %s on %lld row%s of %lld feature%s", opts->command,
        (long long)problem->rows, plural(problem->rows), (long long)problem->features,
        plural(problem->features));
    say(ctx, "launch:          %d node%s, %d rank%s, %d thread%s per rank", launch->nodes,
        plural(launch->nodes), launch->ranks, plural(launch->ranks), launch->threads,
        plural(launch->threads));
    if (launch->has_gpus)
        say(ctx, "device:          a GPU for each rank, timed as an H100 with 80 GB");
    if (*forecast->remark)
        say(ctx, "solver:          %s, %s", forecast->solver, forecast->remark);
    else
        say(ctx, "solver:          %s", forecast->solver);
    say(ctx, "grid:            %dx%d", launch->grid_rows, launch->ranks / launch->grid_rows);
    say(ctx, "block:           %lld", (long long)grid_block(forecast->place, problem->rows));
    tell_costs(ctx, say, outcome);
    if (outcome->fewest == 0)
        say(ctx, "fewest nodes:    none; %d of these would not do", MOST_NODES);
    else if (outcome->roomy > outcome->fewest)
        say(ctx, "fewest nodes:    %d; from %d on, memory does not hold the solver back",
            outcome->fewest, outcome->roomy);
    else
        say(ctx, "fewest nodes:    %d", outcome->fewest);
    if (option_given(opts, "test") && option_given(opts, "plan-size"))
        warning(ctx, "the plan leaves out the rows of --test, as --plan-size reads no file");
}

static void report_plan(struct fit *fit, const struct outcome *outcome) {
    context *ctx = fit->ctx;
    const struct plan *plan = &outcome->plan;
    const struct launch *launch = &plan->launch;
    const char *written = plan->forecast.ignores_kernel ? NULL : option_text(fit->opts, "kernel");
    report_integer(ctx, "n", outcome->problem.workload.rows);
    report_integer(ctx, "d", outcome->problem.workload.features);
    report_integer(ctx, "nodes", launch->nodes);
    report_integer(ctx, "ranks", launch->ranks);
    report_integer(ctx, "threads", launch->threads);
    report_set(ctx, "grid",
               json_pack("[i, i]", launch->grid_rows, launch->ranks / launch->grid_rows));
    report_integer(ctx, "block", grid_block(plan->forecast.place, outcome->problem.workload.rows));
    if (written && fit->rows)
        report_text(ctx, "kernel", kernel_text(&fit->model->kernel, &fit->pool, true));
    else if (written) /* lengths that were bound to imagined points mean nothing */
        report_text(ctx, "kernel", written);
    report_integer(ctx, "planned_gpus", launch->has_gpus ? launch->ranks : 0);
    report_text(ctx, "solver", plan->forecast.solver);
    report_number(ctx, "planned_memory_mb", plan->total_bytes / MIB);
    report_number(ctx, "planned_rank_memory_mb", plan->rank_bytes / MIB);
    report_number(ctx, "planned_node_memory_mb", plan->node_bytes / MIB);
    report_number(ctx, "planned_checkpoint_mb", plan->saved_bytes / MIB);
    report_number(ctx, "planned_seconds", plan->total_seconds);
    report_set(ctx, "fits", json_boolean(plan->fits));
    if (outcome->fewest > 0)
        report_integer(ctx, "fewest_nodes", outcome->fewest);
    else
        report_set(ctx, "fewest_nodes", json_null());
}

/* A plan that does not fit is still an answer, but a job for it could only fail. */
static bool judge_fit(const options *opts, const struct outcome *outcome) {
    const struct plan *plan = &outcome->plan;
    char cause[160] = "ScaLAPACK cannot index so large an eigenproblem on so few ranks";
    char cure[80] = "use fewer rows, fewer ranks with more --threads, or more --memory";
    if (plan->fits)
        return true;
    if (plan->asked_bytes > plan->launch.budget)
        snprintf(cause, sizeof cause, "it needs %s per node with its reserve, but %s %s",
                 show_bytes(plan->asked_bytes).text, opts->pool.ctx->memory_source,
                 show_bytes(plan->launch.budget).text);
    if (outcome->fewest > plan->launch.nodes)
        snprintf(cure, sizeof cure, "use %d nodes", outcome->fewest);
    if (option_given(opts, "sbatch"))
        return fail(opts->pool.ctx, MERCER_ERROR_RESOURCE, "the job would not fit: %s; %s", cause,
                    cure);
    warning(opts->pool.ctx, "this would not fit: %s; %s", cause, cure);
    return true;
}

static void plan_for(struct launch launch, struct outcome *outcome) {
    struct planned_fit anywhere = outcome->problem; /* the choice holds for this launch only */
    anywhere.workload.choice.solver = NULL;
    outcome->fewest = launch_fewest_nodes(&anywhere, launch, false);
    outcome->roomy = launch_fewest_nodes(&anywhere, launch, true);
    if (launch.nodes == 0)
        launch = launch_on_nodes(launch, (int)max64(outcome->fewest, 1));
    plan_launch(&outcome->problem, &launch, &outcome->plan);
    if (outcome->plan.fits && (outcome->fewest == 0 || outcome->fewest > launch.nodes))
        outcome->fewest = launch.nodes;
    if (!outcome->plan.short_of_memory && outcome->plan.fits)
        outcome->roomy = (int)min64(outcome->roomy, launch.nodes);
}

/* A rank per core is the default, so a better division is taken only when asked for. */
static void plan_with_threads(const options *opts, struct launch launch, struct outcome *outcome) {
    bool open = option_given(opts, "plan-cores") && !option_given(opts, "threads") &&
                !option_given(opts, "grid") && !launch.has_gpus;
    struct launch fastest = launch;
    if (open)
        fastest = launch_fastest(&outcome->problem, launch);
    plan_for(fastest, outcome);
    if (fastest.threads == launch.threads || option_given(opts, "plan-fastest"))
        return;
    struct plan better = outcome->plan;
    plan_for(launch, outcome);
    warning(opts->pool.ctx,
            "by the model, %d node%s with %d rank%s of %d threads each would take %s; add "
            "--plan-fastest to plan for that, or --threads 1 to keep a rank per core",
            better.launch.nodes, plural(better.launch.nodes), fastest.node_ranks,
            plural(fastest.node_ranks), fastest.threads, show_seconds(better.total_seconds).text);
}

bool run_plan(const struct invocation *call) {
    const options *opts = call->opts;
    struct launch launch;
    if (!check_request(call) || !launch_from_options(opts, &launch))
        return false;
    struct fit fit;
    struct outcome outcome;
    if (problem_measure(call, &fit, &outcome.problem)) {
        plan_with_threads(opts, launch, &outcome);
        tell(opts, &outcome);
        report_plan(&fit, &outcome);
        if (judge_fit(opts, &outcome) && option_given(opts, "sbatch"))
            sbatch_write(call, &outcome.plan);
    }
    fit_release(&fit);
    return agree(opts->pool.ctx);
}
