/* What a fit would take on one rank of a launch that need not exist. A method lists its steps, and
 * asks the solvers for each. Nothing here is collective. */
#ifndef MERCER_METHODS_FORECAST_H
#define MERCER_METHODS_FORECAST_H

#include "core/options.h"
#include "kernel/kernel.h"
#include "solve/linear/solver.h"

/* The size of a fit. */
struct workload {
    const struct kernel *kernel;
    const struct point_kind *kind;
    int64_t rows, all_rows, features; /* to fit, and in DATA */
    int64_t columns;                  /* targets, or classes */
    int64_t pair_rows;                /* in the two largest classes; all, if unknown */
    int64_t predicted;                /* rows that the model is applied to */
    int64_t batch_rows;               /* of those, the most at once */
    int64_t trend_count;              /* columns of --trend, with its factors expanded */
    int64_t fold_count, largest_fold; /* of --folds or --fold-column, and its rows; or 0 */
    int64_t patterns;                 /* of missing targets; 0 if unknown */
    const int64_t *missing;           /* per target: rows that only others have; or NULL */
    double repeated_share;            /* of the rows, at an earlier one's point; 0 if unknown */
    double point_bytes, packed_bytes;
    struct linear_choice choice; /* has no solver without a look at the spectrum */
};

enum { FORECAST_STEPS = 9 };

struct forecast_step {
    const char *name;
    double held;    /* bytes beneath the estimate's */
    bool after_fit; /* so no round of cross-validation repeats it */
    struct estimate estimate;
};

static inline double step_bytes(const struct forecast_step *step) {
    return step->held + step->estimate.bytes;
}

struct forecast {
    const options *opts;
    const struct workload *workload;
    struct placement place;
    int threads;
    double held;      /* bytes that the steps from here on have beneath them */
    double room;      /* that a step may take on top */
    double gram_held; /* the part of `held` that goes once the method has fitted */

    bool piloted;        /* the pilot search has run by now */
    bool guarded;        /* the fit checks the memory of its later steps before it starts */
    bool ignores_kernel; /* as in struct fit */
    const char *solver;
    char remark[96]; /* on the choice of solver */
    int step_count;
    struct forecast_step steps[FORECAST_STEPS];
};

/* Returns the step's estimate, to amend. */
struct estimate *forecast_add(struct forecast *f, const char *name, struct estimate estimate);

/* Counts these bytes as held from here on. */
void forecast_hold(struct forecast *f, double bytes);

/* Holds the Gram operator's bytes until the prediction, and returns its traits. */
struct operator_traits forecast_gram(struct forecast *f);

/* Adds the step that applies a model with so many centres. */
struct estimate *forecast_prediction(struct forecast *f, int64_t centers);

/* For a method that uses fit_select(): adds the steps "tune" and "solve", where one fit of so many
 * rows takes `fit`. Returns the last, to amend. */
struct estimate *forecast_learner(struct forecast *f,
                                  struct estimate (*fit)(struct forecast *f, int64_t rows));

/* Names the solver that linear_solve() would take, and returns its estimate. */
struct estimate forecast_linear(struct forecast *f, struct linear_settings settings,
                                int64_t columns);

#endif
