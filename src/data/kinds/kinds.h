/* The table of the kinds of point. A new kind is one file in this folder, and one row here. */
#ifndef MERCER_DATA_KINDS_KINDS_H
#define MERCER_DATA_KINDS_KINDS_H

#include "data/points.h"

/* An input gets the last kind that claims it, and the first claims all. */
#define POINT_KINDS(X)                                                                             \
    X(dense_points)                                                                                \
    X(sparse_points)                                                                               \
    X(matrix_row_points)

#define DECLARE_KIND(name) extern const struct point_kind name;
POINT_KINDS(DECLARE_KIND)

extern const struct point_kind *const point_kinds[];
extern const int64_t point_kind_count;

/* What is known of DATA when its kind is chosen. It is the same on every rank. */
struct point_input {
    const char *path; /* NULL for a table in memory */
    bool precomputed; /* it is the kernel matrix */
    /* Of LIBSVM's form, which has been read by then; 0 for other forms. */
    int64_t rows, width, entries;
};

const struct point_kind *kind_for_input(const struct point_input *input);

/* The kind of new rows, for a model of the `trained` kind. `unseen_indices` if some of the rows
 * have an index that training never saw. */
const struct point_kind *kind_for_new_rows(const struct point_kind *trained, bool unseen_indices);

/* By its name in a model file. NULL if there is none. */
const struct point_kind *kind_named(const char *name);

/* `encode` for a kind whose records are doubles. */
void encode_doubles(struct points *points, int64_t row, const struct point_cells *cells);

#endif
