/* The memory budget of a node, shared by its ranks. malloc succeeds and the kill comes on first
 * touch, so anything large is asked for here first. */
#ifndef MERCER_CORE_MEMORY_H
#define MERCER_CORE_MEMORY_H

#include "core/context.h"
#include <math.h>

/* Collective. Sets the budget: `requested` bytes, or for 0 what cgroup, SLURM and machine allow. */
void memory_set_budget(context *ctx, double requested);

/* Collective. The bytes that every rank can still take at once; may be negative. */
double memory_available(context *ctx);

/* Collective. Can each rank take its own `bytes` more? */
bool memory_fits(context *ctx, double bytes);

/* Collective. The room for a choice that asks whether the fullest rank's bytes fit. A node's ranks
 * share its budget, so they do wherever memory_fits() says so of each rank's own. */
static inline double memory_room_for(context *ctx, double bytes) {
    return memory_fits(ctx, bytes) ? INFINITY : memory_available(ctx);
}

/* Collective. Like memory_fits(), but fails with "<what> needs ... ; <cure>". */
bool memory_require(context *ctx, double bytes, const char *what, const char *cure);

bool memory_require_for(context *ctx, double bytes, struct reason reason);

/* That message, for a node that needs `bytes`. */
void memory_explain(const context *ctx, double bytes, const char *what, const char *cure,
                    char text[MESSAGE_SIZE]);

/* This process's resident bytes, now and at its highest. */
double memory_resident(void);
double memory_peak(void);

/* What a rank keeps free for the buffers of the BLAS and MPI, and for tiles. */
double memory_reserve(int threads);

#endif
