/* A context for a program that has no launcher, and need not know of MPI. */
#include "core/context.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* How launchers tell MPI of the other ranks. */
static const char *const launcher_prefixes[] = {"OMPI_",  "ORTE_",  "PRTE_", "PMIX_", "PMI_",
                                                "HYDRA_", "SLURM_", "ALPS_", "PALS_", "FLUX_"};

/* Spares Open MPI the probing of fabrics, a daemon, and a session folder that lone processes would
 * race to create and remove. */
static const char *const lone_settings[] = {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self",
                                            "OMPI_MCA_ess_singleton_isolated=1",
                                            "OMPI_MCA_orte_create_session_dirs=0"};

static pid_t starter;
static char **lone_environment, **host_environment; /* getenv() may point into either for good */

static bool is_from_launcher(const char *setting) {
    for (int64_t i = 0; i < COUNT_OF(launcher_prefixes); i++)
        if (strncmp(setting, launcher_prefixes[i], strlen(launcher_prefixes[i])) == 0)
            return true;
    return false;
}

static void stop_mpi(void) {
    int stopped = 0;
    MPI_Finalized(&stopped);
    if (!stopped && getpid() == starter)
        MPI_Finalize();
}

/* MPI starts in an environment of its own. So it joins no launcher's job, and what it adds there
 * misleads no mpirun that the program starts later. */
static bool start_mpi(void) {
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    host_environment = (char **)calloc(count + 1, sizeof(char *));
    lone_environment = (char **)calloc(count + COUNT_OF(lone_settings) + 1, sizeof(char *));
    if (!host_environment || !lone_environment)
        return false;
    for (size_t i = 0; i < count; i++) {
        host_environment[i] = environ[i];
        if (!is_from_launcher(environ[i]))
            lone_environment[kept++] = environ[i];
    }
    memcpy((void *)(lone_environment + kept), (const void *)lone_settings, sizeof lone_settings);
    environ = lone_environment;
    int provided = 0; /* each call asks for it, and keeps to it */
    int status = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    environ = host_environment;
    starter = getpid();
    return status == MPI_SUCCESS && atexit(stop_mpi) == 0;
}

mercer_status mercer_context_create_alone(mercer_context **created) {
    int started = 0;
    if (!created)
        return MERCER_ERROR_USAGE;
    *created = NULL;
    MPI_Initialized(&started);
    if (!started && !start_mpi())
        return MERCER_ERROR_RESOURCE;
    return mercer_context_create(MPI_COMM_SELF, created);
}
