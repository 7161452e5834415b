/* Preloaded into tests under MPICH, which polls UCX without ever giving up its core. With more
 * ranks than cores, each message would wait for a whole time slice. */
#include <dlfcn.h>
#include <sched.h>

__attribute__((visibility("default"))) unsigned ucp_worker_progress(void *worker) {
    static unsigned (*progress)(void *);
    if (!progress)
        *(void **)&progress = dlsym(RTLD_NEXT, "ucp_worker_progress");
    unsigned events = progress(worker);
    if (events == 0)
        sched_yield();
    return events;
}
