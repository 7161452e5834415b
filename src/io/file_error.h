/* The messages for a file that the system refuses. */
#ifndef MERCER_IO_FILE_ERROR_H
#define MERCER_IO_FILE_ERROR_H

#include "core/context.h"

/* Fails with MERCER_ERROR_RESOURCE, naming the errno value `error` and its cure. */
bool fail_to_write(context *ctx, const char *path, int error);

/* Fails with MERCER_ERROR_INPUT, naming the errno value `error`. */
bool fail_to_read(context *ctx, const char *path, int error);

#endif
