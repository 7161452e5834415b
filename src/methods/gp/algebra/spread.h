/* A model's spread on a batch of rows, by solve/gp/spread.h and a group's factor. Arrays are over
 * the batch's layout, and all but the estimate is collective. */
#ifndef MERCER_METHODS_GP_ALGEBRA_SPREAD_H
#define MERCER_METHODS_GP_ALGEBRA_SPREAD_H

#include "methods/gp/cache.h"
#include "methods/gp/problem.h"

/* What needs all the rows at once. */
struct gp_joint {
    const char *covariance; /* the file to write, or NULL */
    double *rows;           /* or NULL: for this rank's rows of it */
    int64_t samples;        /* for each target */
    const double *means;    /* a column per target */
    double *draws;          /* `samples` columns per target */
};

bool gp_variances_by_factor(model *m, int64_t group, const struct dataset *batch,
                            double *variances);

/* Also gives the variances. */
bool gp_joint_by_factor(model *m, int64_t group, const struct dataset *batch,
                        const struct gp_joint *joint, double *variances);

/* Of whichever of those the options ask for, on a rank with `room` beside the factor. */
struct estimate gp_spread_estimate(const struct forecast *f, const struct gp_problem *problem,
                                   double room);

/* k(x, x), by the kernel of those points. */
bool gp_prior_variances(const model *m, const struct prepared_points *centres,
                        const struct dataset *batch, double *priors);

/* K(this rank's `count` points, the batch's rows from `first` on), with so many columns. */
bool gp_fill_strip(const model *m, struct prepared_points *points, int64_t count,
                   const struct dataset *batch, int64_t first, int64_t columns, double *values);

/* Sets to 0 what rounding has left below it, and refuses a variance that lies further below. The
 * kernel is `scale` times that of the priors. */
bool gp_clamp_variances(const model *m, const struct dataset *batch, double scale,
                        const double *priors, double *variances);

#endif
