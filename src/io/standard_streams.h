/* What stands behind standard input and output, where a launcher relays them. */
#ifndef MERCER_IO_STANDARD_STREAMS_H
#define MERCER_IO_STANDARD_STREAMS_H

#include <stdbool.h>

struct stream_path {
    char text[48];
};

/* A path to the user's end of stream 0 or 1. Open MPI gives a rank a pipe and a terminal of its
 * own, so there it is the launcher's stream; a daemon's, if mpirun is on another node. */
struct stream_path standard_stream_path(int stream);

/* Does a person see what is written to the descriptor? */
bool shows_on_terminal(int descriptor);

/* For a rank that leaves standard input to rank 0. srun copies it to every task, and stalls once an
 * unread copy has filled its pipe. */
void standard_input_decline(void);

#endif
