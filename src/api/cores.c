#include "api/cores.h"

#include "core/cgroup.h"
#include "core/collective.h"
#include "core/text/text.h"

#include <errno.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_CPUS = 1 << 20 };

struct affinity {
    cpu_set_t *mask; /* from CPU_ALLOC(); NULL without the memory for it */
    size_t bytes;
    int capacity; /* above every CPU's number */
};

/* The kernel refuses a mask that is smaller than its own, whose size only trials reveal. */
static struct affinity read_affinity(void) {
    for (int capacity = CPU_SETSIZE;; capacity *= 2) {
        struct affinity found = {.mask = CPU_ALLOC((size_t)capacity),
                                 .bytes = CPU_ALLOC_SIZE((size_t)capacity),
                                 .capacity = capacity};
        if (!found.mask)
            return found;
        CPU_ZERO_S(found.bytes, found.mask);
        bool too_small = sched_getaffinity(0, found.bytes, found.mask) != 0 && errno == EINVAL;
        if (!too_small || capacity == MOST_CPUS)
            return found;
        CPU_FREE(found.mask);
    }
}

/* Under OMP_PROC_BIND the mask has shrunk to the first place. `cpus` has room for any place's. */
static void add_openmp_places(struct affinity affinity, int *cpus) {
    for (int place = 0; place < omp_get_num_places(); place++) {
        omp_get_place_proc_ids(place, cpus);
        for (int i = 0; i < omp_get_place_num_procs(place); i++)
            CPU_SET_S((size_t)cpus[i], affinity.bytes, affinity.mask);
    }
}

/* A core is known by its first hardware thread; the BLAS gains nothing from the others. */
static int core_of(int cpu) {
    char path[96];
    char line[128];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    const char *siblings = read_line_after(path, "", line, sizeof line);
    if (!siblings[0])
        return cpu;
    return (int)min64(strtol(siblings, NULL, 10), cpu);
}

/* `own` and `sharers` have `capacity` entries, and `own` starts as zeros. */
static double share_of_cores(context *ctx, struct affinity affinity, int capacity, int *own,
                             int *sharers) {
    for (int cpu = 0; cpu < affinity.capacity; cpu++)
        if (CPU_ISSET_S((size_t)cpu, affinity.bytes, affinity.mask))
            own[core_of(cpu)] = 1;
    MPI_Allreduce(own, sharers, capacity, MPI_INT, MPI_SUM, ctx->node);
    double share = 0;
    for (int core = 0; core < capacity; core++)
        if (own[core])
            share += 1.0 / sharers[core];
    return fmin(share, ceil(cgroup_cores()) / ctx->node_ranks);
}

/* This comes before the call's budget is set, and so takes nothing from a pool. */
bool cores_count(context *ctx) {
    if (ctx->survey.knows_cores)
        return true;
    struct affinity affinity = read_affinity();
    int capacity = affinity.capacity;
    MPI_Allreduce(MPI_IN_PLACE, &capacity, 1, MPI_INT, MPI_MAX, ctx->node);
    int *own = calloc((size_t)capacity, sizeof *own);
    int *scratch = calloc((size_t)capacity, sizeof *scratch);
    bool allocated = affinity.mask && own && scratch;
    if (!allocated)
        fail(ctx, MERCER_ERROR_RESOURCE, "there is no memory left to count the processors");
    bool ok = agree(ctx) && allocated;
    if (ok) {
        ctx->survey.knows_cores = true;
        add_openmp_places(affinity, scratch);
        ctx->survey.hardware_threads = CPU_COUNT_S(affinity.bytes, affinity.mask);
        ctx->survey.core_share = share_of_cores(ctx, affinity, capacity, own, scratch);
    }
    free(scratch);
    free(own);
    CPU_FREE(affinity.mask);
    return ok;
}
