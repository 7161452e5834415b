#include "process.h"

#include <mercer.h>

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SPEAKING_SECONDS = 2 };

static atomic_bool stop_signalled;
static pthread_t main_thread;

static void note_stop(int signal_number) {
    (void)signal_number;
    stop_signalled = true;
}

bool process_stop_signalled(void) {
    return stop_signalled;
}

/* Runs on the thread that makes files, so that it makes no more. */
static void clean_up_and_end(int signal_number) {
    if (!pthread_equal(pthread_self(), main_thread)) {
        pthread_kill(main_thread, signal_number);
        return;
    }
    mercer_remove_temporaries();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
    _exit(128 + signal_number); /* the first process of a container survives that */
}

/* A signal that was ignored, as under nohup, stays so. A library's handler for SIGHUP, such as
 * UCX's, hides whether it was, so that handler stays too. */
static void clean_up_on(int signal_number) {
    struct sigaction end = {.sa_handler = clean_up_and_end, .sa_flags = SA_RESTART | SA_NODEFER};
    struct sigaction before;
    sigemptyset(&end.sa_mask);
    if (sigaction(signal_number, NULL, &before) != 0 || before.sa_handler == SIG_IGN)
        return;
    if (signal_number == SIGHUP && before.sa_handler != SIG_DFL)
        return;
    sigaction(signal_number, &end, NULL);
}

void process_prepare(void) {
    main_thread = pthread_self();
    clean_up_on(SIGTERM);
    clean_up_on(SIGINT);
    clean_up_on(SIGHUP);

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

/* Open MPI spends 0.2 s probing for fabrics and more on starting a daemon, though a lone process
 * has nobody to talk to. Those without a daemon would all share a session folder, and race to
 * create and remove it. Under a launcher nothing is set, as it would outrank the site's own files.
 */
static void shorten_lone_start(void) {
    if (!getenv("OMPI_MCA_pml") && !getenv("OMPI_MCA_btl")) {
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "self", 0);
    }
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
}

void process_start_mpi(void) {
    if (!process_has_launcher())
        shorten_lone_start();
    int provided = 0; /* the library asks for it, and keeps to it */
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
}

static long number_in(const char *variable) {
    const char *text = getenv(variable);
    if (!text)
        return 0;
    return strtol(text, NULL, 10);
}

/* An mpirun within a job starts its daemons as a step, and so does `srun --pty` a shell. */
bool process_check_launch(void) {
    long tasks = number_in("SLURM_STEP_NUM_TASKS");
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1 || tasks < 2 || getenv("OMPI_COMM_WORLD_SIZE") || getenv("MPI_LOCALNRANKS") ||
        getenv("SLURM_PTY_PORT"))
        return true;
    bool refused = number_in("MERCER_ONE_JOB") != 0;
    if (number_in("SLURM_PROCID") == 0)
        fprintf(stderr,
                "mercer: %s: each of srun's %ld tasks is a run of its own, as its MPI plugin does "
                "not suit this build; for one run on all of them, choose another from "
                "'srun --mpi=list', as in: export SLURM_MPI_TYPE=pmix\n",
                refused ? "error" : "warning", tasks);
    else if (refused)
        sleep(SPEAKING_SECONDS); /* srun kills the first task when another fails */
    return !refused;
}
