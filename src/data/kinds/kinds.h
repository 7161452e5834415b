/* The table of the kinds of point. */
#ifndef MERCER_DATA_KINDS_KINDS_H
#define MERCER_DATA_KINDS_KINDS_H

#include "data/points.h"

#define POINT_KINDS(X)                                                                             \
    X(dense_points)                                                                                \
    X(sparse_points)                                                                               \
    X(matrix_row_points)

#define DECLARE_KIND(name) extern const struct point_kind name;
POINT_KINDS(DECLARE_KIND)

/* The operations of a kind whose records are doubles. */
void doubles_encode(struct points *points, int64_t row, const struct point_cells *cells);

#endif
