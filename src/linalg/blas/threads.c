#include "linalg/blas/threads.h"

#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stddef.h>

/* A few milliseconds of one core, which is about how long an idle OpenMP thread spins. */
static const double long_step = 2e8;

/* Both NULL unless the BLAS has a pool of its own. */
static int (*get_threads)(void);
static void (*set_threads)(int);

/* The OpenMP build follows OpenMP by itself, and in 0.3.34 it deadlocks once it has been told. */
static void find_pool(void) {
    enum { OWN_THREADS = 1 };
    int (*get_parallel)(void) = NULL;
    *(void **)&get_parallel = dlsym(RTLD_DEFAULT, "openblas_get_parallel");
    if (!get_parallel || get_parallel() != OWN_THREADS)
        return;
    *(void **)&get_threads = dlsym(RTLD_DEFAULT, "openblas_get_num_threads");
    *(void **)&set_threads = dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
}

int blas_set_threads(int threads) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (threads == 0)
        return 0;
    pthread_once(&once, find_pool);
    if (!get_threads || !set_threads)
        return 0;
    int before = get_threads();
    if (threads != before)
        set_threads(threads);
    return before;
}

int blas_threads_for(double flops) {
    if (flops < long_step || omp_in_parallel())
        return 0;
    return blas_set_threads(omp_get_max_threads());
}

struct paused_threads threads_pause(void) {
    struct paused_threads paused = {.openmp = omp_get_max_threads()};
    paused.blas = blas_set_threads(1);
    omp_set_num_threads(1);
    return paused;
}

void threads_resume(struct paused_threads paused) {
    omp_set_num_threads(paused.openmp);
    blas_set_threads(paused.blas);
}
