/* What happens around every method: read, fit, save, predict, plot. All collective. */
#ifndef MERCER_COMMANDS_FIT_H
#define MERCER_COMMANDS_FIT_H

#include "commands/commands.h"

bool run_fit(const struct invocation *call);

/* DATA, or NULL where an option replaces it. */
static inline const char *fit_data_path(const struct invocation *call) {
    return call->count > 0 ? call->arguments[0] : NULL;
}

/* Refuses options that add to an output which is not written. */
bool fit_check_outputs(const options *opts);

/* Checks the options, and makes the model with its kernel unbound. Release the fit even after a
 * failure. */
bool fit_begin(const struct method *method, const options *opts, struct fit *fit);
void fit_release(struct fit *fit);

/* Reads the file or the table, and binds the kernel. */
bool fit_read(const struct method *method, const char *path, const mercer_table *table,
              struct fit *fit);

/* Fits a table in memory. Release the fit even after a failure. */
bool fit_table(const struct method *method, const options *opts, const mercer_table *table,
               struct fit *fit);

#endif
