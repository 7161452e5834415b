#ifndef MERCER_LINALG_FINITE_H
#define MERCER_LINALG_FINITE_H

#include <stdbool.h>
#include <stdint.h>

bool all_finite(int64_t count, const double *values);

#endif
