/* Chooses one set of a Gaussian process's parameters by marginal likelihood. Collective. */
#ifndef MERCER_METHODS_GP_TUNE_H
#define MERCER_METHODS_GP_TUNE_H

#include "methods/gp/start.h"

/* Leaves the kernel and the noise at the best values found, and warns of what went amiss. */
bool gp_search(struct gp_tuning *t);

/* Lists the variance components for the report, with such standard errors as the search's
 * information gives. A scored one that belongs at zero is put there. */
bool gp_components(struct gp_tuning *t, bool aloud, json_t **components);

#endif
