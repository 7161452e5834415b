/* The loops for AVX2 and FMA. */
#ifdef MERCER_X86_SIMD
#include <immintrin.h>

/* On x86, GCC interleaves independent chains of operations only if it is asked to. */
#ifndef __clang__
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=fast")
#endif

#define LANES 4
#define ROW_VECTORS 2
#define VECTOR_MIN _mm256_min_pd
#define VECTOR_SQRT _mm256_sqrt_pd
#define VECTOR_WIDEN(address) _mm256_cvtps_pd(_mm_loadu_ps(address))
#define FLOATS_MIN _mm256_min_ps
#define FLOATS_SQRT _mm256_sqrt_ps
#include "kernel/simd/loops.h"

const struct simd simd_avx2 = SIMD_TABLE("avx2");
#endif
