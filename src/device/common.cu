/* What all kernels share. NVRTC is told that a plain function is for the GPU. */
#ifndef MERCER_DEVICE_COMMON_CU
#define MERCER_DEVICE_COMMON_CU

#include "device/shared.h"

typedef long long integer;

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define INLINE static __forceinline__
#define UNROLL _Pragma("unroll")

/* For a launch over grid_over(): the thread's row, and the first of each of its groups of columns.
 */
INLINE integer own_row() {
    return (integer)blockIdx.x * BLOCK_THREADS + threadIdx.x;
}

#define EACH_COLUMN_GROUP(first, columns)                                                          \
    for (integer first = (integer)blockIdx.y * COLUMN_GROUP; first < (columns);                    \
         first += (integer)gridDim.y * COLUMN_GROUP)

#define EACH_OWN_COLUMN(j, columns)                                                                \
    EACH_COLUMN_GROUP(first, columns)                                                              \
    for (integer j = first; j < first + COLUMN_GROUP && j < (columns); j++)

/* Unlike fmax(), it lets a NaN through. */
INLINE double larger(double a, double b) {
    return a >= b || isnan(a) ? a : b;
}

/* The sum, or the largest, of the values of a block's threads, for its first thread. All call it.
 */
INLINE double over_block(double value, bool largest) {
    __shared__ double values[BLOCK_THREADS];
    values[threadIdx.x] = value;
    for (unsigned half = BLOCK_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) {
            double other = values[threadIdx.x + half];
            value = largest ? larger(value, other) : value + other;
            values[threadIdx.x] = value;
        }
    }
    return value;
}

#endif
