/* --dry-run and --sbatch: what a fit would need on this launch, or on nodes elsewhere. */
#ifndef MERCER_PLAN_PLAN_H
#define MERCER_PLAN_PLAN_H

#include "commands/commands.h"

/* Collective. Runs in place of run_fit(). */
bool run_plan(const struct invocation *call);

#endif
