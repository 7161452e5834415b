/* Checksummed two-dimensional arrays in an HDF5 file, a run of rows at a time. Not collective.
 * Each function just returns whether it worked, for the caller to name the file. */
#ifndef MERCER_MODEL_ARCHIVE_H
#define MERCER_MODEL_ARCHIVE_H

#include "core/memory/pool.h"
#include "io/array/hdf5_util.h"

enum element { ELEMENT_DOUBLE, ELEMENT_INT64 };

/* An array with `columns` VECTOR is one-dimensional. */
enum { VECTOR = -1 };

struct archive_array {
    const char *name;
    enum element element;
    int64_t rows, columns;
};

static inline int64_t archive_row_values(struct archive_array array) {
    return array.columns == VECTOR ? 1 : array.columns;
}

hid_t archive_create(const char *path);

/* The same with a list of access properties, which it closes. */
hid_t archive_create_with(const char *path, hid_t access);

bool archive_add(hid_t file, struct archive_array array);

/* Is the array there, whole, and of this shape? */
bool archive_has(hid_t file, struct archive_array array);

/* Rows [first, first + count), row-major. */
bool archive_write(hid_t file, struct archive_array array, int64_t first, int64_t count,
                   const void *values);
bool archive_read(hid_t file, struct archive_array array, int64_t first, int64_t count,
                  void *values);

/* A dataset of one UTF-8 string, and an integer attribute of the root. */
bool archive_write_text(hid_t file, const char *name, const char *text);
char *archive_read_text(hid_t file, const char *name, struct pool *pool);
bool archive_write_integer(hid_t file, const char *name, int64_t value);
bool archive_read_integer(hid_t file, const char *name, int64_t *value);

#endif
