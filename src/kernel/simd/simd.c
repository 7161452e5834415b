#include "kernel/simd/simd.h"

#include <stdlib.h>
#include <string.h>

const struct simd *simd_select(void) {
#ifdef MERCER_X86_SIMD
    const char *limit = getenv("MERCER_SIMD");
    bool avx2 = !(limit && strcmp(limit, simd_portable.name) == 0) &&
                __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && !(limit && strcmp(limit, simd_avx2.name) == 0) &&
        __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return &simd_avx512;
    if (avx2)
        return &simd_avx2;
#endif
    return &simd_portable;
}
