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

/* Says so if srun has started several tasks that MPI has not joined. Those may be meant as separate
 * runs, so it is false only where MERCER_ONE_JOB is set. */
bool process_check_launch(void);

#endif
