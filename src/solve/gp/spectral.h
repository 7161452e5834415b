/* The posteriors of several targets that share an eigenbasis, in the terms of eigenbasis.h. With
 * C = Q^T W^1/2 K(X, x) and the mean's columns h at x, the variance there is
 *
 *     s k(x, x) - s^2 |D^-1/2 C|^2 + |h R^-1 - s C^T D^-1/2 Z|^2,
 *
 * so one rotation of K(X, x) serves all targets. Everything here is collective. */
#ifndef MERCER_SOLVE_GP_SPECTRAL_H
#define MERCER_SOLVE_GP_SPECTRAL_H

#include "solve/gp/eigenbasis.h"
#include "solve/residual.h"

struct spectral_target {
    int64_t column; /* in the arrays below, which may have those of other targets too */
    double scale, noise;
};

struct spectral_targets {
    const struct eigenbasis *eigenbasis;
    int64_t count;
    const struct spectral_target *list;
};

/* As eigenbasis_rotate(), of the targets' columns. */
bool spectral_rotate(const struct spectral_targets *targets, enum rotation rotation,
                     double *values);

/* One target's solution, in the rows' own basis. */
struct spectral_solution {
    double scale, noise;
    const double *values, *row_noise;
    const double *alpha, *b;
};

/* How well it solves its system, given K alpha, which this overwrites. The caller sets the limit.
 * This is what vouches for the decomposition. */
struct finished_solve spectral_check(const struct eigenbasis *eigenbasis,
                                     const struct spectral_solution *solution, double *image);

/* Leaves out each row alone, as held_out.h does. */
bool spectral_leave_out(const struct spectral_targets *targets, const double *alpha, double *errors,
                        double *variances);

/* Some consecutive rows of a batch. */
struct spectral_strip {
    const struct dataset *batch;
    int64_t first, count;
    double *cross;   /* K(X, those rows), which is overwritten */
    double *squares; /* room for as much */
};

/* Turns the strip's prior variances, which are over the batch's layout, into the posterior's. */
bool spectral_variances(const struct spectral_targets *targets, const struct spectral_strip *strip,
                        double *variances);

#endif
