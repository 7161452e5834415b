/* What a checkpoint knows a factor's matrix by. */
#ifndef MERCER_LINALG_FACTOR_KEY_H
#define MERCER_LINALG_FACTOR_KEY_H

#include "checkpoint/checkpoint.h"
#include "linalg/matrix.h"

/* Collective. Of the lower triangle that is about to be factored. */
bool factor_key(const struct matrix *a, struct stage_key *key);

#endif
