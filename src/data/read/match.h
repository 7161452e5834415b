/* Matching the columns of test files to a schema. Not collective. */
#ifndef MERCER_DATA_READ_MATCH_H
#define MERCER_DATA_READ_MATCH_H

#include "data/read/encode.h"

/* Gives the fields of the data and target inputs their columns, and numbers the ids that they
 * have. `ids` are COLS of these inputs that replace the schema's ids, or NULL. */
bool match_columns(struct binding *binding, const char *ids);

#endif
