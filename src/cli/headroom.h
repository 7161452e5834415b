/* Ends the process with a message where `ulimit -v` or `-d` leaves its libraries no room to start.
 * From there on the library counts its own addresses. */
#ifndef MERCER_CLI_HEADROOM_H
#define MERCER_CLI_HEADROOM_H

/* Call it before the libraries are initialised. */
void headroom_watch_loading(void);

/* Call it first in main(). */
void headroom_note_loaded(void);

/* Call it before MPI starts. */
void headroom_require_for_mpi(void);

#endif
