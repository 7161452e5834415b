/* Points that keep every feature as a double. */
#include "data/kinds/kinds.h"

#include <string.h>

void doubles_encode(struct points *points, int64_t row, const struct point_cells *cells) {
    memmove(point_record(points, row), cells->features, (size_t)cells->count * sizeof(double));
}

const struct point_kind dense_points = {.name = "dense",
                                        .coordinates = true,
                                        .named_columns = true,
                                        .doubles = true,
                                        .encode = doubles_encode};
