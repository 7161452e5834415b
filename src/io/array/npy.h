/* The header of NumPy's .npy files, versions 1 to 3. */
#ifndef MERCER_IO_ARRAY_NPY_H
#define MERCER_IO_ARRAY_NPY_H

#include "io/array/array.h"

#define NPY_MAGIC "\x93NUMPY"
enum { NPY_MAGIC_SIZE = 6, NPY_HEADER_SIZE = 128 };

/* Close the array even after a failure. A vector is one column. */
bool npy_open(context *ctx, const char *path, struct array *array);

/* For doubles in this machine's byte order, row by row. Its size is the same for any shape. */
void npy_write_header(int64_t rows, int64_t columns, char header[NPY_HEADER_SIZE]);

#endif
