#include "api/environment.h"

#include "api/agreement.h"
#include "api/cores.h"
#include "core/collective.h"
#include "core/memory/memory.h"
#include "linalg/threads.h"
#include "plan/problem.h"

#include <ctype.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 4096, LARGEST_BLOCK = 1 << 16, LEAST_STACK = 256 << 10 };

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

static void choose_threads(const options *opts, struct cores cores, int outer_threads) {
    context *ctx = opts->pool.ctx;
    int64_t threads = launch_option(opts, "threads")->given ? option_integer(opts, "threads") : 0;
    if (threads == 0 && getenv("OMP_NUM_THREADS"))
        threads = outer_threads;
    if (threads == 0)
        threads = min64(outer_threads, max64(1, (int64_t)(cores.share + 1e-6)));
    omp_set_dynamic(0);
    omp_set_max_active_levels((int)min64(omp_get_max_active_levels(), 1));
    int allowed = threads_that_mpi_allows(ctx, (int)min64(threads, MOST_THREADS));
    ctx->threads = obtainable_threads(ctx, allowed);
    int hardware_threads = cores.hardware_threads;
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
    struct cores cores;
    if (!options_agree(opts) || !cores_count(ctx, &cores))
        return false;
    choose_threads(opts, cores, host->openmp);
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
