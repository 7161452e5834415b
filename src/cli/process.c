#include "process.h"

#include <mercer.h>

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The PBLAS ask this for the width of their strips. Their own answer, 32, starves the BLAS.
 * Between ranks, strips of more than 256 doubles cost memory and gain nothing. */
MERCER_API int pilaenv_(const int *context, const char *precision) {
    (void)context;
    int ranks = 1;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return ranks == 1 || *precision == 'S' ? 512 : 256;
}

static atomic_bool stop_signalled;

static void note_stop(int signal_number) {
    (void)signal_number;
    stop_signalled = true;
}

bool process_stop_signalled(void) {
    return stop_signalled;
}

void process_prepare(void) {
    struct sigaction stop = {.sa_handler = note_stop, .sa_flags = SA_RESTART};
    sigemptyset(&stop.sa_mask);
    sigaction(SIGUSR1, &stop, NULL);

    /* A closed pipe or a file size limit becomes a failed write, with a message and a clean-up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* The next file opened would take a closed stream's number, and receive its output. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            break;
}

bool process_has_launcher(void) {
    static const char *const signs[] = {
        "OMPI_COMM_WORLD_SIZE", "PMIX_RANK",   "PMI_RANK",    "PMI_FD",        "PMI_PORT",
        "SLURM_STEP_ID",        "ALPS_APP_PE", "PALS_RANKID", "FLUX_TASK_RANK"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (getenv(signs[i]))
            return true;
    return false;
}

static void set_default(const char *name, const char *value) {
    setenv(name, value, 0);
}

/* Open MPI spends 0.2 s probing for fabrics, which one node does not need, and a lone process
 * more on starting a daemon. Lone processes without one would all share a session folder, and
 * race to create and remove it. */
static void shorten_open_mpi_start(void) {
    const char *ranks = getenv("OMPI_COMM_WORLD_SIZE");
    const char *ranks_here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (!process_has_launcher()) {
        set_default("OMPI_MCA_pml", "ob1");
        set_default("OMPI_MCA_btl", "self");
        set_default("OMPI_MCA_ess_singleton_isolated", "1");
        set_default("OMPI_MCA_orte_create_session_dirs", "0");
    } else if (ranks && ranks_here && strcmp(ranks, ranks_here) == 0) {
        set_default("OMPI_MCA_pml", "ob1");
    }
}

void process_start_mpi(void) {
    shorten_open_mpi_start();
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
}
