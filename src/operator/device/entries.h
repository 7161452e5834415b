/* Private to operator/: operator_assemble() and the lower triangle's part of operator_contract() on
 * the GPU. Each is false where the work is for the CPU, and true even after a failure. */
#ifndef MERCER_OPERATOR_DEVICE_ENTRIES_H
#define MERCER_OPERATOR_DEVICE_ENTRIES_H

#include "operator/implementation.h"

bool assemble_on_device(struct linear_operator *op, double factor, const struct matrix *matrix);
bool contract_on_device(struct linear_operator *op, const struct matrix *weights, int64_t count,
                        double *const *parameters, double *sums);

#endif
