/* The posterior's spread on a batch of rows, for one group of targets. With V = L^-1 K(X, rows) and
 * G = H(rows) R^-1 - K(rows, X) U, its covariance is K(rows, rows) - V^T V + G G^T. Arrays are over
 * the batch's layout. */
#ifndef MERCER_METHODS_GP_POSTERIOR_H
#define MERCER_METHODS_GP_POSTERIOR_H

#include "methods/gp/model.h"

/* Collective. The diagonal alone, a few rows at a time. */
bool gp_variances(model *m, int64_t group, const struct dataset *batch, double *variances);

/* What needs all the rows at once. */
struct gp_joint {
    const char *covariance; /* the file to write, or NULL */
    int64_t samples;        /* for each target */
    const double *means;    /* a column per target */
    double *draws;          /* `samples` columns per target */
};

/* Collective. Also gives the diagonal. */
bool gp_joint(model *m, int64_t group, const struct dataset *batch, const struct gp_joint *joint,
              double *variances);

/* What this rank needs beside the factor of n rows, for the deviations of `rows` at once; and for
 * their covariance and samples. */
double gp_deviation_bytes(const struct grid *grid, int64_t n, int64_t rows);
double gp_joint_bytes(const struct grid *grid, int64_t n, int64_t rows, int64_t samples);

#endif
