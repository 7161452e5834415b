/* Checks a run's files before any work is done. */
#ifndef MERCER_COMMANDS_FILES_H
#define MERCER_COMMANDS_FILES_H

#include "commands/commands.h"
#include "model/model.h"

/* Collective. Refuses outputs that cannot be written, or that would overwrite an input or each
 * other. */
bool check_files(const struct invocation *call);

/* Collective. Refuses outputs that would overwrite the kernel matrix that a loaded model needs. */
bool check_model_files(const struct invocation *call, const model *m);

/* Does the run read or write a pipe or the like, so that it cannot be started again? */
bool uses_streams(const struct invocation *call);

#endif
