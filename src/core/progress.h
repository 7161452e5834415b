/* Phase timers and progress. */
#ifndef MERCER_CORE_PROGRESS_H
#define MERCER_CORE_PROGRESS_H

#include "core/context.h"

double wall_seconds(void);

/* Time goes to `phase` until phase_leave() is given the result. Tuning and predicting keep the
 * time of all that they call. */
enum phase phase_enter(context *ctx, enum phase phase);
void phase_leave(context *ctx, enum phase outer);

/* Tells the callback how far `what` has come. Muted while tuning, unless `what` starts with
 * "tuning". */
void progress(context *ctx, const char *what, double fraction);

/* Collective. Has the callback asked for a stop on any rank? */
bool stop_requested(context *ctx);

/* What is known here of a checkpoint, which takes over the safe points. See
 * checkpoint/checkpoint.h. */
struct checkpoint {
    bool (*safe_point)(context *ctx, const char *what);
};

/* Collective. progress() at a safe point: saves a checkpoint if one is due, and fails with
 * MERCER_STOPPED if a stop was asked for or the time limit is near. */
bool progress_step(context *ctx, const char *what, double fraction);

#endif
