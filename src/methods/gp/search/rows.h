/* Which rows and targets a search sees, and whether they can give an estimate. All but the view is
 * collective. */
#ifndef MERCER_METHODS_GP_SEARCH_ROWS_H
#define MERCER_METHODS_GP_SEARCH_ROWS_H

#include "methods/gp/search/start.h"

/* Sets `searchable`: the fit's rows, those that a round of nesting sees, or their `distinct` ones.
 */
bool gp_find_searchable_rows(const struct gp_fit *f, struct dataset *distinct,
                             struct gp_searches *searches);

/* A view of the rows with the search's own targets. */
struct dataset gp_own_targets(const struct gp_tuning *t, const struct dataset *rows);

/* Where the search sees fewer rows than the fit, makes its observations those of a `sample`. */
bool gp_observe_searched_rows(struct gp_tuning *t, struct dataset *sample);

/* What the observations are, if they leave the amplitudes at 1 without a search; or NULL. */
const char *gp_reason_for_unit_amplitudes(const struct gp_tuning *t);

/* Refuses a variance that no search can start from. That of a constant becomes its known noise. */
bool gp_check_variance(struct gp_tuning *t);

#endif
