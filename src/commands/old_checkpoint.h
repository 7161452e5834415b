/* Checkpoints of releases 1.0.0 and 1.1.0, whose runs had other defaults. */
#ifndef MERCER_COMMANDS_OLD_CHECKPOINT_H
#define MERCER_COMMANDS_OLD_CHECKPOINT_H

#include "checkpoint/store.h"
#include "methods/method.h"

/* Collective. Rewrites the manifest's options into those that ask today for the saved fit. Fails,
 * and names them, if `given`, this run's options, lacks any. The fit must have the saved command
 * and a bound kernel, and must not yet have settled its defaults. */
bool old_checkpoint_migrate(const struct method *method, const struct fit *fit, const json_t *given,
                            const struct store *store);

#endif
