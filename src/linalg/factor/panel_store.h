/* The finished columns of a Cholesky factor, as a stage of the checkpoint. Collective. */
#ifndef MERCER_LINALG_FACTOR_PANEL_STORE_H
#define MERCER_LINALG_FACTOR_PANEL_STORE_H

#include "checkpoint/checkpoint.h"
#include "linalg/matrix.h"

/* Given the lower triangle that is about to be factored, overwrites its first `*done` columns, a
 * multiple of the block or all of them, with those that an earlier launch saved for it. `*stage` is
 * NULL where nothing is being saved. End it even after a failure. */
bool panels_begin(const struct matrix *a, struct stage **stage, int64_t *done);

/* Not collective. The first `done` columns are finished. */
void panels_offer(struct stage *stage, int64_t done);

#endif
