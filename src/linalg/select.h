/* Chosen rows and columns of a distributed matrix, as another one. */
#ifndef MERCER_LINALG_SELECT_H
#define MERCER_LINALG_SELECT_H

#include "linalg/matrix.h"

/* Collective. to(i, j) = from(rows[i], columns[j]) for whole matrices in double precision, whose
 * blocks may differ. The lists are the same on every rank; NULL stands for 0, 1, 2, ... */
bool matrix_select(const struct matrix *from, const int64_t *rows, const int64_t *columns,
                   const struct matrix *to);

#endif
