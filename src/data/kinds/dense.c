/* Points that keep every feature as a double. */
#include "data/kinds/kinds.h"

#include <string.h>

void encode_doubles(struct points *points, int64_t row, const struct point_cells *cells) {
    memmove(point_record(points, row), cells->features, (size_t)cells->count * sizeof(double));
}

static bool claims(const struct point_input *input) {
    (void)input;
    return true;
}

const struct point_kind dense_points = {.name = "dense",
                                        .description = "dense points",
                                        .coordinates = true,
                                        .named_columns = true,
                                        .doubles = true,
                                        .claims = claims,
                                        .encode = encode_doubles};
