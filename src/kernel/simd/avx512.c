/* The loops for AVX-512. */
#ifdef MERCER_X86_SIMD
#include <immintrin.h>

#define LANES 8
#define ROW_VECTORS 4
#define VECTOR_MIN _mm512_min_pd
#define VECTOR_SQRT _mm512_sqrt_pd
#define VECTOR_WIDEN(address) _mm512_cvtps_pd(_mm256_loadu_ps(address))
#define FLOATS_MIN _mm512_min_ps
#define FLOATS_SQRT _mm512_sqrt_ps
#include "kernel/simd/loops.h"

const struct simd simd_avx512 = SIMD_TABLE("avx512");
#endif
