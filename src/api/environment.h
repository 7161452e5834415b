/* What a public call sets up from its options: threads, seed, grid shape and memory budget. */
#ifndef MERCER_API_ENVIRONMENT_H
#define MERCER_API_ENVIRONMENT_H

#include "core/options.h"

/* Collective. Clears the last error. Call environment_leave() even after a failure. */
bool environment_enter(const options *opts, int *outer_threads);

/* Gives the caller its own number of OpenMP threads back, and returns the status. */
mercer_status environment_leave(context *ctx, int outer_threads);

#endif
