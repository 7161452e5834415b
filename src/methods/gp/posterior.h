/* The posterior's spread on a batch of rows, for one group of targets. With V = L^-1 K(X, rows) and
 * G = H(rows) R^-1 - K(rows, X) U, its covariance is K(rows, rows) - V^T V + G G^T. Arrays are over
 * the batch's layout. */
#ifndef MERCER_METHODS_GP_POSTERIOR_H
#define MERCER_METHODS_GP_POSTERIOR_H

#include "core/memory/estimate.h"
#include "linalg/grid.h"
#include "model/model.h"

/* Collective. The diagonal alone, a few rows at a time. */
bool gp_variances(model *m, int64_t group, const struct dataset *batch, double *variances);

/* Collective. k(x, x). */
bool gp_prior_variances(const model *m, const struct dataset *batch, double *priors);

/* Collective. Sets to 0 what rounding has left below it, and refuses a variance that lies further
 * below. The kernel is `scale` times that of the priors. */
bool gp_clamp_variances(const model *m, const struct dataset *batch, double scale,
                        const double *priors, double *variances);

/* What needs all the rows at once. */
struct gp_joint {
    const char *covariance; /* the file to write, or NULL */
    double *rows;           /* or NULL: for this rank's rows of it */
    int64_t samples;        /* for each target */
    const double *means;    /* a column per target */
    double *draws;          /* `samples` columns per target */
};

/* Collective. Also gives the diagonal. */
bool gp_joint(model *m, int64_t group, const struct dataset *batch, const struct gp_joint *joint,
              double *variances);

/* Of the deviations of so many rows beside the factor of n, on a rank with `room`; or of their
 * covariance and samples, if they are `joint`. */
struct estimate gp_spread_estimate(struct placement place, double room, int64_t n, int64_t rows,
                                   bool joint, int64_t samples);

#endif
