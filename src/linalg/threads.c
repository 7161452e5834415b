#include "linalg/threads.h"

#include <dlfcn.h>
#include <omp.h>
#include <stddef.h>

/* A few milliseconds of one core, which is about how long an idle OpenMP thread spins. */
static const double long_step = 2e8;

static int ask_openblas(const char *question) {
    int (*ask)(void) = NULL;
    *(void **)&ask = dlsym(RTLD_DEFAULT, question);
    return ask ? ask() : 0;
}

/* The OpenMP build follows OpenMP by itself, and in 0.3.34 it deadlocks once it has been told. */
int blas_set_threads(int threads) {
    enum { OWN_THREADS = 1 };
    if (threads == 0 || ask_openblas("openblas_get_parallel") != OWN_THREADS)
        return 0;
    int before = ask_openblas("openblas_get_num_threads");
    void (*set)(int) = NULL;
    *(void **)&set = dlsym(RTLD_DEFAULT, "openblas_set_num_threads");
    if (set)
        set(threads);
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
