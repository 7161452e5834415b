/* Values that look like a code for a missing value, though --missing-code does not list them. A
 * file is judged as a whole, so that the verdict depends neither on ranks nor on batches. */
#ifndef MERCER_DATA_READ_SUSPECTS_H
#define MERCER_DATA_READ_SUSPECTS_H

#include "data/read/encode.h"

/* Collective. Takes note of the rows at hand, after encode_check(). */
bool suspects_note(struct binding *binding);

/* Collective. After the last rows: refuses a customary code that stands apart from the rest of its
 * column. In training, leaves each column's range in the schema, by which test rows are judged. */
bool suspects_judge(struct binding *binding);

#endif
