/* The loops for any processor, in vectors of two doubles. */
#include <math.h>

#define LANES 2
#define ROW_VECTORS 2
#define VECTOR_MIN(a, b) blend((a) < (b), a, b)
#define VECTOR_SQRT(a) ((vector){sqrt((a)[0]), sqrt((a)[1])})
#define VECTOR_WIDEN(address) ((vector){(address)[0], (address)[1]})
#define FLOATS_MIN(a, b)                                                                           \
    ((floats)(((floats_bits)((a) < (b)) & (floats_bits)(a)) |                                      \
              ((floats_bits)((a) >= (b)) & (floats_bits)(b))))
#define FLOATS_SQRT(a) ((floats){sqrtf((a)[0]), sqrtf((a)[1]), sqrtf((a)[2]), sqrtf((a)[3])})
#include "kernel/simd/loops.h"

const struct simd simd_portable = SIMD_TABLE("portable");
