/* Which rows the pilot search sees, and which of them it holds out together. */
#ifndef MERCER_SELECT_PILOT_DRAW_H
#define MERCER_SELECT_PILOT_DRAW_H

#include "select/pilot/pilot.h"

/* Collective. Gives every rank the same `count` of the request's rows, in a seeded random order in
 * which rare classes come early. Release them even after a failure. */
bool draw_rows(const struct pilot_request *request, int64_t count, struct dataset *drawn);

/* Not collective. A number for each row's group, from the rows' pool; or NULL where each row is
 * held out alone, and on failure. */
const double *draw_groups(const struct schema *schema, struct dataset *drawn);

#endif
