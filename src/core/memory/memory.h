/* The memory budget of a node, shared by its ranks. Pools refuse what would pass it, by
 * ledger.h. A step asks here to size itself to the room, or to be refused with its own cure. */
#ifndef MERCER_CORE_MEMORY_H
#define MERCER_CORE_MEMORY_H

#include "core/context.h"
#include <math.h>

/* Collective. Sets the budget: `requested` bytes, or for 0 what cgroup, SLURM and machine allow. */
void memory_set_budget(context *ctx, double requested);

/* Reads ulimit -v and -d, and the kernel's policy on overcommitting. */
void memory_find_address_limits(context *ctx);

/* Collective. The addresses that every rank can still map, touched or not; mostly infinite. */
double memory_mappable(context *ctx);

/* Collective. The bytes that every rank can still take at once; may be negative. */
double memory_available(context *ctx);

/* Collective. What this node would need if each rank took its own `bytes` more. */
double memory_need(context *ctx, double bytes);

/* Collective. Can each rank take its own `bytes` more? */
bool memory_fits(context *ctx, double bytes);

/* Collective. The room to give a choice that compares it with the fullest rank's bytes. That is
 * unlimited if every rank's own `bytes` fit, since the ranks of a node share its budget. */
static inline double memory_room_for(context *ctx, double bytes) {
    return memory_fits(ctx, bytes) ? INFINITY : memory_available(ctx);
}

/* Collective. Like memory_fits(), but fails with "<what> needs ... ; <cure>". */
bool memory_require(context *ctx, double bytes, const char *what, const char *cure);

/* Collective. The same in the adviser's words. */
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
