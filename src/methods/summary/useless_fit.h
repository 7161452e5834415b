/* The warning for a supervised fit that does no better than a constant. */
#ifndef MERCER_METHODS_SUMMARY_USELESS_FIT_H
#define MERCER_METHODS_SUMMARY_USELESS_FIT_H

#include "methods/method.h"

/* Collective. Judges by the fit's score where that has enough rows, and by a sample of the fitted
 * rows where it does not clear the fit. */
bool warn_of_useless_fit(const struct method *method, struct fit *fit);

#endif
