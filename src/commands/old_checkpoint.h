/* Checkpoints of releases 1.0.0 and 1.1.0, whose runs had other defaults. */
#ifndef MERCER_COMMANDS_OLD_CHECKPOINT_H
#define MERCER_COMMANDS_OLD_CHECKPOINT_H

#include "checkpoint/store.h"
#include "methods/method.h"

/* Collective. Changes the manifest, so that its options ask today for the fit that was saved. Where
 * the fit lacks any of the old defaults, this fails and names them. `given` describes the fit's
 * options. Its command must be the saved one, its kernel bound, and its defaults not yet settled.
 */
bool old_checkpoint_migrate(const struct method *method, const struct fit *fit, const json_t *given,
                            const struct store *store);

#endif
