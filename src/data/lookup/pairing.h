/* Deciding whether a further matrix is matched to the training rows by id or by position. */
#ifndef MERCER_DATA_LOOKUP_PAIRING_H
#define MERCER_DATA_LOOKUP_PAIRING_H

#include "data/read/encode.h"

/* Not collective. Before the rows are read: has the first few ignored columns read as text, in case
 * one holds ids that --id was meant to name. */
void lookups_watch_ignored(const struct schema *schema, const struct lookup_request *requests,
                           struct binding *binding);

/* Collective. After encode_check(), for observations of DATA's `rows` rows. Sets each matrix's
 * `by_id`, `ids` and `id_column`, and fails if one pairs by position but has another size. */
bool lookups_pair(struct schema *schema, const struct lookup_request *requests,
                  const struct binding *binding, const struct dataset *observations, int64_t rows);

#endif
