/* An HDF5 dataset as an array. A contiguous one of a plain type is read without the library. */
#ifndef MERCER_IO_ARRAY_HDF5_DATASET_H
#define MERCER_IO_ARRAY_HDF5_DATASET_H

#include "io/array/array.h"

/* A NULL `name` means the file's only dataset. Close the array even after a failure. */
bool hdf5_dataset_open(context *ctx, const char *path, const char *name, struct array *array);

#endif
