/* Chooses the launch to plan for. One with 0 `nodes` leaves their number open. */
#ifndef MERCER_PLAN_LAUNCH_H
#define MERCER_PLAN_LAUNCH_H

#include "plan/costs.h"

enum { MOST_NODES = 1 << 16, MOST_CORES = 4096 };

/* Collective. This launch, or the one that the options describe. */
bool launch_from_options(const options *opts, struct launch *launch);

struct launch launch_on_nodes(struct launch launch, int nodes);

/* That fit and, if `roomy`, leave no solver short of memory. 0 if no number will do. */
int launch_fewest_nodes(const struct planned_fit *problem, struct launch launch, bool roomy);

/* The same cores, divided into the ranks and threads that take the fewest node hours. */
struct launch launch_fastest(const struct planned_fit *problem, struct launch launch);

#endif
