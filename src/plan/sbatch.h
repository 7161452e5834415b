/* The SLURM job script for a plan. Nothing here is collective. */
#ifndef MERCER_PLAN_SBATCH_H
#define MERCER_PLAN_SBATCH_H

#include "commands/commands.h"
#include "plan/costs.h"

/* Refuses a command that could not run as a job. */
bool sbatch_check(const struct invocation *call);

/* Writes --sbatch, on rank 0. */
bool sbatch_write(const struct invocation *call, const struct plan *plan);

#endif
