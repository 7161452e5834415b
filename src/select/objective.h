/* What a search is for: named parameters, and an objective in them. */
#ifndef MERCER_SELECT_OBJECTIVE_H
#define MERCER_SELECT_OBJECTIVE_H

#include "kernel/kernel.h"

/* Without bounds of its own, a parameter stays within this factor of its start. */
#define SEARCH_RANGE 1e5

struct tunable {
    double *value; /* positive; what it holds is the start */
    const char *name;
    double lower, upper; /* 0 for SEARCH_RANGE; widened to hold the start */
    double pace;         /* a typical step in its logarithm; 0 for 1 */
    int on_bound;        /* after a search: -1 on the lower bound, 1 on the upper, else 0 */
    const char *at_lower, *at_upper; /* what ending there means, where that is known */

    /* Where it lies in the kernel. The term is NULL for any other number. */
    const struct term *term;
    int64_t length; /* which of the term's; -1 if it is none */
    enum slot slot; /* SLOT_COUNT if it is none */
};

/* Checkpoints record these numbers. */
enum search_kind {
    SEARCH_GRADIENT, /* L-BFGS */
    SEARCH_SMOOTH,   /* BOBYQA, without a gradient */
    SEARCH_ROUGH     /* Nelder-Mead, for an objective with steps in it */
};

/* Collective. Evaluates at the parameters as they now stand. `gradient` is NULL unless the kind is
 * SEARCH_GRADIENT, and is with respect to the logarithms. The search backs off from a value that is
 * not finite or a failure with MERCER_ERROR_NUMERICAL; any other failure ends it. */
typedef bool search_objective(void *state, double *value, double *gradient);

struct search {
    enum search_kind kind;
    search_objective *objective;
    void *state;

    int64_t count;
    struct tunable *parameters;

    int64_t max_evaluations; /* the start is always evaluated */
    double tolerance;        /* a gain in the objective too small to pursue */
    double resolution;       /* without a gradient, a step in a logarithm too small to pursue */

    /* May a checkpoint replay the objective in place of calling it? Then all that it changes, and
     * that is read later, must be in `kept`. */
    bool replayable;
    struct {
        double *values;
        int64_t count;
    } kept[3];
};

#endif
