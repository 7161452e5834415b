/* The outputs of --gradient: the derivatives of f, with its trend, by the input's columns. */
#ifndef MERCER_MODEL_GRADIENT_H
#define MERCER_MODEL_GRADIENT_H

#include "model/model.h"

/* Collective. Appends those outputs to the kind's, or refuses a model that has no gradient. */
bool model_add_gradient(model *m);

/* Not collective. Takes them away, if there are any, for a caller who gives other options. */
void model_drop_gradient(model *m);

#endif
