#include "headroom.h"

#include <mercer.h>

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

/* Loading takes some milliseconds of CPU time. Open MPI maps its threads' stacks and heaps, and its
 * plugins. */
enum { LOADING_SECONDS = 2, SPEAKING_SECONDS = 2, MPI_BYTES = 128 << 20 };

static bool watching;

static bool is_limited(void) {
    struct rlimit size;
    struct rlimit data;
    return getrlimit(RLIMIT_AS, &size) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
           (size.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}

static bool is_first_rank(void) {
    static const char *const names[] = {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *rank = getenv(names[i]);
        if (rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}

static void give_up(int signal_number) {
    static const char message[] = "mercer: error: ulimit -v or -d leaves too little address space "
                                  "for the BLAS and MPI to start; raise it to at least 1 GiB\n";
    (void)signal_number;
    if (!is_first_rank() || write(STDERR_FILENO, message, sizeof message - 1) < 0)
        sleep(SPEAKING_SECONDS); /* a launcher kills the first rank when another fails */
    _exit(MERCER_ERROR_RESOURCE);
}

static void set_timer(int seconds, void (*handler)(int)) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
    signal(SIGPROF, handler);
}

/* A BLAS may ask for its buffers for ever, as OpenBLAS does. */
void headroom_watch_loading(void) {
    watching = is_limited();
    if (watching)
        set_timer(LOADING_SECONDS, give_up);
}

void headroom_note_loaded(void) {
    if (watching)
        set_timer(0, SIG_DFL);
}

void headroom_require_for_mpi(void) {
    if (!watching)
        return;
    void *room = mmap(NULL, MPI_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        give_up(0);
    munmap(room, MPI_BYTES);
}
