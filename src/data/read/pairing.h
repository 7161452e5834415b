/* Rows of DATA and of --target-file pair by position, even where their labels say otherwise. */
#ifndef MERCER_DATA_READ_PAIRING_H
#define MERCER_DATA_READ_PAIRING_H

#include "data/read/input.h"

/* Collective. Warns if an id of the targets holds DATA's row labels in another order. */
void pairing_check(struct input *data, struct input *targets);

#endif
