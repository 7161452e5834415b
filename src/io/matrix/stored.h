/* What the files of io/matrix/ share behind matrix_file.h. */
#ifndef MERCER_IO_MATRIX_STORED_H
#define MERCER_IO_MATRIX_STORED_H

#include "io/array/array.h"
#include "io/buffer.h"
#include "io/matrix_file.h"

struct matrix_file {
    struct pool pool;
    int64_t size;
    double roundoff;
    const char **names, **ids, **full_ids;
    const char *id_path;
    struct buffer id_text, name_text;
    bool labelled;
    struct buffer labels; /* on rank 0, each on the line that it has in the file */

    /* In a binary file, the given one or a copy of a text; or else in memory, with K(i, j) at
     * i * row_stride + j * column_stride, or packed if `array.triangle`. */
    struct array array;
    const double *values;
    int64_t row_stride, column_stride;
    struct buffer held; /* what `values` points into, unless they are borrowed */
};

/* Collective. Rank 0 reads a table, LIBSVM's form or, if `listed`, the lines of a .grm.gz. */
bool matrix_read_text(struct matrix_file *file, const char *path, bool listed,
                      const struct source_settings *settings);

/* Not collective. Reads the .id file that goes with a matrix of this name, if there is one. */
bool matrix_read_ids(struct matrix_file *file, const char *path,
                     const struct source_settings *settings);

/* Not collective. Fails unless the file's rows are as many as its `columns` of entries. */
bool matrix_check_square(const struct matrix_file *file, const char *name, int64_t columns,
                         bool labelled, bool may_have_header);

#endif
