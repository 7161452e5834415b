/* The core E + M^T W M of the softmax's preconditioner, for M = [1, L] in each class. */
#ifndef MERCER_SOLVE_NEWTON_SOFTMAX_CORE_H
#define MERCER_SOLVE_NEWTON_SOFTMAX_CORE_H

#include "solve/linear/preconditioner/tall/tall.h"
#include "solve/newton/step.h"

enum { CORE_CHUNK_ROWS = 512 };

struct softmax_basis {
    int64_t rank;    /* M's columns */
    double *rows;    /* this rank's rows of M, each contiguous */
    double *lengths; /* the squared length of each one's part in L */
    double *chunks;  /* workspace: so many rows for each class */
};

/* Collective. From L / unit, in double precision. */
bool softmax_basis_create(struct newton *s, const struct tall *l, double unit,
                          struct softmax_basis *basis);

/* Collective. The Cholesky factor of the core, class by class, for M's first `rank` columns and the
 * probabilities in `s->curvatures`. What is negligible beside the ridge may be overstated. */
bool softmax_core_factor(const struct newton *s, const struct softmax_basis *basis, int64_t rank,
                         double ridge, double *core);

#endif
