/* The rounds of nested cross-validation, which select/nesting.h explains. */
#ifndef MERCER_METHODS_ROUNDS_H
#define MERCER_METHODS_ROUNDS_H

#include "methods/method.h"

/* Collective. Runs them, if the options ask for held-out scores of a fit that chooses parameters,
 * and leaves their outputs in `fit->nesting` for the final fit. */
bool rounds_run(const struct method *method, struct fit *fit);

/* Not collective. The method's forecast, with the rounds. */
void rounds_forecast(const struct method *method, struct forecast *f);

#endif
