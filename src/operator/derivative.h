/* Derivatives of the Gram matrix, summed against weights tile by tile and never held. */
#ifndef MERCER_OPERATOR_DERIVATIVE_H
#define MERCER_OPERATOR_DERIVATIVE_H

#include "operator/gram.h"

/* Collective. For each parameter p, the sum over i and j of W_ij d(S K S)_ij / d log p. The
 * parameters are some or all of kernel_tunables(), in its order. W is symmetric, and given by the
 * lower triangle of a matrix with the Gram's size and block. `scale` is the diagonal of S. */
bool gram_derivatives(struct gram *gram, const double *scale, const struct matrix *weights,
                      int64_t count, double *const *parameters, double *sums);

#endif
