/* The summary's line `chosen:`, which has what a fit chose as options to paste back. The report has
 * it too. Nothing here is collective, and a failure is left in the context. */
#ifndef MERCER_METHODS_CHOSEN_H
#define MERCER_METHODS_CHOSEN_H

#include "methods/method.h"

/* Adds `--option`, or `--option value`, unless the user's own value stands: one that is a single
 * number stands without --optimize. */
void chosen_flag(struct fit *fit, const char *option);
void chosen_numbers(struct fit *fit, const char *option, const double *values, int64_t count);

/* The line ends with the model's kernel, unless a method gives another here. */
void chosen_kernel(struct fit *fit, const char *expression);

/* Will there be such a line? */
bool chosen_has_any(const struct fit *fit);

/* Prints and reports the line, if anything was chosen. */
void chosen_report(struct fit *fit);

#endif
