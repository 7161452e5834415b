#include <math.h>

#define LANES 2
#define ROW_VECTORS 2
#define VECTOR_MIN(a, b) blend((a) < (b), a, b)
#define VECTOR_SQRT(a) ((vector){sqrt((a)[0]), sqrt((a)[1])})
#define VECTOR_WIDEN(address) ((vector){(address)[0], (address)[1]})
#include "kernel/simd/loops.h"

const struct simd simd_portable = SIMD_TABLE("portable");
