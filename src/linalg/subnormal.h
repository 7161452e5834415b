/* The factor of a short-range kernel decays into subnormal numbers, which many processors handle a
 * hundred times slower. */
#ifndef MERCER_LINALG_SUBNORMAL_H
#define MERCER_LINALG_SUBNORMAL_H

#include <stdbool.h>

/* Sets whether this rank's threads round them to zero, and returns the mode to restore. */
bool subnormals_flush(bool flush);

#endif
