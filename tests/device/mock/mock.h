/* A stand-in for CUDA's four libraries, which runs the real kernel sources on the CPU. It stops the
 * process at anything that a card would not forgive. These variables set it up:
 *
 *   MOCK_CUDA_CACHE         a folder for compiled programs (required)
 *   MOCK_CUDA_NVRTC         the real NVRTC, which must then accept every program too
 *   MOCK_CUDA_CARDS         how many are visible (1)
 *   MOCK_CUDA_MEMORY        a card's free memory, in KiB (1 GiB)
 *   MOCK_CUDA_DRIVER        the driver's version (13000)
 *   MOCK_CUDA_ARCHITECTURE  (90)
 *   MOCK_CUDA_DOUBLE_RATIO  how much slower doubles are than floats (2)
 *   MOCK_CUDA_BACKWARDS     1 runs blocks, warps and lanes in the opposite order
 *   MOCK_CUDA_FAIL          "FUNCTION N": its calls fail from the Nth on
 *   MOCK_CUDA_FAIL_CARD     only on this card
 *   MOCK_CUDA_SIGNAL        it raises this signal in place of failing
 *   MOCK_CUDA_LOG           a file that gets "CARD NAME" for each kernel and routine that runs */
#ifndef MERCER_TESTS_DEVICE_MOCK_MOCK_H
#define MERCER_TESTS_DEVICE_MOCK_MOCK_H

#include "device/cuda/api.h"
#include "device/mock/launch.h"

#include <stdbool.h>

#define EXPORTED(name, ...) __attribute__((visibility("default"))) int(name)(__VA_ARGS__);
CUDA_FUNCTIONS(EXPORTED)

#define REQUIRE(condition) ((condition) ? (void)0 : mock_abort(__func__, #condition))
_Noreturn void mock_abort(const char *function, const char *condition);

long mock_setting(const char *name, long usual);
void mock_log(const char *name);

/* Starts a call that needs a current context. Returns its status if it is to fail, or else 0. */
int mock_enter(const char *function);
#define ENTER()                                                                                    \
    do {                                                                                           \
        int status = mock_enter(__func__);                                                         \
        if (status != 0)                                                                           \
            return status;                                                                         \
    } while (0)

/* The card's memory can be read and written only from mock_open() to mock_close(), and only those
 * allocations that were named. The bytes must lie within one. */
void mock_open(const void *address, size_t bytes);
void mock_close(void);
bool mock_holds_memory(void);

/* Runs a kernel on a grid of blocks. */
void mock_run(mock_kernel *kernel, void **arguments, unsigned down, unsigned across,
              unsigned threads);

#endif
