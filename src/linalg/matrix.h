/* A block-cyclic matrix in double or single precision, and the PBLAS on it. Everything that takes
 * a matrix and returns bool, and all arithmetic, is collective. */
#ifndef MERCER_LINALG_MATRIX_H
#define MERCER_LINALG_MATRIX_H

#include "core/layout.h"
#include "linalg/dense.h"
#include "linalg/grid.h"

enum storage {
    STORE_FULL,
    STORE_LOWER /* the upper triangle is never touched, not even to zero it, and takes no memory */
};

struct matrix {
    const struct grid *grid;
    enum precision precision;
    int64_t rows, columns;
    struct cycle row_cycle, column_cycle; /* places count from the rank that holds entry (0, 0) */
    int64_t local_rows, local_columns, stride;
    void *data; /* column-major, zeroed at first */
};

/* Does not ask the memory budget: see matrix_bytes(). */
bool matrix_create(struct pool *pool, const struct grid *grid, int64_t rows, int64_t columns,
                   int64_t block, enum precision precision, enum storage storage,
                   struct matrix *matrix);

/* What this rank's part will take once it is written. */
double matrix_bytes(const struct grid *grid, int64_t rows, int64_t columns, int64_t block,
                    enum precision precision, enum storage storage);

/* A part that starts at multiples of the block size. Its pointer is moved in 64 bits, so a narrow
 * view is safe for routines that index in 32. */
struct matrix matrix_view(const struct matrix *matrix, int64_t first_row, int64_t first_column,
                          int64_t rows, int64_t columns);

/* The address of a local entry. */
static inline void *matrix_at(const struct matrix *matrix, int64_t row, int64_t column) {
    return (char *)matrix->data + (row + column * matrix->stride) * (int64_t)matrix->precision;
}

/* To and from an array over a row layout, which has the matrix's shape. */
bool matrix_from_rows(const struct matrix *matrix, const struct layout *layout,
                      const double *values);
bool matrix_to_rows(const struct matrix *matrix, const struct layout *layout, double *values);

/* C = alpha op(A) op(B) + beta C. `ops` is "NN", "NT", "TN" or "TT". */
void matrix_multiply(const char *ops, double alpha, const struct matrix *a, const struct matrix *b,
                     double beta, const struct matrix *c);

/* The lower triangle of C = alpha A^T A + beta C for op 'T', or with A A^T for 'N'. */
void matrix_square(char op, double alpha, const struct matrix *a, double beta,
                   const struct matrix *c);

/* B = op(L)^-1 B for side 'L', or B op(L)^-1 for side 'R', with L lower triangular. */
void matrix_solve_triangular(char side, char op, const struct matrix *l, const struct matrix *b);

/* ScaLAPACK's array descriptor, for the other files of linalg/. */
struct descriptor {
    int fields[9];
};
struct descriptor matrix_descriptor(const struct matrix *matrix);

#endif
