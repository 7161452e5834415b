/* What a matrix file holds, and the formats that only it reads. */
#ifndef MERCER_IO_MATRIX_OPEN_H
#define MERCER_IO_MATRIX_OPEN_H

#include "io/array/array.h"
#include "io/buffer.h"

struct matrix_file {
    struct pool pool;
    int64_t size;
    const char **names, **ids;
    struct buffer id_text;

    struct array array;   /* a binary file; or else */
    struct buffer values; /* text, with K(i, j) at offset + i * stride + j */
    int64_t offset, stride;
};

bool matrix_open_text(struct matrix_file *file, const char *path,
                      const struct source_settings *settings);

/* GCTA's lower triangle of float32 by rows, with the ids in the .grm.id beside it. */
bool matrix_open_grm(struct matrix_file *file, const char *path);

#endif
