#include "api/environment.h"

#include "api/agreement.h"
#include "api/cores.h"
#include "core/collective.h"
#include "core/memory/memory.h"
#include "core/progress.h"
#include "device/device.h"
#include "linalg/blas/threads.h"
#include "plan/problem.h"

#include <ctype.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 4096, LARGEST_BLOCK = 1 << 16, LEAST_STACK = 256 << 10 };

static const double survey_seconds = 0.1;

/* In a plan for other nodes, --grid and --threads describe those and not this launch. */
static const struct option_value *launch_option(const options *opts, const char *name) {
    static const struct option_value absent = {0};
    if (plan_is_remote(opts))
        return &absent;
    return option_value(opts, name);
}

/* A size in OpenMP's notation, whose plain unit is the kilobyte. */
static bool is_small_stack(const char *size) {
    char *unit = NULL;
    double number = strtod(size, &unit);
    int letter = toupper((unsigned char)unit[strspn(unit, " \t")]);
    double unit_bytes = 1 << 10;
    if (letter == 'B')
        unit_bytes = 1;
    else if (letter == 'M')
        unit_bytes = 1 << 20;
    else if (letter == 'G')
        unit_bytes = 1 << 30;
    return number > 0 && number * unit_bytes < LEAST_STACK;
}

/* OpenBLAS waits for ever for threads that it asked for and did not get. So no more are asked for
 * than OpenMP will give, and can run. */
static int obtainable_threads(context *ctx, int wanted) {
    const char *variable = "OMP_STACKSIZE";
    if (!getenv(variable))
        variable = "GOMP_STACKSIZE";
    const char *stack = getenv(variable);
    bool may_fork = omp_get_active_level() < omp_get_max_active_levels();
    int threads = 1;
    if (may_fork)
        threads = (int)min64(wanted, omp_get_thread_limit());
    bool lacks_stack = threads > 1 && stack && is_small_stack(stack);
    if (any_across(ctx, lacks_stack))
        warning(ctx,
                "%s leaves threads too small a stack, so each rank uses only one; unset it, or "
                "make it at least %dK",
                variable, LEAST_STACK >> 10);
    return lacks_stack ? 1 : threads;
}

static int granted_thread_level(void) {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    return level;
}

/* MPI may grant less than it was asked for, and a plain MPI_Init() asks for a single thread. */
static int threads_that_mpi_allows(context *ctx, int wanted) {
    bool forbidden = wanted > 1 && granted_thread_level() < MPI_THREAD_FUNNELED;
    if (any_across(ctx, forbidden))
        warning(ctx, "MPI has granted only MPI_THREAD_SINGLE, so each rank uses one thread; start "
                     "MPI with MPI_THREAD_FUNNELED, or run a rank on each core with --threads 1");
    return forbidden ? 1 : wanted;
}

bool environment_admits_thread(context *ctx) {
    int is_main = 0;
    MPI_Is_thread_main(&is_main);
    if (is_main || granted_thread_level() >= MPI_THREAD_SERIALIZED)
        return true;
    if (ctx) {
        clear_error(ctx);
        fail(ctx, MERCER_ERROR_USAGE,
             "MPI has granted calls only to the thread that started it; call from that thread, or "
             "start MPI with MPI_THREAD_SERIALIZED");
    }
    return false;
}

static void choose_threads(const options *opts, int outer_threads) {
    context *ctx = opts->pool.ctx;
    int64_t threads = 0;
    if (launch_option(opts, "threads")->given)
        threads = option_integer(opts, "threads");
    if (threads == 0 && getenv("OMP_NUM_THREADS"))
        threads = outer_threads;
    if (threads == 0)
        threads = min64(outer_threads, max64(1, (int64_t)(ctx->survey.core_share + 1e-6)));
    omp_set_dynamic(0);
    omp_set_max_active_levels((int)min64(omp_get_max_active_levels(), 1));
    int allowed = threads_that_mpi_allows(ctx, (int)min64(threads, MOST_THREADS));
    ctx->threads = obtainable_threads(ctx, allowed);
    int hardware_threads = ctx->survey.hardware_threads;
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
    ctx->grid_rows = 0;
    if (grid->given)
        ctx->grid_rows = (int)grid->numbers[0];
    ctx->block = (int)option_integer(opts, "block");
    return true;
}

/* A plan only imagines its GPUs. */
static enum device_wish wish_for_device(const options *opts) {
    if (option_flagged(opts, OPTION_PLANS) || option_is(opts, "device", "cpu"))
        return WISH_CPU;
    return option_is(opts, "device", "gpu") ? WISH_GPU : WISH_AUTO;
}

static void forget_old_survey(context *ctx) {
    double now = wall_seconds();
    if (any_across(ctx, now > ctx->survey.began + survey_seconds))
        ctx->survey = (struct survey){.began = now};
}

bool environment_enter(const options *opts, struct host_threads *host) {
    context *ctx = opts->pool.ctx;
    clear_error(ctx);
    ctx->stop_requested = false;
    ctx->seed = (uint64_t)option_integer(opts, "seed");
    *host = (struct host_threads){.openmp = omp_get_max_threads(),
                                  .dynamic = omp_get_dynamic(),
                                  .levels = omp_get_max_active_levels()};
    host->blas = blas_set_threads(1);
    forget_old_survey(ctx);
    if (!options_agree(opts) || !cores_count(ctx))
        return false;
    choose_threads(opts, host->openmp);
    memory_find_address_limits(ctx);
    memory_set_budget(ctx, option_number(opts, "memory"));
    choose_grid(opts);
    return device_enter(ctx, wish_for_device(opts));
}

mercer_status environment_leave(context *ctx, struct host_threads host) {
    device_leave(ctx);
    blas_set_threads(host.blas);
    omp_set_num_threads(host.openmp);
    omp_set_dynamic(host.dynamic);
    omp_set_max_active_levels(host.levels);
    return ctx->status;
}
