/* Chooses a Gaussian process's parameters by marginal likelihood. */
#ifndef MERCER_METHODS_GP_TUNE_H
#define MERCER_METHODS_GP_TUNE_H

#include "methods/method.h"
#include "solve/gp/likelihood.h"

enum { GP_SAMPLE_ROWS = 2000 }; /* for the noise and amplitude without --tune */

/* Collective. Finds the shared noise, and moves the model's kernel as far as the options ask. */
bool gp_choose_parameters(struct fit *fit, const struct observations *all, double *noise);

#endif
