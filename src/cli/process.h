/* What the command sets for its whole process, as a library may not. */
#ifndef MERCER_CLI_PROCESS_H
#define MERCER_CLI_PROCESS_H

#include <stdbool.h>

/* Signals and standard streams. Call first. */
void process_prepare(void);

/* Has SIGUSR1 arrived? */
bool process_stop_signalled(void);

/* Did mpirun, srun or the like start this process? */
bool process_has_launcher(void);

void process_start_mpi(void);

#endif
