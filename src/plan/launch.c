#include "plan/launch.h"

#include "commands/summary.h"
#include "core/collective.h"
#include "plan/problem.h"

#include <math.h>

/* The model knows no cost of threading, so a rank is kept to about one memory domain, and is made
 * wider only for a clear gain. */
enum { SCANNED_NODES = 64, MOST_THREADS = 16 };
static const double clear_gain = 1.1;

/* The cores that a rank with a GPU is given, where a node's are not known. */
enum { THREADS_BESIDE_GPU = 8 };

struct launch launch_on_nodes(struct launch launch, int nodes) {
    launch.nodes = nodes;
    launch.ranks = nodes * launch.node_ranks;
    launch.grid_rows = grid_default_rows(launch.ranks);
    return launch;
}

static struct launch this_launch(context *ctx) {
    struct launch launch = {
        .nodes = ctx->nodes, .ranks = ctx->ranks, .grid_rows = grid_placement(ctx).rows};
    launch.node_ranks = (int)largest_across(ctx, ctx->node_ranks);
    launch.threads = (int)largest_across(ctx, ctx->threads);
    launch.budget = -largest_across(ctx, -ctx->memory_budget);
    return launch;
}

static bool describe_remote(const options *opts, struct launch *launch) {
    context *ctx = opts->pool.ctx;
    int64_t cores = (int64_t)launch->node_ranks * launch->threads;
    if (option_given(opts, "plan-cores"))
        cores = option_integer(opts, "plan-cores");
    int64_t gpus = option_integer(opts, "plan-gpus");
    int64_t threads = max64(1, option_integer(opts, "threads"));
    if (gpus > 0 && !option_given(opts, "plan-cores"))
        cores = gpus * (option_given(opts, "threads") ? threads : THREADS_BESIDE_GPU);
    if (gpus > 0 && !option_given(opts, "threads"))
        threads = max64(1, cores / gpus);
    if (gpus * threads > cores)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%lld GPUs need a rank each, of %lld thread%s, but a node has %lld cores; "
                    "lower --plan-gpus or --threads, or raise --plan-cores",
                    (long long)gpus, (long long)threads, plural(threads), (long long)cores);
    if (threads > cores)
        return fail(
            ctx, MERCER_ERROR_USAGE,
            "--threads %lld is more than a node's %lld cores; lower it, or raise --plan-cores",
            (long long)threads, (long long)cores);
    launch->threads = narrow(threads);
    launch->node_ranks = narrow(gpus > 0 ? gpus : cores / threads);
    *launch = launch_on_nodes(*launch, narrow(option_integer(opts, "plan-nodes")));
    const struct option_value *grid = option_value(opts, "grid");
    if (!grid->given)
        return true;
    double ranks = grid->numbers[0] * grid->numbers[1];
    if (launch->nodes == 0)
        *launch = launch_on_nodes(*launch, (int)fmin(ceil(ranks / launch->node_ranks), MOST_NODES));
    if (ranks != launch->ranks)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--grid %s needs %.0f ranks, but the planned nodes hold %d; leave it out, or "
                    "change one",
                    grid->text, ranks, launch->ranks);
    launch->grid_rows = (int)grid->numbers[0];
    return true;
}

bool launch_from_options(const options *opts, struct launch *launch) {
    *launch = this_launch(opts->pool.ctx);
    launch->has_gpus = option_given(opts, "plan-gpus") || option_is(opts, "device", "gpu");
    if (launch->has_gpus && option_is(opts, "device", "cpu"))
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "--plan-gpus plans for GPUs that --device cpu would not use; give one");
    if (launch->has_gpus && plan_is_remote(opts) && !option_given(opts, "plan-gpus"))
        return fail(opts->pool.ctx, MERCER_ERROR_USAGE,
                    "a plan for other nodes with --device gpu needs their GPUs; add --plan-gpus G");
    return !plan_is_remote(opts) || describe_remote(opts, launch);
}

static bool will_do(const struct planned_fit *problem, struct launch launch, int nodes,
                    bool roomy) {
    struct plan plan;
    launch = launch_on_nodes(launch, nodes);
    plan_launch(problem, &launch, &plan);
    return plan.fits && !(roomy && plan.short_of_memory);
}

/* A count with a lopsided grid may fail where a smaller one does not, so bisection is followed by a
 * look at those below. */
int launch_fewest_nodes(const struct planned_fit *problem, struct launch launch, bool roomy) {
    int enough = 1;
    while (enough <= MOST_NODES && !will_do(problem, launch, enough, roomy))
        enough *= 2;
    if (enough > MOST_NODES)
        return 0;
    int too_few = enough / 2;
    while (enough - too_few > 1) {
        int middle = (too_few + enough) / 2;
        if (will_do(problem, launch, middle, roomy))
            enough = middle;
        else
            too_few = middle;
    }
    for (int nodes = enough - (int)min64(enough / 4, SCANNED_NODES); nodes < enough; nodes++)
        if (will_do(problem, launch, nodes, roomy))
            return nodes;
    return enough;
}

/* Infinite if it does not fit. */
static double node_seconds(const struct planned_fit *problem, struct launch launch) {
    int nodes = launch.nodes;
    if (nodes == 0)
        nodes = (int)max64(1, launch_fewest_nodes(problem, launch, false));
    struct plan plan;
    launch = launch_on_nodes(launch, nodes);
    plan_launch(problem, &launch, &plan);
    return plan.fits ? plan.total_seconds * launch.nodes : INFINITY;
}

struct launch launch_fastest(const struct planned_fit *problem, struct launch launch) {
    int cores = launch.node_ranks * launch.threads;
    struct launch divisions[MOST_THREADS];
    double costs[MOST_THREADS];
    double least = INFINITY;
    int count = 0;
    for (int threads = 1; threads <= MOST_THREADS; threads++) {
        if (cores % threads != 0)
            continue;
        launch.threads = threads;
        launch.node_ranks = cores / threads;
        divisions[count] = launch_on_nodes(launch, launch.nodes);
        costs[count] = node_seconds(problem, divisions[count]);
        least = fmin(least, costs[count]);
        count++;
    }
    for (int k = 0; k < count - 1; k++)
        if (costs[k] <= clear_gain * least)
            return divisions[k];
    return divisions[count - 1];
}
