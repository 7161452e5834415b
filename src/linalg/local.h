/* Private to linalg/: the arithmetic of a block-cyclic distribution, and a rank's part of a matrix.
 */
#ifndef MERCER_LINALG_LOCAL_H
#define MERCER_LINALG_LOCAL_H

#include "linalg/dense.h"
#include "linalg/grid.h"

/* One dimension of the distribution, from one rank's place in it. */
struct cycle {
    int64_t block;
    int place, places;
};

/* How many of the indices below n are local; so also the local index of the first from n on. */
static inline int64_t cycle_count(struct cycle cycle, int64_t n) {
    int64_t round = cycle.block * cycle.places;
    return n / round * cycle.block +
           min64(max64(n % round - cycle.place * cycle.block, 0), cycle.block);
}

static inline int64_t cycle_global(struct cycle cycle, int64_t local) {
    return (local / cycle.block * cycle.places + cycle.place) * cycle.block + local % cycle.block;
}

/* The same cycle from another place in it. */
static inline struct cycle cycle_at(struct cycle cycle, int place) {
    cycle.place = place;
    return cycle;
}

/* The count at the first place, which has the most. */
static inline int64_t cycle_most(int64_t n, int64_t block, int places) {
    return cycle_count((struct cycle){.block = block, .places = places}, n);
}

/* The cycle as the rank at `place` of the grid sees it, given that this rank is at `own`. */
static inline struct cycle cycle_seen_from(struct cycle cycle, int own, int place) {
    cycle.place = (cycle.place - own + place + cycle.places) % cycle.places;
    return cycle;
}

static inline int cycle_owner(struct cycle cycle, int64_t global) {
    return (int)(global / cycle.block % cycle.places);
}

struct matrix {
    const struct grid *grid;
    enum precision precision;
    int64_t rows, columns;
    struct cycle row_cycle, column_cycle; /* places count from the rank that holds entry (0, 0) */
    int64_t local_rows, local_columns, stride;
    int64_t longest_stride; /* no rank's is longer */
    void *data;             /* column-major, where they now lie: see device/residence.h */
    bool on_device;
    struct residence *residence; /* NULL in a view, which cannot move */
};

/* Is it all on this rank, as a plain array? */
static inline bool matrix_is_local(const struct matrix *matrix) {
    return grid_ranks(matrix->grid->place) == 1;
}

/* A part that starts at multiples of the block size. Its pointer is moved in 64 bits, so a narrow
 * view is safe for routines that index in 32. */
struct matrix matrix_view(const struct matrix *matrix, int64_t first_row, int64_t first_column,
                          int64_t rows, int64_t columns);

/* The address of a local entry, and its value. */
static inline void *matrix_at(const struct matrix *matrix, int64_t row, int64_t column) {
    return (char *)matrix->data + (row + column * matrix->stride) * (int64_t)matrix->precision;
}

static inline double matrix_entry(const struct matrix *matrix, int64_t row, int64_t column) {
    const void *entry = matrix_at(matrix, row, column);
    return matrix->precision == SINGLE ? *(const float *)entry : *(const double *)entry;
}

/* A local column's first local row on or below the diagonal; and whether that one is on it. */
static inline int64_t first_lower_row(const struct matrix *a, int64_t column) {
    return cycle_count(a->row_cycle, cycle_global(a->column_cycle, column));
}

static inline bool holds_diagonal(const struct matrix *a, int64_t column) {
    return cycle_owner(a->row_cycle, cycle_global(a->column_cycle, column)) == a->row_cycle.place;
}

/* ScaLAPACK's array descriptor, and the arguments of its routines. */
struct descriptor {
    int fields[9];
};

struct descriptor matrix_descriptor(const struct matrix *matrix);

#define SIZE(value) (&(int){narrow(value)})
#define WHOLE(matrix) (matrix)->data, SIZE(1), SIZE(1), matrix_descriptor(matrix).fields
#define OPERAND void *, const int *, const int *, const int *

#endif
