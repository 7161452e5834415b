/* Chooses a learner's lambda by cross-validating one value after another, each fit starting from
 * the last. Everything here is collective, and leaves lambda at the best. */
#ifndef MERCER_SELECT_REFIT_LADDER_H
#define MERCER_SELECT_REFIT_LADDER_H

#include "select/refit/trial.h"

/* Among the list of --lambda, or for 'auto' among 1 and 3 times the powers of ten, starting near
 * lambda as it stands. A lambda with a unit takes those multiples of its start. Notes the choice,
 * and gives its errors. */
bool ladder_choose(const struct refit_trial *trial, struct trial_errors *errors);

/* For the start of a search: the same in silence, and among the powers of ten alone. */
bool ladder_find_start(const struct refit_trial *trial);

#endif
