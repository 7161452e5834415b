#ifndef MERCER_API_RUN_H
#define MERCER_API_RUN_H

#include "core/options.h"

/* Collective. Ends a command that has done its work: its summary, its report and its verdict. */
void run_finish(const options *opts);

#endif
