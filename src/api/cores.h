/* The processors that a rank may use. */
#ifndef MERCER_API_CORES_H
#define MERCER_API_CORES_H

#include "core/context.h"

/* Collective. Puts them into the context's survey, by the ranks' affinities and the cgroup's quota.
 */
bool cores_count(context *ctx);

#endif
