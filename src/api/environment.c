#include "api/environment.h"

#include "api/agreement.h"
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/text/text.h"
#include "linalg/threads.h"
#include "plan/problem.h"

#include <ctype.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 4096, LARGEST_BLOCK = 1 << 16, LEAST_STACK = 256 << 10 };

/* The first two numbers in a file; 0 for what is not there. */
static void read_pair(const char *path, double pair[2]) {
    char line[128];
    const char *rest = read_line_after(path, "", line, sizeof line);
    pair[0] = read_number(rest, &rest);
    pair[1] = read_number(rest, NULL);
}

/* A container's processor quota, under cgroup v2 or v1. */
static double quota_cores(void) {
    double quota[2];
    double period[2];
    read_pair("/sys/fs/cgroup/cpu.max", quota);
    if (quota[0] > 0 && quota[1] > 0)
        return quota[0] / quota[1];
    read_pair("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota);
    read_pair("/sys/fs/cgroup/cpu/cpu.cfs_period_us", period);
    return quota[0] > 0 && period[0] > 0 ? quota[0] / period[0] : INFINITY;
}

/* A core is known by its first hardware thread; the BLAS gains nothing from the others. */
static int core_of(int cpu) {
    char path[96];
    double siblings[2];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    read_pair(path, siblings);
    return siblings[0] > 0 || siblings[1] != 0 || cpu == 0 ? (int)siblings[0] % CPU_SETSIZE : cpu;
}

/* Marks the cores that this rank may run on, and counts their hardware threads. */
static int own_cores(int cores[CPU_SETSIZE]) {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    sched_getaffinity(0, sizeof mask, &mask);
    /* Under OMP_PROC_BIND the mask has shrunk to the first place. */
    for (int place = 0; place < omp_get_num_places(); place++) {
        int cpus[CPU_SETSIZE];
        int count = omp_get_place_num_procs(place);
        if (count <= CPU_SETSIZE)
            omp_get_place_proc_ids(place, cpus);
        for (int i = 0; count <= CPU_SETSIZE && i < count; i++)
            CPU_SET((size_t)cpus[i], &mask);
    }
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET((size_t)cpu, &mask))
            cores[core_of(cpu)] = 1;
    return CPU_COUNT(&mask);
}

/* In a plan for other nodes, --grid and --threads describe those and not this launch. */
static const struct option_value *launch_option(const options *opts, const char *name) {
    static const struct option_value absent = {0};
    return plan_is_remote(opts) ? &absent : option_value(opts, name);
}

/* A size in OpenMP's notation, whose plain unit is the kilobyte. */
static bool is_small_stack(const char *size) {
    char *unit = NULL;
    double number = strtod(size, &unit);
    int letter = toupper((unsigned char)unit[strspn(unit, " \t")]);
    int power = letter == 'B' ? 0 : letter == 'M' ? 2 : letter == 'G' ? 3 : 1;
    return number > 0 && ldexp(number, 10 * power) < LEAST_STACK;
}

/* OpenBLAS waits for ever for threads that it asked for and did not get. So no more are asked for
 * than OpenMP will give, and can run. */
static int obtainable_threads(context *ctx, int wanted) {
    const char *variable = getenv("OMP_STACKSIZE") ? "OMP_STACKSIZE" : "GOMP_STACKSIZE";
    const char *stack = getenv(variable);
    bool may_fork = omp_get_active_level() < omp_get_max_active_levels();
    int threads = may_fork ? (int)min64(wanted, omp_get_thread_limit()) : 1;
    bool cramped = threads > 1 && stack && is_small_stack(stack);
    if (any_across(ctx, cramped))
        warning(ctx,
                "%s leaves threads too small a stack, so each rank uses only one; unset it, or "
                "make it at least %dK",
                variable, LEAST_STACK >> 10);
    return cramped ? 1 : threads;
}

static void choose_threads(const options *opts, int outer_threads) {
    context *ctx = opts->pool.ctx;
    int own[CPU_SETSIZE] = {0};
    int sharers[CPU_SETSIZE];
    int hardware_threads = own_cores(own);
    MPI_Allreduce(own, sharers, CPU_SETSIZE, MPI_INT, MPI_SUM, ctx->node);
    double share = 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        share += own[core] ? 1.0 / sharers[core] : 0;
    share = fmin(share, ceil(quota_cores()) / ctx->node_ranks);
    int64_t threads = launch_option(opts, "threads")->given ? option_integer(opts, "threads") : 0;
    if (threads == 0 && getenv("OMP_NUM_THREADS"))
        threads = outer_threads;
    if (threads == 0)
        threads = min64(outer_threads, max64(1, (int64_t)(share + 1e-6)));
    omp_set_dynamic(0);
    omp_set_max_active_levels((int)min64(omp_get_max_active_levels(), 1));
    ctx->threads = obtainable_threads(ctx, (int)min64(threads, MOST_THREADS));
    if (any_across(ctx, ctx->threads > hardware_threads && hardware_threads > 0))
        warning(ctx,
                "%d threads share the %d core%s that a rank may use, which is slow; use fewer, or "
                "give ranks more cores (mpirun --bind-to none, srun --cpus-per-task)",
                ctx->threads, hardware_threads, hardware_threads == 1 ? "" : "s");
    omp_set_num_threads(ctx->threads);
}

static bool choose_grid(const options *opts) {
    context *ctx = opts->pool.ctx;
    const struct option_value *grid = launch_option(opts, "grid");
    if (grid->given && grid->numbers[0] * grid->numbers[1] != ctx->ranks)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "--grid %s needs %.0f ranks, but there %s %d; leave it out, or change one",
                    grid->text, grid->numbers[0] * grid->numbers[1], ctx->ranks == 1 ? "is" : "are",
                    ctx->ranks);
    if (option_integer(opts, "block") > LARGEST_BLOCK)
        return fail(ctx, MERCER_ERROR_USAGE, "--block can be at most %d; 64 to 256 is usual",
                    LARGEST_BLOCK);
    ctx->grid_rows = grid->given ? (int)grid->numbers[0] : 0;
    ctx->block = (int)option_integer(opts, "block");
    return true;
}

bool environment_enter(const options *opts, struct host_threads *host) {
    context *ctx = opts->pool.ctx;
    clear_error(ctx);
    ctx->stop_requested = false;
    ctx->seed = (uint64_t)option_integer(opts, "seed");
    *host = (struct host_threads){omp_get_max_threads(), blas_set_threads(1), omp_get_dynamic(),
                                  omp_get_max_active_levels()};
    if (!options_agree(opts))
        return false;
    choose_threads(opts, host->openmp);
    memory_find_address_limits(ctx);
    memory_set_budget(ctx, option_number(opts, "memory"));
    choose_grid(opts);
    return agree(ctx);
}

mercer_status environment_leave(context *ctx, struct host_threads host) {
    blas_set_threads(host.blas);
    omp_set_num_threads(host.openmp);
    omp_set_dynamic(host.dynamic);
    omp_set_max_active_levels(host.levels);
    return ctx->status;
}
