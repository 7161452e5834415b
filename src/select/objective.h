/* What a search is for: named parameters, and an objective in them. */
#ifndef MERCER_SELECT_OBJECTIVE_H
#define MERCER_SELECT_OBJECTIVE_H

#include "kernel/kernel.h"

/* Without limits of its own, a parameter stays within this factor of its start. */
#define SEARCH_RANGE 1e5

struct tunable {
    double *value; /* positive; what it holds is the start */
    const char *name;
    double lower, upper;  /* the method's limits: 0 for SEARCH_RANGE; widened to hold the start */
    struct bounds bounds; /* the user's, in their place; a start outside is moved onto them */
    double pace;          /* a typical step in its logarithm; 0 for 1 */
    bool additive; /* it scales a part of a sum, as a variance does: scoring steps in it, not its
                      logarithm */
    int on_bound;  /* after a search: -1 on the lower bound, 1 on the upper, else 0 */
    const char *at_lower, *at_upper; /* what ending there means, where that is known */

    /* Where it lies in the kernel. The term is NULL for any other number. */
    const struct term *term;
    int64_t length; /* which of the term's; -1 if it is none */
    enum slot slot; /* SLOT_COUNT if it is none */
};

/* The user's bound if there is one, or else the method's limit, which may be 0. */
double tunable_lower(const struct tunable *parameter);
double tunable_upper(const struct tunable *parameter);

double tunable_pace(const struct tunable *parameter);

/* Sets `on_bound` at the end of a search, from whether the value is near either end of its range.
 */
void tunable_mark_ending(struct tunable *parameter, bool near_lower, bool near_upper);

/* Did the search end on one of the user's bounds? */
bool tunable_is_on_written_bound(const struct tunable *parameter);

/* Checkpoints record these numbers. */
enum search_kind {
    SEARCH_GRADIENT, /* L-BFGS */
    SEARCH_SMOOTH,   /* BOBYQA, without a gradient */
    SEARCH_ROUGH,    /* Nelder-Mead, for an objective with steps in it */
    SEARCH_SCORING   /* Newton's method on an information matrix; see scoring.h */
};

/* Collective. Evaluates at the parameters as they now stand. `gradient` is NULL unless the kind is
 * SEARCH_GRADIENT or SEARCH_SCORING, and is with respect to the logarithms. The search backs off
 * from a value that is not finite or a failure with MERCER_ERROR_NUMERICAL; any other failure ends
 * it. */
typedef bool search_objective(void *state, double *value, double *gradient);

/* The latest steps of scoring, each followed by what it did to the gradient. Where a model fits
 * badly, its information is far from the Hessian, and these make up for that. They carry over to a
 * search of much the same objective. */
struct secants {
    int64_t room, count;
    double *pairs; /* 2 x room vectors over the parameters */
};

/* A minimum that another search has found. Scoring gives up once it shows that it will not beat it.
 */
struct rival {
    const double *values; /* of the parameters; NULL where there is no rival */
    double objective;
};

struct search {
    enum search_kind kind;
    search_objective *objective;
    void *state;

    int64_t count;
    struct tunable *parameters;

    int64_t max_evaluations; /* the start is always evaluated */
    double tolerance;        /* a gain in the objective too small to pursue */
    double resolution;       /* without a gradient, a step in a logarithm too small to pursue */
    double unit;             /* and a large change in the objective; 0 for its own size */

    /* For scoring: where the objective leaves its information about the logarithms, count x count.
     * It takes the last place in `kept`. */
    double *information;
    struct secants *secants; /* optional */
    struct rival rival;

    int64_t number; /* tells a checkpoint which of several like searches this is */

    /* May a checkpoint replay the objective in place of calling it? Then all that it changes, and
     * that is read later, must be in `kept`. */
    bool replayable;
    struct {
        double *values;
        int64_t count;
    } kept[3];
};

struct search_result {
    double start, best; /* the objective's values */
    int64_t evaluations, failures;
    bool exhausted; /* stopped by max_evaluations */
    bool stalled;   /* the optimiser gave up on a slope */
};

/* The steps of an evaluation that all kinds of search share. */

/* Collective. Counts it, and is a safe point. */
bool evaluation_begin(context *ctx, const struct search *search, struct search_result *result);

/* Fails with MERCER_ERROR_NUMERICAL unless all the values are finite. */
bool evaluation_check(context *ctx, int64_t count, const double *values);

/* After a failure. A numerical one anywhere but at the start is counted and cleared. */
void evaluation_failed(context *ctx, struct search_result *result);

#endif
