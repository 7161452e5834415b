/* Private to linalg/: where a matrix's entries lie. On one rank they may move to the GPU, where
 * they have the same stride. The host's memory stays reserved meanwhile, so moving back never
 * fails.
 *
 * An operation either gathers its operands and works where they are, or starts by bringing them to
 * the host. Views are made after that. */
#ifndef MERCER_LINALG_DEVICE_RESIDENCE_H
#define MERCER_LINALG_DEVICE_RESIDENCE_H

#include "linalg/local.h"
#include "linalg/matrix.h"

/* For a matrix that is described so, and will lie at `owner`. */
struct residence *residence_create(struct pool *pool, struct matrix *owner,
                                   const struct matrix *described, enum storage storage);

/* Releases the entries, wherever they are. */
void residence_free(struct pool *pool, struct residence *residence);

/* Brings the operands to where an operation of so many flops is quicker, the moves included. True
 * if that is the GPU. The last two may be NULL, or repeat an earlier one. */
bool matrices_gather(double flops, const struct matrix *a, const struct matrix *b,
                     const struct matrix *c);

/* The same for a step that the summary names if it is large and the GPU cannot take it. */
bool matrix_place_for(double flops, const struct matrix *a, const char *step);

/* matrix_to_host(), with no word in the summary. */
void matrix_move_home(const struct matrix *matrix);

/* Waits for the GPU's work on the matrix, if it lies there. False after a failure. */
bool matrix_finish(const struct matrix *a);

/* The matrix as it is on the host, where only these columns need be up to date. It stays put. */
struct matrix matrix_host_columns(const struct matrix *a, int64_t first, int64_t end);

/* Of a matrix that is on the GPU. */
static inline struct device_array matrix_array(const struct matrix *a) {
    return (struct device_array){.data = a->data,
                                 .rows = a->rows,
                                 .columns = a->columns,
                                 .stride = a->stride,
                                 .precision = a->precision};
}

#endif
