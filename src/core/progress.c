#include "core/progress.h"

#include "core/collective.h"

#include <math.h>
#include <string.h>
#include <time.h>

double wall_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void phase_leave(context *ctx, enum phase outer) {
    double now = wall_seconds();
    ctx->seconds[ctx->phase] += now - ctx->phase_started;
    ctx->phase_started = now;
    ctx->phase = outer;
}

enum phase phase_enter(context *ctx, enum phase phase) {
    enum phase outer = ctx->phase;
    if ((outer != PHASE_TUNE && outer != PHASE_PREDICT) || phase == PHASE_CHECKPOINT)
        phase_leave(ctx, phase);
    return outer;
}

void progress(context *ctx, const char *what, double fraction) {
    if (!ctx->progress ||
        (ctx->phase == PHASE_TUNE && strncmp(what, "tuning", strlen("tuning")) != 0))
        return;
    if (ctx->progress(ctx->progress_user, what, fmin(fmax(fraction, 0), 1)))
        ctx->stop_requested = true;
}

bool stop_requested(context *ctx) {
    ctx->stop_requested = any_across(ctx, ctx->stop_requested);
    return ctx->stop_requested;
}

bool progress_step(context *ctx, const char *what, double fraction) {
    progress(ctx, what, fraction);
    if (ctx->checkpoint)
        return ctx->checkpoint->safe_point(ctx, what);
    return !stop_requested(ctx) || fail(ctx, MERCER_STOPPED, "stopped on request while %s", what);
}
