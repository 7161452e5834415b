/* What the public calls keep beside a model. */
#ifndef MERCER_API_MODEL_H
#define MERCER_API_MODEL_H

#include "model/model.h"

struct model_handle {
    options *opts;        /* of `predict`: what calls on the model run with */
    const char *kernel;   /* its expression */
    const char *metadata; /* made on first use */
};

/* Collective. Hands a model over to the caller, with those of the options that `predict` has.
 * Destroys it on failure. Passes on a NULL. */
model *model_hand_over(model *m, const options *opts);

#endif
