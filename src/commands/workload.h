/* The size of a fit that has read its data, for its plan and for its memory. Collective unless
 * marked. */
#ifndef MERCER_COMMANDS_WORKLOAD_H
#define MERCER_COMMANDS_WORKLOAD_H

#include "methods/method.h"

/* Fills in what the data tell. The result borrows from `fit`. */
bool workload_measure(struct fit *fit, int64_t test_rows, struct workload *workload);

/* Not collective. Adds what the bound kernel and the options tell. */
void workload_complete(const struct fit *fit, struct workload *workload);

/* Notes the least memory that the whole job will do with, for any refusal to name; and refuses now
 * one that is far beyond the budget. */
bool workload_foresee_memory(const struct method *method, struct fit *fit, int64_t test_rows);

#endif
