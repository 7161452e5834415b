/* Which format a path holds. */
#ifndef MERCER_IO_FORMAT_H
#define MERCER_IO_FORMAT_H

#include "io/array/array.h"

/* Text is told from LIBSVM only once it is open, since a pipe can be read once. */
enum format { FORMAT_TEXT, FORMAT_NPY, FORMAT_HDF5, FORMAT_GRM, FORMAT_GRM_LIST };

enum format format_detect(const char *path, const struct source_settings *settings);

/* Opens FORMAT_NPY or FORMAT_HDF5. Close the array even after a failure. */
bool format_open_array(context *ctx, const char *path, enum format format, struct array *array);

#endif
