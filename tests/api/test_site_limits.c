/* The threads and the budget of a call, on imitations of other sites: their cgroups' files, their
 * processors and their MPI. */
#include "support/support.h"

#include "api/environment.h"

#include <dlfcn.h>
#include <errno.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIB = 1 << 20, OPENMP_THREADS = 64, MANY_CPUS = 3000 };

struct imitated_file {
    const char *path, *text;
};

static struct site {
    const struct imitated_file *files; /* up to one without a path; nothing else is in /sys */
    int first_cpu, cpus;               /* those that each rank may run on, if there are any */
    bool grants_single;
} site;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
FILE *fopen(const char *path, const char *mode) {
    for (const struct imitated_file *file = site.files; file && file->path; file++)
        if (strcmp(path, file->path) == 0)
            return fmemopen((void *)file->text, strlen(file->text), "r");
    if (site.files && strncmp(path, "/sys/", strlen("/sys/")) == 0) {
        errno = ENOENT;
        return NULL;
    }
    FILE *(*real)(const char *, const char *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "fopen");
    return real(path, mode);
}

int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *mask) {
    if (site.cpus == 0) {
        int (*real)(pid_t, size_t, cpu_set_t *) = NULL;
        *(void **)&real = dlsym(RTLD_NEXT, "sched_getaffinity");
        return real(process, bytes, mask);
    }
    if (bytes < CPU_ALLOC_SIZE((size_t)site.first_cpu + (size_t)site.cpus)) {
        errno = EINVAL;
        return -1;
    }
    CPU_ZERO_S(bytes, mask);
    for (int cpu = site.first_cpu; cpu < site.first_cpu + site.cpus; cpu++)
        CPU_SET_S((size_t)cpu, bytes, mask);
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int MPI_Query_thread(int *provided) {
    *provided = site.grants_single ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED;
    return MPI_SUCCESS;
}

/* Leaves a call's threads and budget in the context. No thread is started. */
static void enter(context *ctx, struct site imitated) {
    ctx->survey = (struct survey){0};
    mercer_options *opts = NULL;
    assert_int_equal(mercer_options_create(ctx, "krr", &opts), MERCER_OK);
    unsetenv("OMP_NUM_THREADS");
    omp_set_num_threads(OPENMP_THREADS);
    site = imitated;
    struct host_threads host;
    bool entered = environment_enter(opts, &host);
    environment_leave(ctx, host);
    site = (struct site){0};
    assert_succeeds(ctx, entered);
    mercer_options_destroy(opts);
}

static const struct imitated_file no_limits[] = {{"/proc/self/cgroup", "0::/\n"}, {0}};

static void the_least_quota_of_the_ancestors_counts(void **state) {
    context *ctx = *state;
    const struct imitated_file version_2[] = {
        {"/proc/self/cgroup", "0::/user/job/step\n"},
        {"/sys/fs/cgroup/user/job/step/cpu.max", "max 100000\n"},
        {"/sys/fs/cgroup/user/job/cpu.max", "600000 50000\n"},
        {"/sys/fs/cgroup/user/cpu.max", "2400000 100000\n"},
        {0}};
    const struct imitated_file version_1[] = {
        {"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job/step\n0::/\n"},
        {"/sys/fs/cgroup/cpu/job/step/cpu.cfs_quota_us", "-1\n"},
        {"/sys/fs/cgroup/cpu/job/step/cpu.cfs_period_us", "100000\n"},
        {"/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "1150000\n"},
        {"/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n"},
        {0}};
    const struct imitated_file container[] = {
        {"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "1200000 100000\n"}, {0}};
    const struct imitated_file *sites[] = {version_2, version_1, container};
    for (int i = 0; i < COUNT_OF(sites); i++) {
        enter(ctx, (struct site){.files = sites[i], .cpus = 48});
        assert_int_equal(ctx->threads, 12 / ctx->ranks);
    }
    enter(ctx, (struct site){.files = no_limits, .cpus = 48});
    assert_int_equal(ctx->threads, 48 / ctx->ranks);
}

static void processors_past_the_first_1024_count(void **state) {
    context *ctx = *state;
    enter(ctx, (struct site){.files = no_limits, .cpus = MANY_CPUS});
    assert_int_equal(ctx->threads, OPENMP_THREADS);
    enter(ctx, (struct site){.files = no_limits, .first_cpu = MANY_CPUS, .cpus = 24});
    assert_int_equal(ctx->threads, 24 / ctx->ranks);
}

static void hardware_threads_of_one_core_count_once(void **state) {
    context *ctx = *state;
    const struct imitated_file files[] = {
        {"/proc/self/cgroup", "0::/\n"},
        {"/sys/devices/system/cpu/cpu12/topology/thread_siblings_list", "0,12\n"},
        {"/sys/devices/system/cpu/cpu13/topology/thread_siblings_list", "1,13\n"},
        {0}};
    enter(ctx, (struct site){.files = files, .cpus = 14});
    assert_int_equal(ctx->threads, 12 / ctx->ranks);
}

/* Each rank holds 10 MiB. The job's limit is 500 MiB, and it uses 400, of which 150 are caches. */
static void the_budget_is_what_others_leave_of_the_cgroup(void **state) {
    context *ctx = *state;
    const char *status = "VmRSS:\t   30720 kB\nRssAnon:\t   10240 kB\n";
    const struct imitated_file version_2[] = {
        {"/proc/self/cgroup", "0::/job/step\n"},
        {"/proc/self/status", status},
        {"/sys/fs/cgroup/job/step/memory.max", "471859200\n"},
        {"/sys/fs/cgroup/job/step/memory.current", "52428800\n"},
        {"/sys/fs/cgroup/job/memory.max", "max\n"},
        {"/sys/fs/cgroup/job/memory.high", "524288000\n"},
        {"/sys/fs/cgroup/job/memory.current", "419430400\n"},
        {"/sys/fs/cgroup/job/memory.stat", "file 209715200\nshmem 62914560\n"
                                           "inactive_file 104857600\nactive_file 41943040\n"
                                           "slab_reclaimable 10485760\n"},
        {0}};
    const struct imitated_file version_1[] = {
        {"/proc/self/cgroup", "4:memory:/job/step\n"},
        {"/proc/self/status", status},
        {"/sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n"},
        {"/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "524288000\n"},
        {"/sys/fs/cgroup/memory/job/memory.usage_in_bytes", "419430400\n"},
        {"/sys/fs/cgroup/memory/job/memory.kmem.usage_in_bytes", "10485760\n"},
        {"/sys/fs/cgroup/memory/job/memory.stat",
         "inactive_file 0\nactive_file 0\n"
         "total_inactive_file 104857600\ntotal_active_file 41943040\n"},
        {0}};
    const struct imitated_file *sites[] = {version_2, version_1};
    for (int i = 0; i < COUNT_OF(sites); i++) {
        enter(ctx, (struct site){.files = sites[i]});
        assert_close(ctx->memory_budget, (250.0 + 10 * ctx->ranks) * MIB, 0);
        assert_string_equal(ctx->memory_source, "the cgroup has free");
    }
}

static void a_full_cgroup_leaves_a_budget_that_nothing_fits(void **state) {
    context *ctx = *state;
    const struct imitated_file files[] = {{"/proc/self/cgroup", "0::/\n"},
                                          {"/sys/fs/cgroup/memory.high", "1000000000\n"},
                                          {"/sys/fs/cgroup/memory.current", "90000000000\n"},
                                          {0}};
    enter(ctx, (struct site){.files = files});
    assert_close(ctx->memory_budget, 1, 0);
}

static void count_warnings(void *user, mercer_log_kind kind, const char *line) {
    if (kind == MERCER_LOG_WARNING && strstr(line, "MPI_THREAD_SINGLE"))
        ++*(int *)user;
}

static void a_single_threaded_mpi_gets_one_thread(void **state) {
    context *ctx = *state;
    int warnings = 0;
    mercer_context_set_log(ctx, count_warnings, &warnings);
    enter(ctx, (struct site){.files = no_limits, .cpus = 1, .grants_single = true});
    assert_int_equal(warnings, 0);
    enter(ctx, (struct site){.files = no_limits, .cpus = 48, .grants_single = true});
    assert_int_equal(ctx->threads, 1);
    assert_int_equal(warnings, ctx->rank == 0);
}

struct attempt {
    mercer_options *opts;
    mercer_status created, ran;
};

static void *call_the_library(void *user) {
    struct attempt *attempt = user;
    mercer_context *other = NULL;
    attempt->created = mercer_context_create(MPI_COMM_WORLD, &other);
    attempt->ran = mercer_run(attempt->opts, 0, NULL);
    return NULL;
}

static void a_funnelled_mpi_refuses_other_threads(void **state) {
    context *ctx = *state;
    struct attempt attempt = {0};
    assert_int_equal(mercer_options_create(ctx, "info", &attempt.opts), MERCER_OK);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, call_the_library, &attempt), 0);
    pthread_join(thread, NULL);
    assert_int_equal(attempt.created, MERCER_ERROR_USAGE);
    assert_fails(ctx, attempt.ran == MERCER_OK, MERCER_ERROR_USAGE, "MPI_THREAD_SERIALIZED");
    assert_succeeds(ctx, mercer_run(attempt.opts, 0, NULL) == MERCER_OK);
    mercer_options_destroy(attempt.opts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_quota_of_the_ancestors_counts),
        cmocka_unit_test(processors_past_the_first_1024_count),
        cmocka_unit_test(hardware_threads_of_one_core_count_once),
        cmocka_unit_test(the_budget_is_what_others_leave_of_the_cgroup),
        cmocka_unit_test(a_full_cgroup_leaves_a_budget_that_nothing_fits),
        cmocka_unit_test(a_single_threaded_mpi_gets_one_thread),
        cmocka_unit_test(a_funnelled_mpi_refuses_other_threads)};
    return RUN_WITH_CONTEXT(tests);
}
