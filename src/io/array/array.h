/* A matrix in a binary file, read in place. It is stored as lines: its rows, or for Fortran order
 * its columns. */
#ifndef MERCER_IO_ARRAY_ARRAY_H
#define MERCER_IO_ARRAY_ARRAY_H

#include "io/array/hdf5_util.h"
#include "io/source.h"

struct element_type {
    char kind; /* NumPy's letters: 'f'loat, 'i'nteger, 'u'nsigned */
    int size;
    bool swapped; /* not in this machine's byte order */
};

struct array {
    int64_t rows, columns;
    bool column_major;
    bool triangle; /* symmetric, and line i ends at entry i */
    bool matlab;   /* MATLAB wrote it, and shows its lines as columns */
    struct element_type type;

    /* The entries are packed from `offset` in an open file, unless `dataset` is set. */
    int descriptor;
    int64_t offset;
    hid_t dataset;
};

/* `count` entries from `first`, in each of `lines` lines from `line`. */
struct rectangle {
    int64_t line, lines, first, count;
};

/* Opens `path` as the array's file, and gives its size in bytes. */
bool array_open_file(context *ctx, const char *path, struct array *array, int64_t *size);

/* Harmless after a failed opening. */
void array_close(struct array *array);

/* Fills out[line * count + entry], apart from what lies outside a triangle. Thread-safe. */
bool array_read(const struct array *array, struct rectangle part, double *out);

/* pread() to the last byte. */
bool read_exactly(int descriptor, void *bytes, size_t count, int64_t offset);

/* Takes over the array, even on failure. */
struct source *array_source_create(context *ctx, const char *name,
                                   const struct source_settings *settings, struct array *array);

static inline bool host_is_big_endian(void) {
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
}

#endif
