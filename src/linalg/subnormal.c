#include "linalg/subnormal.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

/* The BLAS runs on OpenMP's threads, so it inherits their mode. */
bool subnormals_flush(bool flush) {
#ifdef __SSE2__
    bool before = _MM_GET_FLUSH_ZERO_MODE() != 0;
#pragma omp parallel
    _MM_SET_FLUSH_ZERO_MODE(flush ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
    return before;
#else
    return flush;
#endif
}
