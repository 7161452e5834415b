/* Held-out errors of kernel ridge regression, and the lambda with the least for each target.
 * Everything here is collective unless marked. */
#ifndef MERCER_SELECT_PATH_VALIDATION_H
#define MERCER_SELECT_PATH_VALIDATION_H

#include "select/folds.h"
#include "solve/ridge/nystrom.h"

/* With no values and not `automatic`, each target is judged at the problem's own lambda. */
struct candidates {
    int64_t count;
    const double *values;
    bool automatic; /* adds a range that suits the spectrum */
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
};

/* Error against lambda, which descends. NaN where it was not tried or not positive definite. */
struct error_curve {
    int64_t count;
    const double *lambdas, *errors;
};

struct validation {
    double *lambdas, *rmse, *mae; /* per target; the errors pool the held-out rows by weight */
    struct error_curve *curves;   /* per target */
    double *predictions;          /* over the rows; NaN where there is none */
    double skipped;               /* the largest lambda that could not be judged, or -1 */
    bool decomposed;              /* some of it came from an eigendecomposition */
};

/* Exact, and without refitting. `solution` is NULL, or receives the fit to all rows at the chosen
 * lambdas; its residuals are true ones, and may miss the tolerance. */
bool validate_exactly(struct pool *pool, struct gram *gram,
                      const struct validation_request *request, struct validation *result,
                      struct ridge_solution *solution);

/* By refitting on the same centres, so it needs folds. */
bool validate_centers(struct pool *pool, struct nystrom *basis,
                      const struct validation_request *request, struct validation *result);

/* Not collective. What this rank needs for the matrices of validate_exactly() on n rows, from one
 * decomposition or from a Cholesky factor. `largest_fold` is 0 for leave-one-out. */
double path_spectral_bytes(const struct grid *grid, int64_t n, int64_t largest_fold);
double path_cholesky_bytes(const struct grid *grid, int64_t n, int64_t largest_fold);

#endif
