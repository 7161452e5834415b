/* The size of a fit that has read its data, for its plan and for its memory. All collective. */
#ifndef MERCER_COMMANDS_WORKLOAD_H
#define MERCER_COMMANDS_WORKLOAD_H

#include "methods/method.h"

/* Fills in what the data tell. The result borrows from `fit`. */
bool workload_measure(struct fit *fit, int64_t test_rows, struct workload *workload);

/* Adds what the bound kernel and the options tell. `points` are the fit's, or a sample of them. */
void workload_complete(const struct fit *fit, const struct points *points,
                       struct workload *workload);

/* Takes a GPU, if that is left open and the job gains by it. Notes the least memory that the whole
 * job will do with, for any refusal to name; and refuses now one that is far beyond the budget. */
bool workload_foresee(const struct method *method, struct fit *fit, int64_t test_rows);

#endif
