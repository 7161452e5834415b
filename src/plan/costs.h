/* The cost model: a method's forecast on each rank of a launch, summed up as memory and time.
 * Nothing here is collective. */
#ifndef MERCER_PLAN_COSTS_H
#define MERCER_PLAN_COSTS_H

#include "methods/method.h"
#include "plan/calibration.h"

/* What reading DATA and the test rows took in this launch. The bytes are totals over its ranks,
 * beyond those of processes that have read nothing, and 0 where no file was read. */
struct reading {
    double seconds;
    int ranks;
    double held;    /* from then on */
    double peak;    /* on the way */
    double claimed; /* of the budget, at the most */
};

/* What is planned for, measured once. */
struct planned_fit {
    const struct method *method;
    const options *opts;
    struct workload workload;
    double process_bytes; /* of a rank that has read nothing */
    struct reading reading;
    struct rates rates;
};

struct launch {
    int nodes, ranks, node_ranks, threads;
    int grid_rows;
    bool has_gpus; /* one for each rank */
    double budget; /* bytes per node */
};

struct plan {
    struct launch launch;
    struct forecast forecast; /* each step's bytes are those of its fullest rank */
    double seconds[FORECAST_STEPS], total_seconds;
    double rank_bytes, node_bytes, total_bytes;
    double saved_bytes;   /* the largest checkpoint */
    double asked_bytes;   /* per node, with the spare bytes and the reserve */
    bool guessed;         /* some step's time rests on an assumption */
    bool short_of_memory; /* some step would be faster with more memory */
    bool bound;           /* the fullest step's memory is an upper bound */
    bool fits;
};

void plan_launch(const struct planned_fit *fit, const struct launch *launch, struct plan *plan);

#endif
