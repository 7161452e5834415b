/* The words for what numerics report: each reason's cause, and its cure in terms of options. */
#ifndef MERCER_METHODS_ADVICE_H
#define MERCER_METHODS_ADVICE_H

#include "methods/method.h"

/* Makes the context speak for this method, or for none in particular. */
void advise_for(context *ctx, const struct method *method);

/* Narrows that to what the fit's data and kernel allow, once they are read. */
void advise_for_data(const struct fit *fit);

/* What to "use" against bad scales: --standardize, unless the scaling is stated, chosen
 * from the data or not to be changed. */
const char *advice_scaling(const context *ctx);

#endif
