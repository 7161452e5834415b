/* Points that stand for the rows of a precomputed matrix. The one feature is the 0-based row. */
#include "data/kinds/kinds.h"

const struct point_kind matrix_row_points = {
    .name = "precomputed", .matrix_rows = true, .doubles = true, .encode = doubles_encode};
