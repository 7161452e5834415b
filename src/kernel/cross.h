/* For files that have yet to move to kernel/tiles/rectangle.h and linalg/finite.h. */
#ifndef MERCER_KERNEL_CROSS_H
#define MERCER_KERNEL_CROSS_H

#include "kernel/tiles/rectangle.h"
#include "linalg/finite.h"

#define cross_fill_lower(ctx, a, ...) tiles_fill(ctx, a, a, LOWER_TILES, __VA_ARGS__)

#endif
