/* Rows that repeat each other. A fit that has seen one copy of a row knows the others, so they are
 * held out together. */
#ifndef MERCER_DATA_COPIES_H
#define MERCER_DATA_COPIES_H

#include "data/read/encode.h"

/* Collective. Between codes_find() and encode_finish(): fills `data->fingerprints`. `twins` are
 * those of matrix_check(), if DATA is a matrix. */
bool copies_take_fingerprints(struct binding *binding, const double *twins, struct dataset *data);

/* Collective. Gives each row its leader: the first global row of its group. A group is a set of
 * identical rows with any others at the same point, since a split by the targets would turn a
 * point's fitted rows against its held-out ones. Only the rows marked in `among` (NULL for all)
 * join groups. */
bool copies_find_leaders(const struct dataset *data, const bool *among, int64_t *leaders);

/* Collective. Marks the rows that are no copy of an earlier one, and counts those of all ranks. A
 * row's repeated records are no copies of each other, nor are rows that are identical by chance. */
bool copies_mark_originals(const struct dataset *data, bool *originals, int64_t *total);

/* Collective. As copies_find_leaders(), for the groups of --fold-column, where there are
 * fingerprints. */
bool copies_find_fold_leaders(const struct dataset *data, const bool *among, int64_t *leaders);

#endif
