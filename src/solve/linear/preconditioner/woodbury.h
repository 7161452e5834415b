/* The preconditioner L L^T + E for S K S + D, by Woodbury's identity. E stands for what L L^T
 * leaves, and has an inverse G^T G: it is diagonal, or Vecchia's approximation. */
#ifndef MERCER_SOLVE_LINEAR_PRECONDITIONER_WOODBURY_H
#define MERCER_SOLVE_LINEAR_PRECONDITIONER_WOODBURY_H

#include "kernel/neighbors/conditioning.h"
#include "solve/linear/preconditioner/pivoted_cholesky.h"

/* Collective; NULL on failure. The inverse, up to a constant factor. It uses up the factor's
 * columns, and lasts as long as its pool. A pattern with no neighbours makes E diagonal. */
struct linear_operator *woodbury_create(struct pivoted_cholesky *factor, struct pattern pattern);

/* Bytes while it is built, its factor included, and afterwards. */
struct footprint {
    double peak, kept;
};

/* On a rank with this many rows. */
struct footprint woodbury_footprint(int64_t rows, int64_t rank, enum precision precision,
                                    struct pattern pattern, int64_t dimensions);

#endif
