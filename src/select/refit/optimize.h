/* --optimize for a learner: its own parameters and the kernel's, by held-out loss. */
#ifndef MERCER_SELECT_REFIT_OPTIMIZE_H
#define MERCER_SELECT_REFIT_OPTIMIZE_H

#include "model/model.h"
#include "select/refit/method.h"
#include "select/selection.h"

/* Collective. Searches on the rows, or on the sample of --tune-rows. */
bool optimize_learner(model *m, const struct selection *selection, const struct dataset *rows,
                      const struct learner *learner);

#endif
