/* Is all of an HDF5 dataset there? The library gives a fill value, without a word, for what was
 * never written or cannot be found. */
#ifndef MERCER_IO_ARRAY_HDF5_STORAGE_H
#define MERCER_IO_ARRAY_HDF5_STORAGE_H

#include "core/context.h"
#include "io/array/hdf5_util.h"

/* Fails unless every entry can be read, here or in a virtual dataset's sources. Gaps pass where
 * they read as NaN. Gives the bytes of the largest chunk, or 0. */
bool hdf5_check_storage(context *ctx, const char *path, hid_t dataset, double *chunk_bytes);

#endif
