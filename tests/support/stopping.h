/* Stopping a run at a chosen step, and a checkpoint directory that all ranks share. */
#ifndef MERCER_TESTS_STOPPING_H
#define MERCER_TESTS_STOPPING_H

#include "core/context.h"

struct stopper {
    const char *phase;
    int64_t stop_at; /* the step of that phase, from 1; 0 for never */
    int64_t steps;
};

/* Asks for the stop on the last rank only. The stopper must outlive the run. */
void stopper_attach(context *ctx, struct stopper *stopper);

/* Collective. The same path in every call; removed at exit once it is empty. */
const char *checkpoint_directory(context *ctx);

/* Collective. */
int64_t checkpoint_file_count(context *ctx);

#endif
