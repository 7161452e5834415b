/* The codes of training rows and of new ones. */
#ifndef MERCER_DATA_LOOKUP_CODES_H
#define MERCER_DATA_LOOKUP_CODES_H

#include "data/read/encode.h"

/* Not collective. For new rows, once their columns are matched and before they are planned: has the
 * ids read that each matrix needs, and fails if there are none. */
bool codes_plan(struct binding *binding);

/* Collective. Between encode_check() and encode_finish(), once the origins are right: fills in
 * `binding->codes`, and marks the rows that have none as not usable. */
bool codes_find(struct binding *binding, struct dataset *data);

/* Not collective. After the last of so many new rows: fails unless they were as many as position
 * pairs, and counts those in new groups. */
bool codes_finish(const struct binding *binding, int64_t rows);

#endif
