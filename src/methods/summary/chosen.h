/* The summary's line `chosen:`, which has what a fit chose as options to paste back. The report has
 * it too. Nothing here is collective, and a failure is left in the context. */
#ifndef MERCER_METHODS_SUMMARY_CHOSEN_H
#define MERCER_METHODS_SUMMARY_CHOSEN_H

#include "methods/method.h"

/* Such as "0.5,2", with digits that read back exactly. NULL on failure. */
char *join_numbers(struct pool *pool, const double *values, int64_t count);

/* Adds `--option`, unless the user wrote it. */
void chosen_flag(struct fit *fit, const char *option);

/* Adds `--option V,V,...`, unless the user wrote a value that stays. */
void chosen_numbers(struct fit *fit, const char *option, const double *values, int64_t count);

/* The line ends with the model's kernel, unless a method gives another here. */
void chosen_kernel(struct fit *fit, const char *expression);

/* Will there be such a line? */
bool chosen_has_any(const struct fit *fit);

/* Prints and reports the line, if anything was chosen. */
void chosen_report(struct fit *fit);

#endif
