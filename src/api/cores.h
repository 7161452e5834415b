/* The processors that a rank may use. */
#ifndef MERCER_API_CORES_H
#define MERCER_API_CORES_H

#include "core/context.h"

struct cores {
    double share;         /* cores, with each one divided among the node's ranks that may use it */
    int hardware_threads; /* that it may run on; 0 if the system does not say */
};

/* Collective. By the ranks' affinities and the cgroup's quota. */
bool cores_count(context *ctx, struct cores *cores);

#endif
