/* Private to the Gram operator: its product with vectors, from stored and recomputed tiles. These
 * are entries of its `struct operator_type`. */
#ifndef MERCER_OPERATOR_PRODUCT_H
#define MERCER_OPERATOR_PRODUCT_H

#include "operator/operator.h"

bool gram_apply(void *state, enum accuracy accuracy, int64_t columns, const double *in,
                double *out);
bool gram_store(void *state, enum precision precision, double bytes);
void gram_forget(void *state);

#endif
