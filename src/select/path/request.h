/* What cross-validating ridge regression along a path of lambdas is asked, and what it finds. */
#ifndef MERCER_SELECT_PATH_REQUEST_H
#define MERCER_SELECT_PATH_REQUEST_H

#include "select/folds.h"
#include "solve/ridge/ridge.h"

/* With no values and not `automatic`, each target is judged at the problem's own lambda. */
struct candidates {
    int64_t count;
    const double *values;
    bool automatic; /* adds a range that suits the spectrum */
};

/* Derivatives of the targets' mean log RMSE, by the logarithms of a kernel's parameters and by that
 * of all the lambdas together. They are added to. */
struct error_slopes {
    int64_t count;
    double *const *parameters;
    double *by_parameters, by_lambda;
};

struct validation_request {
    const struct ridge_problem *problem;
    const struct linear_settings *settings;
    const char *const *names; /* of the targets, for messages */
    struct candidates candidates;
    bool shared;   /* one lambda for all targets, by their pooled error; none may be missing */
    double growth; /* how many times as many rows the lambda is meant for, from 1 */

    const struct folds *folds; /* NULL leaves out one row at a time */
    bool first_fold_only;      /* with centres: the other folds are never held out */
    bool predict_missing;      /* fill `predictions` where a target is missing, too */

    struct error_slopes *slopes; /* optional; needs one lambda for each target, and no centres */
};

/* Error against lambda, which descends. NaN where it was not tried or not positive definite. */
struct error_curve {
    int64_t count;
    const double *lambdas, *errors;
};

struct validation {
    double *lambdas, *rmse;     /* per target; the errors pool the held-out rows by weight */
    struct error_curve *curves; /* per target */
    double *predictions;        /* over the rows; NaN where there is none */
    double skipped;             /* the largest lambda that could not be judged, or -1 */
    bool decomposed;            /* some of it came from an eigendecomposition */
};

#endif
