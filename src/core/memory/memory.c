#include "core/memory/memory.h"

#include "core/cgroup.h"
#include "core/collective.h"
#include "core/memory/ledger.h"
#include "core/text/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1 << 20, STRICT_OVERCOMMIT = 2 };

/* The number after `key` on the first line that starts with it, or infinity. */
static double number_in_file(const char *path, const char *key) {
    char line[256];
    const char *start = read_line_after(path, key, line, sizeof line);
    const char *end = NULL;
    double number = read_number(start, &end);
    return end == start ? INFINITY : number;
}

double memory_peak(void) {
    /* getrusage() remembers the parent's size from before exec(), so it is the second choice. */
    double peak = number_in_file("/proc/self/status", "VmHWM:");
    if (isfinite(peak))
        return peak * KIB;
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * KIB;
}

double memory_resident(void) {
    double resident = number_in_file("/proc/self/status", "VmRSS:");
    return isfinite(resident) ? resident * KIB : memory_peak();
}

double memory_reserve(int threads) {
    return (16.0 + 12.0 * threads) * MIB;
}

static double number_in_environment(const char *name) {
    const char *text = getenv(name);
    if (!text)
        return INFINITY;
    double value = read_number(text, NULL);
    return value > 0 ? value : INFINITY;
}

/* A job has one of --mem, --mem-per-cpu and --mem-per-gpu, whose variables are in MiB. */
static double slurm_limit(void) {
    double by_node = number_in_environment("SLURM_MEM_PER_NODE");
    double by_cpus =
        number_in_environment("SLURM_MEM_PER_CPU") * number_in_environment("SLURM_CPUS_ON_NODE");
    double by_gpus =
        number_in_environment("SLURM_MEM_PER_GPU") * number_in_environment("SLURM_GPUS_ON_NODE");
    return MIB * fmin(by_node, fmin(by_cpus, by_gpus));
}

static double node_total(context *ctx, double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, ctx->node);
    return value;
}

static void lower_budget(context *ctx, double limit, const char *source) {
    MPI_Allreduce(MPI_IN_PLACE, &limit, 1, MPI_DOUBLE, MPI_MIN, ctx->node);
    if (!ctx->survey.free_source || limit < ctx->survey.free_bytes) {
        ctx->survey.free_bytes = limit;
        ctx->survey.free_source = source;
    }
}

static struct address_limit limit_of(struct rlimit limit, const char *source) {
    struct address_limit found = {.source = source};
    if (limit.rlim_cur != RLIM_INFINITY)
        found.bytes = (double)limit.rlim_cur;
    return found;
}

static bool overcommit_is_strict(struct survey *survey) {
    if (!survey->knows_overcommit)
        survey->strict_overcommit =
            number_in_file("/proc/sys/vm/overcommit_memory", "") == STRICT_OVERCOMMIT;
    survey->knows_overcommit = true;
    return survey->strict_overcommit;
}

/* Strict overcommit counts what ulimit -d does, for the whole node. */
void memory_find_address_limits(context *ctx) {
    struct rlimit size = {.rlim_cur = RLIM_INFINITY};
    struct rlimit data = size;
    getrlimit(RLIMIT_AS, &size);
    getrlimit(RLIMIT_DATA, &data);
    ctx->size_limit = limit_of(size, "ulimit -v");
    ctx->data_limit = limit_of(data, "ulimit -d");
    if (!overcommit_is_strict(&ctx->survey))
        return;
    double unused = number_in_file("/proc/meminfo", "CommitLimit:") -
                    number_in_file("/proc/meminfo", "Committed_AS:");
    double share =
        KIB * (number_in_file("/proc/self/status", "VmData:") + unused / ctx->node_ranks);
    if (ctx->data_limit.bytes == 0 || share < ctx->data_limit.bytes)
        ctx->data_limit =
            (struct address_limit){.bytes = fmax(share, 1), .source = "vm.overcommit_memory=2"};
}

/* The ledger counts the ranks' memory against the budget, so the cgroup's count of it is set aside.
 * That is their anonymous memory, as the pages of their files count as reclaimable. */
static double left_by_cgroup(context *ctx) {
    double anonymous = number_in_file("/proc/self/status", "RssAnon:") * KIB;
    if (!isfinite(anonymous))
        anonymous = memory_resident();
    double own = node_total(ctx, anonymous);
    return fmax(cgroup_memory(own), 1); /* a budget of 0 would be none at all */
}

/* What the ranks allocate or free leaves this as it is, so it holds for the next calls too. */
static void find_budget(context *ctx) {
    double held = node_total(ctx, memory_resident());
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double unused = number_in_file("/proc/meminfo", "MemAvailable:") * KIB;
    lower_budget(ctx, fmin(installed, 0.95 * unused + held), "the machine has free");
    lower_budget(ctx, left_by_cgroup(ctx), "the cgroup has free");
    lower_budget(ctx, slurm_limit(), "SLURM allows");
}

void memory_set_budget(context *ctx, double requested) {
    ctx->whole_need = 0;
    ctx->need_is_guessed = false;
    ctx->host_bytes = 0;
    if (requested > 0) {
        ctx->memory_budget = requested;
        ctx->memory_source = "--memory allows";
        if (!ctx->owns_process)
            ctx->host_bytes = memory_resident();
    } else {
        if (!ctx->survey.free_source)
            find_budget(ctx);
        ctx->memory_budget = ctx->survey.free_bytes;
        ctx->memory_source = ctx->survey.free_source;
    }
    ledger_open(ctx);
}

double memory_need(context *ctx, double bytes) {
    return node_total(ctx, ledger_held(ctx) + memory_reserve(ctx->threads) + bytes);
}

static double address_room(const context *ctx) {
    return ledger_address_room(ctx) - memory_reserve(ctx->threads);
}

double memory_available(context *ctx) {
    double share = (ctx->memory_budget - memory_need(ctx, 0)) / ctx->node_ranks;
    return -largest_across(ctx, -fmin(share, address_room(ctx)));
}

double memory_mappable(context *ctx) {
    return -largest_across(ctx, -address_room(ctx));
}

bool memory_fits(context *ctx, double bytes) {
    return !any_across(ctx,
                       memory_need(ctx, bytes) > ctx->memory_budget || bytes > address_room(ctx));
}

void memory_explain(const context *ctx, double bytes, const char *what, const char *cure,
                    char text[MESSAGE_SIZE]) {
    char whole[96] = "";
    if (ctx->whole_need > 1.02 * bytes)
        snprintf(whole, sizeof whole, ", and the whole job needs about %s%s",
                 show_bytes(ctx->whole_need).text, ctx->need_is_guessed ? " or more" : "");
    snprintf(text, MESSAGE_SIZE, "%s needs %s of memory per node, but %s %s%s; %s", what,
             show_bytes(bytes).text, ctx->memory_source, show_bytes(ctx->memory_budget).text, whole,
             cure);
}

/* memory_need() for bytes that the job cannot do without. */
static double claim(context *ctx, double bytes) {
    ledger_claim(ctx, bytes);
    return memory_need(ctx, bytes);
}

bool memory_require(context *ctx, double bytes, const char *what, const char *cure) {
    double need = claim(ctx, bytes);
    char text[MESSAGE_SIZE];
    if (need > ctx->memory_budget) {
        memory_explain(ctx, need, what, cure, text);
        fail(ctx, MERCER_ERROR_RESOURCE, "%s", text);
    }
    ledger_require_addresses(ctx, bytes + memory_reserve(ctx->threads));
    return agree(ctx);
}

bool memory_require_for(context *ctx, double bytes, struct reason reason) {
    reason.bytes = claim(ctx, bytes);
    if (reason.bytes > ctx->memory_budget)
        fail_for(ctx, MERCER_ERROR_RESOURCE, reason);
    ledger_require_addresses(ctx, bytes + memory_reserve(ctx->threads));
    return agree(ctx);
}
