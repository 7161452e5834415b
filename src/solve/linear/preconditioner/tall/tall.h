/* A tall matrix L: a rank's rows of a few thousand columns at most, in either precision. Only
 * this folder knows where its entries lie, which is on the host or on the GPU. Every argument and
 * result is an array of doubles with O(rows) or O(columns^2) entries.
 *
 * Unless marked, nothing here is collective: a sum over the rows is this rank's part. A function
 * that runs short of memory fails the context, and does nothing. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_TALL_TALL_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_TALL_TALL_H

#include "kernel/simd/simd.h"
#include "operator/operator.h"

struct tall;

/* With fewer entries, a product takes the host less time than a visit to the GPU. */
enum { TALL_LEAST_ON_DEVICE = 1 << 12 };

/* With no columns yet, and room for `capacity`, which take memory only once tall_will_append() has
 * announced them. NULL on failure. */
struct tall *tall_reserve(struct pool *pool, int64_t rows, int64_t capacity,
                          enum precision precision, bool on_device);

/* With the rows, the precision and the home of another, and undefined entries. NULL on failure. */
struct tall *tall_create_like(struct pool *pool, const struct tall *other, int64_t columns);

/* Takes over an array of the pool's, column-major with tall_stride(rows). NULL on failure. */
struct tall *tall_adopt(struct pool *pool, int64_t rows, int64_t columns, enum precision precision,
                        void *values);

/* Releases the entries ahead of the rest of the pool. */
void tall_free(struct tall *l);

int64_t tall_rows(const struct tall *l);
int64_t tall_columns(const struct tall *l);
enum precision tall_precision(const struct tall *l);

/* The stride of the vectors over the rows in the two products below. Their padding is zeros. */
static inline int64_t tall_stride(int64_t rows) {
    return padded(rows);
}

/* Collective, with L in the same home on all ranks. L = factor times the listed columns of A. */
bool tall_assign_columns(struct tall *l, double factor, struct linear_operator *a,
                         const int64_t *columns);

/* L = diag(scale) L. */
void tall_scale_rows(struct tall *l, const double *scale);

/* L -= A B^T, where B has as many rows as L has columns. */
void tall_subtract_product(struct tall *l, const struct tall *a, const double *b);

/* L = [L, A B], where B has `count` columns. */
void tall_will_append(struct tall *l, int64_t count);
void tall_append_product(struct tall *l, const struct tall *a, int64_t count, const double *b);

/* Keeps the first columns. */
void tall_truncate(struct tall *l, int64_t columns);

/* Copies the listed rows to those of `out`, which has `count` of them. A negative one leaves the
 * zeros that `out` starts as.
 */
void tall_pick_rows(const struct tall *l, int64_t count, const int64_t *rows, double *out);

/* Copies all of L, in its own precision, to an array whose rows lie `stride` apart. */
void tall_copy_by_rows(const struct tall *l, void *out, int64_t stride);

/* Takes from each row's sum the squares of its entries, from a column on. */
void tall_subtract_squares(const struct tall *l, int64_t first_column, double *sums);

/* The sum of all squared entries. */
double tall_squared_norm(const struct tall *l);

/* The first is collective. It factors the capacitance matrix I + L^T L of all ranks' rows, summed
 * in at least that precision, and is false on a rank where that fails. The second then overwrites
 * so many vectors with the solutions. */
bool tall_factor_capacitance(struct tall *l, enum precision precision);
void tall_solve_capacitance(const struct tall *l, int64_t vectors, double *values);

/* out += L^T in, and out += L in, for so many vectors, in double precision whatever L's own. */
double *tall_workspace(struct pool *pool, const struct tall *l, int64_t vectors);
void tall_multiply_transposed(const struct tall *l, int64_t vectors, const double *in, double *out,
                              double *workspace);
void tall_multiply(const struct tall *l, int64_t vectors, const double *in, double *out,
                   double *workspace);

#endif
