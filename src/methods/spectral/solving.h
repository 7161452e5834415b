/* The options, the report and the forecast of the methods that find eigenpairs. */
#ifndef MERCER_METHODS_SPECTRAL_SOLVING_H
#define MERCER_METHODS_SPECTRAL_SOLVING_H

#include "methods/method.h"
#include "solve/eigen/solver.h"

extern const struct option eigen_options[];

struct spectrum_settings spectrum_settings_from(const options *opts);

/* Refuses options that do not go with --solver. */
bool spectrum_check_options(const options *opts);

/* Collective. fit_gram(), with the block size that suits an eigenproblem. */
bool fit_eigen_gram(struct fit *fit);

/* Collective. The same for a method that passes over K before it asks for so many pairs. */
bool fit_stored_gram(struct fit *fit, int64_t count);

/* Collective. How far a file's few digits may have moved the eigenvalues of `op`, which is K or K
 * scaled; 0 in double precision. */
bool fit_entry_error(const struct fit *fit, struct linear_operator *op, double *error);

/* Reports the solver and its checks. */
void spectrum_report(context *ctx, const struct spectrum *spectrum);

/* For spectrum_find() with this count on such an operator. Returns its problem. */
struct eigenproblem forecast_pairs(struct forecast *f, struct operator_traits traits,
                                   int64_t count);

/* The same on K, and then the outputs. */
void forecast_spectrum(struct forecast *f, int64_t count);

#endif
