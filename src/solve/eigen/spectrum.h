/* Eigenpairs of an operator, from the dense or the Krylov solver, checked against the operator
 * itself. Everything that takes an operator is collective. */
#ifndef MERCER_SOLVE_EIGEN_SPECTRUM_H
#define MERCER_SOLVE_EIGEN_SPECTRUM_H

#include "core/options.h"
#include "solve/eigen/eigen_operator.h"

enum eigen_solver { EIGEN_AUTO, EIGEN_DENSE, EIGEN_KRYLOV };

struct spectrum_settings {
    enum eigen_solver solver;
    double tolerance;
    int64_t max_iterations; /* 0 for the default */
};

struct spectrum_settings spectrum_settings_from(const options *opts);

/* Refuses options that do not go with --solver. */
bool spectrum_check_options(const options *opts);

struct spectrum {
    enum eigen_solver solver;
    int64_t count;   /* of vectors */
    int64_t known;   /* of values: all n from the dense solver */
    double *values;  /* descending */
    double *vectors; /* over the layout: orthonormal, and signed by orient_columns() */
    double lowest;   /* the smallest eigenvalue, or from Krylov an upper bound on it */
    double norm;     /* the largest magnitude of an eigenvalue */
    double rounding; /* an eigenvalue within this of 0 cannot be told from it */

    double residual;      /* the largest |A v - value v| / norm */
    double orthogonality; /* the largest column norm of V^T V - I */
    int64_t iterations;
    bool converged; /* false only from spectrum_extremes() */
};

/* The leading `count` pairs, from 1 to n of them. */
bool spectrum_leading(struct pool *pool, const struct eigen_operator *op,
                      const struct spectrum_settings *settings, int64_t count,
                      struct spectrum *spectrum);

/* values[0] and `lowest`, with no vectors. If Krylov does not converge on the lowest but has seen a
 * value below -rounding, that is returned as a bound. */
bool spectrum_extremes(struct pool *pool, const struct eigen_operator *op,
                       const struct spectrum_settings *settings, struct spectrum *spectrum);

/* Not collective. What a rank needs for `count` pairs from the dense or the Krylov solver, the
 * result included; a count of 0 is spectrum_extremes(). */
double spectrum_bytes(const struct grid *grid, int64_t n, int64_t count, enum eigen_solver solver);

/* What the Krylov solver takes where so much is `available`, apart from K's tiles. */
double krylov_spectrum_bytes(const struct grid *grid, int64_t n, int64_t count, double available);

/* Reports the solver and its checks. */
void spectrum_report(context *ctx, const struct spectrum *spectrum);

/* Collective. Makes each column's entry of largest magnitude positive: the first, among those
 * within 1e-6 of it. */
void orient_columns(context *ctx, const struct layout *layout, int64_t columns, double *values);

#endif
