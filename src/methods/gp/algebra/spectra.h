/* An eigendecomposition of the model's kernel for each pattern of missing values, where each target
 * is a group whose kernel is a multiple of that. The model keeps them. What returns bool is
 * collective. */
#ifndef MERCER_METHODS_GP_ALGEBRA_SPECTRA_H
#define MERCER_METHODS_GP_ALGEBRA_SPECTRA_H

#include "methods/gp/fit.h"
#include "solve/gp/spectral.h"

/* For a fit, whose targets are rotated too. */
bool gp_spectra_create(struct gp_fit *f);

/* For a loaded model, unless it has them. */
bool gp_spectra_restore(model *m);

void gp_spectra_release(model *m);

const struct eigenbasis *gp_spectrum_of(const model *m, int64_t target);

/* During a fit. */
const double *gp_rotated_target(const model *m, int64_t target);

/* The targets of a pattern, with their scales and noises as those stand. */
bool gp_targets_of_pattern(struct pool *pool, const model *m, int64_t pattern,
                           struct spectral_targets *targets);

/* Rotates a column per target, each by its own pattern's eigenbasis. */
bool gp_rotate_targets(const model *m, enum rotation rotation, double *values);

#endif
