/* New rows that need no reading: a table of dense features that are the model's own, in its order,
 * and are all finite. They are borrowed where they lie, if they can be. */
#ifndef MERCER_DATA_READ_PLAIN_TABLE_H
#define MERCER_DATA_READ_PLAIN_TABLE_H

#include "core/options.h"
#include "data/dataset.h"
#include "data/schema.h"

/* Collective. Is every rank's table such a one, under these options of `predict`? */
bool table_is_plain(const options *opts, const struct schema *schema, const mercer_table *table);

/* Collective. Up to `most` of this rank's rows from `first` on, as stream_next() would give them.
 */
bool plain_table_batch(const struct schema *schema, const mercer_table *table, int64_t first,
                       int64_t most, struct dataset *batch);

#endif
