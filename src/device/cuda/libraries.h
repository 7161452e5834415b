/* Finds and loads CUDA's libraries. They stay loaded, and all contexts share them. Nothing here is
 * collective. */
#ifndef MERCER_DEVICE_CUDA_LIBRARIES_H
#define MERCER_DEVICE_CUDA_LIBRARIES_H

#include "core/context.h"
#include "device/cuda/api.h"

#define FUNCTION_POINTER(name, ...) int (*(name))(__VA_ARGS__);
struct cuda {
    CUDA_FUNCTIONS(FUNCTION_POINTER)
};

/* Each fills in its functions, or fails with the cause and the cure. `newest` is the last major
 * version of CUDA that the driver and the card allow. */
bool cuda_load_driver(context *ctx, struct cuda *cuda);
bool cuda_load_toolkit(context *ctx, int newest, struct cuda *cuda);

#endif
