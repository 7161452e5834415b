/* Chooses a Gaussian process's parameters by marginal likelihood. */
#ifndef MERCER_METHODS_GP_TUNE_H
#define MERCER_METHODS_GP_TUNE_H

#include "methods/gp/settings.h"
#include "methods/method.h"

/* Collective. Finds the shared noise, and moves the model's kernel as far as the options ask. */
bool gp_choose_parameters(struct fit *fit, const struct gp_settings *settings,
                          const struct observations *all, double *noise);

#endif
