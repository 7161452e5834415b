/* The parts of CUDA's four libraries that are called, declared here so that building needs no
 * toolkit. They are the same in CUDA 12 and 13. tests/device/test_declarations.py holds them
 * against the toolkit's own headers. Every function returns 0 for success. */
#ifndef MERCER_DEVICE_CUDA_API_H
#define MERCER_DEVICE_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

/* Each is the toolkit's constant of the same name, less its prefix. */
enum {
    ERROR_OUT_OF_MEMORY = 2,
    ERROR_NO_DEVICE = 100,
    MEMORYTYPE_HOST = 1,
    MEMORYTYPE_DEVICE = 2,
    ATTRIBUTE_CLOCK_RATE = 13,
    ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    ATTRIBUTE_MEMORY_CLOCK_RATE = 36,
    ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37,
    ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO = 87,
    NVRTC_INVALID_OPTION = 5,
    OP_N = 0,
    OP_T = 1,
    FILL_MODE_LOWER = 0,
    SIDE_MODE_LEFT = 0,
    SIDE_MODE_RIGHT = 1,
    DIAG_NON_UNIT = 0,
    R_32F = 0,
    R_64F = 1,
    EIG_MODE_NOVECTOR = 0,
    EIG_MODE_VECTOR = 1
};

enum { UUID_BYTES = 16 };

/* One end of a CUDA_MEMCPY2D, and the whole. */
struct copy_end {
    size_t x, y;
    int memory_type;
    const void *host, *device, *array;
    size_t pitch;
};

struct copy_2d {
    struct copy_end from, to;
    size_t width, height;
};

/* Handles and addresses on the GPU are all void *. */
#define DRIVER_FUNCTIONS(X)                                                                        \
    X(cuInit, unsigned)                                                                            \
    X(cuDriverGetVersion, int *)                                                                   \
    X(cuGetErrorString, int, const char **)                                                        \
    X(cuDeviceGetCount, int *)                                                                     \
    X(cuDeviceGet, int *, int)                                                                     \
    X(cuDeviceGetName, char *, int, int)                                                           \
    X(cuDeviceGetUuid_v2, void *, int)                                                             \
    X(cuDeviceGetAttribute, int *, int, int)                                                       \
    X(cuDeviceTotalMem_v2, size_t *, int)                                                          \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                      \
    X(cuCtxPushCurrent_v2, void *)                                                                 \
    X(cuCtxPopCurrent_v2, void **)                                                                 \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuMemGetInfo_v2, size_t *, size_t *)                                                         \
    X(cuMemAlloc_v2, void **, size_t)                                                              \
    X(cuMemFree_v2, void *)                                                                        \
    X(cuMemsetD8_v2, void *, unsigned char, size_t)                                                \
    X(cuMemcpyHtoD_v2, void *, const void *, size_t)                                               \
    X(cuMemcpyDtoH_v2, void *, const void *, size_t)                                               \
    X(cuMemcpy2DUnaligned_v2, const struct copy_2d *)                                              \
    X(cuModuleLoadData, void **, const void *)                                                     \
    X(cuModuleUnload, void *)                                                                      \
    X(cuModuleGetFunction, void **, void *, const char *)                                          \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, void *, void **, void **)

#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcCreateProgram, void **, const char *, const char *, int, const char *const *,           \
      const char *const *)                                                                         \
    X(nvrtcCompileProgram, void *, int, const char *const *)                                       \
    X(nvrtcGetProgramLogSize, void *, size_t *)                                                    \
    X(nvrtcGetProgramLog, void *, char *)                                                          \
    X(nvrtcGetCUBINSize, void *, size_t *)                                                         \
    X(nvrtcGetCUBIN, void *, char *)                                                               \
    X(nvrtcDestroyProgram, void **)

#define GEMM_ARGUMENTS                                                                             \
    void *, int, int, int64_t, int64_t, int64_t, const void *, const void *, int64_t,              \
        const void *, int64_t, const void *, void *, int64_t
#define SYRK_ARGUMENTS                                                                             \
    void *, int, int, int64_t, int64_t, const void *, const void *, int64_t, const void *, void *, \
        int64_t
#define TRSM_ARGUMENTS                                                                             \
    void *, int, int, int, int, int64_t, int64_t, const void *, const void *, int64_t, void *,     \
        int64_t
#define TRSV_ARGUMENTS void *, int, int, int, int64_t, const void *, int64_t, void *, int64_t

#define BLAS_FUNCTIONS(X)                                                                          \
    X(cublasCreate_v2, void **)                                                                    \
    X(cublasDestroy_v2, void *)                                                                    \
    X(cublasSgemm_v2_64, GEMM_ARGUMENTS)                                                           \
    X(cublasDgemm_v2_64, GEMM_ARGUMENTS)                                                           \
    X(cublasSsyrk_v2_64, SYRK_ARGUMENTS)                                                           \
    X(cublasDsyrk_v2_64, SYRK_ARGUMENTS)                                                           \
    X(cublasStrsm_v2_64, TRSM_ARGUMENTS)                                                           \
    X(cublasDtrsm_v2_64, TRSM_ARGUMENTS)                                                           \
    X(cublasStrsv_v2_64, TRSV_ARGUMENTS)                                                           \
    X(cublasDtrsv_v2_64, TRSV_ARGUMENTS)

#define SOLVER_FUNCTIONS(X)                                                                        \
    X(cusolverDnCreate, void **)                                                                   \
    X(cusolverDnDestroy, void *)                                                                   \
    X(cusolverDnXpotrf_bufferSize, void *, void *, int, int64_t, int, const void *, int64_t, int,  \
      size_t *, size_t *)                                                                          \
    X(cusolverDnXpotrf, void *, void *, int, int64_t, int, void *, int64_t, int, void *, size_t,   \
      void *, size_t, int *)                                                                       \
    X(cusolverDnXsyevd_bufferSize, void *, void *, int, int, int64_t, int, const void *, int64_t,  \
      int, const void *, int, size_t *, size_t *)                                                  \
    X(cusolverDnXsyevd, void *, void *, int, int, int64_t, int, void *, int64_t, int, void *, int, \
      void *, size_t, void *, size_t, int *)

#define CUDA_FUNCTIONS(X)                                                                          \
    DRIVER_FUNCTIONS(X) NVRTC_FUNCTIONS(X) BLAS_FUNCTIONS(X) SOLVER_FUNCTIONS(X)

#endif
