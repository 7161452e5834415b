/* Private to operator/: the Gram operator on the GPU. */
#ifndef MERCER_OPERATOR_DEVICE_SQUARE_H
#define MERCER_OPERATOR_DEVICE_SQUARE_H

#include "operator/implementation.h"

/* Collective. */
struct linear_operator *device_square_create(const struct linear_operator *frame);

#endif
