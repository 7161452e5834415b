/* --dry-run and --sbatch: what a fit would need on this launch, or on nodes elsewhere.
 *
 * A problem is measured once. A forecast then follows the method's steps on one rank of a launch
 * that need not exist, asking each solver for its bytes, and a plan sums the ranks up. */
#ifndef MERCER_PLAN_PLAN_H
#define MERCER_PLAN_PLAN_H

#include "commands/commands.h"
#include "plan/calibration.h"
#include "solve/linear/linear.h"

/* Collective. Runs in place of run_fit(). */
bool run_plan(const struct invocation *call);

bool plan_wanted(const options *opts);

/* Is the plan for other nodes than this launch's? */
bool plan_is_remote(const options *opts);

/* The rest is for the files that implement the above. Only problem_measure() is collective. */

struct problem {
    const options *opts;
    const struct kernel *kernel;
    int64_t rows, all_rows, features; /* to fit, and in DATA */
    int64_t columns;                  /* targets, or classes */
    int64_t predicted;                /* rows that the model is applied to */
    enum points_kind kind;
    double point_bytes, packed_bytes;
    double process_bytes; /* of a rank that has read nothing */
    double read_seconds;
    struct rates rates;
    struct linear_choice choice; /* SOLVER_AUTO without a look at the spectrum */
};

/* From DATA or from --plan-size. The problem borrows from `fit`; release that even on failure. */
bool problem_measure(const struct invocation *call, struct fit *fit, struct problem *problem);

struct launch {
    int nodes, ranks, node_ranks, threads;
    int grid_rows;
    double budget; /* bytes per node */
};

struct forecast_step {
    const char *name;
    double bytes; /* on top of what the rank holds throughout */
    double seconds;
    const char *guess; /* what the time assumes, or NULL */
};

enum { MOST_STEPS = 8 };

struct forecast {
    const char *solver;
    const char *remark; /* on the choice of solver, or NULL */
    bool bounding;      /* the fit may well take less */
    int64_t block;
    double held, peak, seconds;
    double spare; /* bytes that must be free beyond the peak, though seldom touched */
    bool guessed; /* some stage's time is */
    bool cramped; /* more memory would be used */
    bool unindexable;
    int step_count;
    struct forecast_step steps[MOST_STEPS];
};

/* One rank of a launch. */
struct site {
    const struct problem *problem;
    const struct launch *launch;
    struct grid grid;
    struct grid fullest; /* the rank with most of a triangle, by which all of them choose */
    double room;         /* the bytes that steps may take */
    struct forecast *forecast;
};

void forecast_rank(const struct problem *problem, const struct launch *launch, int rank,
                   struct forecast *forecast);

/* Adds the steps of the problem's command. */
void forecast_method(const struct site *site);

/* Adds a stage, and returns it. */
struct forecast_step *add_step(const struct site *site, struct forecast_step stage);

/* The time that the launch takes for so many flops of products, and for so many kernel values. */
double flop_seconds(const struct site *site, double flops);
double entry_seconds(const struct site *site, double entries);

/* The same for assembling and factoring a matrix of order n, and for one product with K. */
double factor_seconds(const struct site *site, int64_t n, enum precision precision);
double product_seconds(const struct site *site, enum precision storage, double stored_share,
                       int64_t columns);

/* The bytes of all of this rank's tiles of K, and of the part that fits beside `others`. */
double tile_bytes(const struct site *site, enum precision precision);
double stored_bytes(const struct site *site, enum precision precision, double others);

/* This rank's rows of the problem. */
int64_t site_rows(const struct site *site);

/* The stage of linear_solve() with --solver, and of its Cholesky solver. */
struct forecast_step linear_stage(const struct site *site, int64_t columns);
struct forecast_step cholesky_stage(const struct site *site, int64_t columns);

struct plan {
    struct launch launch;
    struct forecast forecast; /* each figure of memory is the largest over ranks */
    double total_bytes, node_bytes;
    double asked_bytes; /* per node, with the reserve that memory_require() adds */
    bool fits;
};

void plan_launch(const struct problem *problem, const struct launch *launch, struct plan *plan);

#endif
