/* The calls on packed points, for files that have yet to move to operator/cross.h. */
#ifndef MERCER_KERNEL_CROSS_H
#define MERCER_KERNEL_CROSS_H

#include "kernel/tile_product.h"
#include "kernel/tiles/rectangle.h"
#include "linalg/finite.h"

#define cross_visit(ctx, a, b, ...) tiles_visit(ctx, a, b, ALL_TILES, __VA_ARGS__)
#define cross_fill(ctx, a, b, ...) tiles_fill(ctx, a, b, ALL_TILES, __VA_ARGS__)
#define cross_fill_lower(ctx, a, ...) tiles_fill(ctx, a, a, LOWER_TILES, __VA_ARGS__)
#define cross_multiply tiles_multiply
#define cross_diagonal tiles_diagonal

#endif
