// CUDA's language in plain C++, which goes ahead of every program that the mock compiles.
#include "launch.h"

#include <math.h>
#include <string.h>
#include <type_traits>
#include <utility>

static mock_launch *launch;

#define __global__
#define __launch_bounds__(threads)
#define __forceinline__ inline
#define __shared__ static
#define threadIdx (launch->thread)
#define blockIdx (launch->block)
#define gridDim (launch->grid)
#define __syncthreads() launch->synchronize(__LINE__)
#define __shfl_sync(mask, value, lane) launch->shuffle(value, lane, __LINE__)
#define __expf expf
#define int64_t device_int64_t // a program defines its own

template <class To, class From> static To same_bits(From value) {
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

#define __double_as_longlong(value) same_bits<long long, double>(value)
#define __longlong_as_double(value) same_bits<double, long long>(value)

template <class Type> static void check_argument(void *argument) {
    static_assert(sizeof(Type) >= 8, "the host passes nothing narrower");
    if constexpr (std::is_pointer_v<Type>)
        launch->open(*(void **)argument);
}

template <class... Types, size_t... K>
static int call(void (*kernel)(Types...), void **arguments, int checks, std::index_sequence<K...>) {
    if (checks)
        (check_argument<Types>(arguments[K]), ...);
    else
        kernel(*(Types *)arguments[K]...);
    return sizeof...(Types);
}

template <class... Types> static int call(void (*kernel)(Types...), void **arguments, int checks) {
    return call(kernel, arguments, checks, std::index_sequence_for<Types...>());
}

#define EXPORT(name)                                                                               \
    extern "C" int run_##name(mock_launch *own, void **arguments, int checks) {                    \
        launch = own;                                                                              \
        return call(name, arguments, checks);                                                      \
    }
