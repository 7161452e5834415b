/* What a public call sets up from its options: threads, seed, grid shape, memory budget and GPU. */
#ifndef MERCER_API_ENVIRONMENT_H
#define MERCER_API_ENVIRONMENT_H

#include "core/options.h"

/* The caller's own settings. */
struct host_threads {
    int openmp, blas;
    int dynamic, levels; /* may OpenMP shrink a team; and how deeply may teams nest */
};

/* Does MPI's thread level let this thread call it? Each public call asks before it uses MPI, so a
 * refusal is this rank's alone. It is left in the context, unless that is NULL. */
bool environment_admits_thread(context *ctx);

/* Collective. Clears the last error, and refuses options that differ between ranks. Call
 * environment_leave() even after a failure. */
bool environment_enter(const options *opts, struct host_threads *host);

/* Gives the caller its own settings back, and returns the status. */
mercer_status environment_leave(context *ctx, struct host_threads host);

#endif
