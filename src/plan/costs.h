/* The cost model: a method's forecast on each rank of a launch, summed up as memory and time.
 * Nothing here is collective. */
#ifndef MERCER_PLAN_COSTS_H
#define MERCER_PLAN_COSTS_H

#include "methods/method.h"
#include "plan/calibration.h"

/* What is planned for, measured once. */
struct planned_fit {
    const struct method *method;
    const options *opts;
    struct workload workload;
    double process_bytes; /* of a rank that has read nothing */
    double read_seconds;
    struct rates rates;
};

struct launch {
    int nodes, ranks, node_ranks, threads;
    int grid_rows;
    double budget; /* bytes per node */
};

struct plan {
    struct launch launch;
    struct forecast forecast; /* each step's bytes are the largest over ranks */
    double seconds[FORECAST_STEPS], total_seconds;
    double rank_bytes, node_bytes, total_bytes;
    double saved_bytes;    /* the largest checkpoint */
    double asked_bytes;    /* per node, with the reserve that memory_require() adds */
    bool guessed, cramped; /* some step is */
    bool bound;            /* the step with the most memory is */
    bool fits;
};

void plan_launch(const struct planned_fit *fit, const struct launch *launch, struct plan *plan);

#endif
