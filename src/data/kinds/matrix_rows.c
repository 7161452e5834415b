/* Points that stand for the rows of a precomputed matrix. The one feature is the 0-based row. */
#include "data/kinds/kinds.h"

static bool claims(const struct point_input *input) {
    return input->precomputed;
}

const struct point_kind matrix_row_points = {.name = "precomputed",
                                             .description = "a precomputed matrix",
                                             .matrix_rows = true,
                                             .doubles = true,
                                             .claims = claims,
                                             .encode = encode_doubles};
