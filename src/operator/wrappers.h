/* Operators made from another, A, with no copy of its entries. Each borrows what it is given, and
 * lasts as long as the pool. All are collective, and pass on a NULL for A. */
#ifndef MERCER_OPERATOR_WRAPPERS_H
#define MERCER_OPERATOR_WRAPPERS_H

#include "operator/basis.h"

/* S A S + D for diagonal S and D over the layout. NULL is S = I, or D = 0. */
struct linear_operator *operator_scaled(struct pool *pool, struct linear_operator *a,
                                        const double *scale, const double *shift);

/* P A P + c Q Q^T: A off the basis, and c along it. With a constant basis and c = 0, that is K
 * centred in feature space. `images` receives A Q. */
struct linear_operator *operator_projected(struct pool *pool, struct linear_operator *a,
                                           const struct basis *basis, double c, double *images);

#endif
