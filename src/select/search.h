/* A bounded minimiser over the logarithms of positive parameters. Rank 0 steers, and the path
 * depends on nothing but the start and the values that the objective returns. */
#ifndef MERCER_SELECT_SEARCH_H
#define MERCER_SELECT_SEARCH_H

#include "core/context.h"

/* Without bounds of its own, a parameter stays within this factor of its start. */
#define SEARCH_RANGE 1e5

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
    double *const *parameters;   /* their addresses; the values there are the start */
    const double *lower, *upper; /* NULL, or one per parameter; widened to hold the start */
    const double *paces;         /* NULL for 1s, or a typical step in each logarithm */

    int64_t max_evaluations; /* the start is always evaluated */
    double tolerance;        /* a gain in the objective too small to pursue */
    double resolution;       /* without a gradient, a step in a logarithm too small to pursue */

    int *on_bound; /* NULL, or set per parameter: -1 on the lower bound, 1 on the upper, else 0 */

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
};

/* Collective. Leaves the parameters at the best point seen, which need not be the last evaluated:
 * refresh whatever depends on them. A start that cannot be evaluated is a numerical failure. */
bool search_minimise(context *ctx, const struct search *search, struct search_result *result);

#endif
