/* --checkpoint and its options, around a fit. Collective unless marked. */
#ifndef MERCER_COMMANDS_RESTART_H
#define MERCER_COMMANDS_RESTART_H

#include "methods/method.h"

/* Opens the checkpoint, if one is asked for, and refuses that of another run. Call restart_end()
 * even after a failure. */
bool restart_begin(const struct method *method, const struct fit *fit);

/* Not collective. Takes the work of earlier launches out of the report's `gflops`. */
void restart_correct_report(context *ctx);

/* A run that is `finished` has its checkpoint removed. */
void restart_end(context *ctx, bool finished);

#endif
