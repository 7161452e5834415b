/* Finding the column of ids by which the training rows are looked up in each further matrix. */
#ifndef MERCER_DATA_LOOKUP_MATRIX_IDS_H
#define MERCER_DATA_LOOKUP_MATRIX_IDS_H

#include "data/read/encode.h"

/* Not collective. Before the rows are read: has the columns read that hold ids, or might. */
void matrix_ids_plan(const struct lookup_request *requests, struct binding *binding);

/* Collective. After encode_check(), for observations of DATA's `rows` rows. Settles whether each
 * matrix pairs by id or by position, and keeps the ids by which new rows will be found in it. */
bool matrix_ids_choose(struct schema *schema, const struct lookup_request *requests,
                       struct binding *binding, const struct dataset *observations, int64_t rows);

#endif
