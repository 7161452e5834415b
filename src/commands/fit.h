/* What happens around every method: read, fit, save, predict, plot. Everything here is collective.
 */
#ifndef MERCER_COMMANDS_FIT_H
#define MERCER_COMMANDS_FIT_H

#include "commands/commands.h"

bool run_fit(const struct invocation *call);

/* Checks the options, and makes the model with its kernel unbound. Release the fit even after a
 * failure. */
bool fit_begin(const struct method *method, const options *opts, struct fit *fit);
void fit_release(struct fit *fit);

/* Reads the file or the table, and binds the kernel. */
bool fit_read(const struct method *method, const char *path, const mercer_table *table,
              struct fit *fit);

/* Reads --test through once, and counts its rows. */
bool fit_count_test_rows(const struct fit *fit, int64_t *count);

/* Fits a table in memory. Release the fit even after a failure. */
bool fit_table(const struct method *method, const options *opts, const mercer_table *table,
               struct fit *fit);

#endif
