/* Measures what a plan is for: sizes, this machine's rates, and which linear solver will run. */
#ifndef MERCER_PLAN_PROBLEM_H
#define MERCER_PLAN_PROBLEM_H

#include "commands/commands.h"
#include "plan/costs.h"

/* Is the plan for other nodes than this launch's? */
bool plan_is_remote(const options *opts);

/* Collective. From DATA or from --plan-size. The result borrows from `fit`; release that even after
 * a failure. */
bool problem_measure(const struct invocation *call, struct fit *fit, struct planned_fit *planned);

#endif
