/* Chooses one set of a Gaussian process's parameters by marginal likelihood. Collective. */
#ifndef MERCER_METHODS_GP_SEARCH_TUNE_H
#define MERCER_METHODS_GP_SEARCH_TUNE_H

#include "methods/gp/search/start.h"

/* Leaves the kernel and the noise at the best values found. */
bool gp_search(struct gp_tuning *t);

/* Its last step. Refuses values that are not the maximum, unless --tune-steps or the precision of
 * the arithmetic stopped the search, and warns of what else deserves it. */
bool gp_judge_search(struct gp_tuning *t, const struct search_result *result, bool collapsed);

/* Not collective. Is this parameter a scored variance that belongs at zero? */
bool gp_ends_at_zero(const struct gp_tuning *t, int64_t parameter);

/* Lists the variance components for the report, with such standard errors as the search's
 * information gives. A scored one that belongs at zero is put there. */
bool gp_components(struct gp_tuning *t, json_t **components);

#endif
