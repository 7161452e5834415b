/* Chooses the launch to plan for, and tells the plan. */
#include "plan/plan.h"

#include "commands/fit.h"
#include "core/collective.h"
#include "core/report.h"
#include "core/text.h"
#include "plan/problem.h"
#include "plan/sbatch.h"

#include <math.h>
#include <stdio.h>

enum { MIB = 1 << 20, MOST_NODES = 1 << 16, MOST_CORES = 4096, SCANNED_NODES = 64 };

static bool check_request(const struct invocation *call) {
    const options *opts = call->opts;
    context *ctx = opts->pool.ctx;
    bool sized = option_given(opts, "plan-size");
    if (!option_given(opts, "dry-run") && !option_given(opts, "sbatch"))
        return fail(ctx, MERCER_ERROR_USAGE, "--%s goes with --dry-run or --sbatch; give one too",
                    sized                              ? "plan-size"
                    : option_given(opts, "plan-nodes") ? "plan-nodes"
                                                       : "plan-cores");
    const struct option *instead = option_flagged(opts, OPTION_REPLACES_DATA);
    if (call->count + sized + (instead != NULL) != 1)
        return fail(ctx, MERCER_ERROR_USAGE, "a plan takes either DATA or %s%s%s--plan-size",
                    instead ? "--" : "", instead ? instead->name : "", instead ? " or " : "");
    if (option_integer(opts, "plan-nodes") > MOST_NODES ||
        option_integer(opts, "plan-cores") > MOST_CORES)
        return fail(ctx, MERCER_ERROR_USAGE, "a plan can be for at most %d nodes of %d cores",
                    MOST_NODES, MOST_CORES);
    return !option_given(opts, "sbatch") || sbatch_check(call);
}

static struct launch on_nodes(struct launch launch, int nodes) {
    launch.nodes = nodes;
    launch.ranks = nodes * launch.node_ranks;
    launch.grid_rows = grid_default_rows(launch.ranks);
    return launch;
}

static struct launch this_launch(context *ctx) {
    return (struct launch){.nodes = ctx->nodes,
                           .ranks = ctx->ranks,
                           .node_ranks = (int)largest_across(ctx, ctx->node_ranks),
                           .threads = (int)largest_across(ctx, ctx->threads),
                           .grid_rows =
                               ctx->grid_rows ? ctx->grid_rows : grid_default_rows(ctx->ranks),
                           .budget = -largest_across(ctx, -ctx->memory_budget)};
}

/* Leaves `nodes` 0 where the options leave it open. */
static bool describe_remote(const options *opts, struct launch *launch) {
    context *ctx = opts->pool.ctx;
    int64_t cores = option_given(opts, "plan-cores")
                        ? option_integer(opts, "plan-cores")
                        : (int64_t)launch->node_ranks * launch->threads;
    int64_t threads = max64(1, option_integer(opts, "threads"));
    if (threads > cores)
        return fail(
            ctx, MERCER_ERROR_USAGE,
            "--threads %lld is more than a node's %lld cores; lower it, or raise --plan-cores",
            (long long)threads, (long long)cores);
    launch->threads = narrow(threads);
    launch->node_ranks = narrow(cores / threads);
    *launch = on_nodes(*launch, narrow(option_integer(opts, "plan-nodes")));
    const struct option_value *grid = option_value(opts, "grid");
    if (!grid->given)
        return true;
    double ranks = grid->numbers[0] * grid->numbers[1];
    if (launch->nodes == 0)
        *launch = on_nodes(*launch, (int)fmin(ceil(ranks / launch->node_ranks), MOST_NODES));
    if (ranks != launch->ranks)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--grid %s needs %.0f ranks, but the planned nodes hold %d; leave it out, or "
                    "change one",
                    grid->text, ranks, launch->ranks);
    launch->grid_rows = (int)grid->numbers[0];
    return true;
}

static bool will_do(const struct planned_fit *problem, struct launch launch, int nodes,
                    bool roomy) {
    struct plan plan;
    launch = on_nodes(launch, nodes);
    plan_launch(problem, &launch, &plan);
    return plan.fits && !(roomy && plan.cramped);
}

/* 0 if no number will do. A count with a lopsided grid may fail where a smaller one does not, so
 * bisection is followed by a look at those below. */
static int fewest_nodes(const struct planned_fit *problem, struct launch launch, bool roomy) {
    int enough = 1;
    while (enough <= MOST_NODES && !will_do(problem, launch, enough, roomy))
        enough *= 2;
    if (enough > MOST_NODES)
        return 0;
    for (int short_of = enough / 2; enough - short_of > 1;) {
        int middle = (short_of + enough) / 2;
        *(will_do(problem, launch, middle, roomy) ? &enough : &short_of) = middle;
    }
    int least = (int)max64(enough - enough / 4, enough - SCANNED_NODES);
    while (least < enough && !will_do(problem, launch, least, roomy))
        least++;
    return least;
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
    snprintf(shown.text, sizeof shown.text, "%.*f %s", value < 1 ? 2 : value < 10, value,
             units[u].name);
    return shown;
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

struct outcome {
    struct planned_fit problem;
    struct plan plan;
    int fewest, roomy; /* nodes that fit; and that leave no solver short of memory */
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
    say(ctx, "time:            %s %s, at the %.0f GFlop/s of a core here",
        plan->guessed ? "very roughly" : "about", show_seconds(plan->total_seconds).text,
        outcome->problem.rates.flops * 1e-9);
    for (int s = 0; s < forecast->step_count; s++) {
        const struct forecast_step *step = &forecast->steps[s];
        say(ctx, "  %-14s %s, %s per rank%s%s", step->name, show_seconds(plan->seconds[s]).text,
            show_bytes(forecast->held + step->estimate.bytes).text,
            step->estimate.assumes ? "; assumes " : "",
            step->estimate.assumes ? step->estimate.assumes : "");
    }
}

static void tell(const options *opts, const struct outcome *outcome) {
    context *ctx = opts->pool.ctx;
    const struct workload *problem = &outcome->problem.workload;
    const struct launch *launch = &outcome->plan.launch;
    const struct forecast *forecast = &outcome->plan.forecast;
    say_fn *say = option_is(opts, "report", "-") || option_is(opts, "sbatch", "-") ? note : answer;
    say(ctx, "plan:            %s on %lld row%s of %lld feature%s", opts->command,
        (long long)problem->rows, plural(problem->rows), (long long)problem->features,
        plural(problem->features));
    say(ctx, "launch:          %d node%s, %d rank%s, %d thread%s per rank", launch->nodes,
        plural(launch->nodes), launch->ranks, plural(launch->ranks), launch->threads,
        plural(launch->threads));
    say(ctx, "solver:          %s%s%s", forecast->solver, *forecast->remark ? ", " : "",
        forecast->remark);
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
    const char *written = option_text(fit->opts, "kernel");
    report_integer(ctx, "n", outcome->problem.workload.rows);
    report_integer(ctx, "d", outcome->problem.workload.features);
    report_integer(ctx, "nodes", launch->nodes);
    report_integer(ctx, "ranks", launch->ranks);
    report_integer(ctx, "threads", launch->threads);
    report_set(ctx, "grid",
               json_pack("[i, i]", launch->grid_rows, launch->ranks / launch->grid_rows));
    report_integer(ctx, "block", grid_block(plan->forecast.place, outcome->problem.workload.rows));
    if (written) /* lengths that were bound to imagined points mean nothing */
        report_text(ctx, "kernel",
                    fit->rows ? kernel_text(&fit->model->kernel, &fit->pool, true) : written);
    report_text(ctx, "solver", plan->forecast.solver);
    report_number(ctx, "planned_memory_mb", plan->total_bytes / MIB);
    report_number(ctx, "planned_rank_memory_mb", plan->rank_bytes / MIB);
    report_number(ctx, "planned_node_memory_mb", plan->node_bytes / MIB);
    report_number(ctx, "planned_seconds", plan->total_seconds);
    report_set(ctx, "fits", json_boolean(plan->fits));
    report_set(ctx, "fewest_nodes", outcome->fewest ? json_integer(outcome->fewest) : json_null());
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

bool run_plan(const struct invocation *call) {
    const options *opts = call->opts;
    struct launch launch = this_launch(opts->pool.ctx);
    if (!check_request(call) || (plan_is_remote(opts) && !describe_remote(opts, &launch)))
        return false;
    struct fit fit;
    struct outcome outcome;
    bool ok = problem_measure(call, &fit, &outcome.problem);
    if (ok) {
        struct planned_fit anywhere = outcome.problem; /* the choice holds for this launch only */
        anywhere.workload.choice.solver = NULL;
        outcome.fewest = fewest_nodes(&anywhere, launch, false);
        outcome.roomy = fewest_nodes(&anywhere, launch, true);
        if (launch.nodes == 0)
            launch = on_nodes(launch, outcome.fewest ? outcome.fewest : 1);
        plan_launch(&outcome.problem, &launch, &outcome.plan);
        if (outcome.plan.fits && (outcome.fewest == 0 || outcome.fewest > launch.nodes))
            outcome.fewest = launch.nodes;
        if (!outcome.plan.cramped && outcome.plan.fits)
            outcome.roomy = (int)min64(outcome.roomy, launch.nodes);
        tell(opts, &outcome);
        report_plan(&fit, &outcome);
        if (judge_fit(opts, &outcome) && option_given(opts, "sbatch"))
            sbatch_write(call, &outcome.plan);
    }
    fit_release(&fit);
    return agree(opts->pool.ctx);
}
