/* A precomputed square kernel matrix, read entry by entry as tiles need it: .npy, HDF5 or GCTA's
 * .grm.bin in place, and text from memory. Not collective. */
#ifndef MERCER_IO_MATRIX_FILE_H
#define MERCER_IO_MATRIX_FILE_H

#include "io/source.h"

struct matrix_file;

/* Fails unless the matrix is square. NULL on failure. */
struct matrix_file *matrix_file_open(context *ctx, const char *path,
                                     const struct source_settings *settings);
void matrix_file_close(struct matrix_file *file);

int64_t matrix_file_size(const struct matrix_file *file);

/* One per row, or NULL: a text file's column names, and its row labels or a .grm.id's ids. */
const char *const *matrix_file_names(const struct matrix_file *file);
const char *const *matrix_file_ids(const struct matrix_file *file);

/* The unit roundoff of the stored type, for judging symmetry. */
double matrix_file_roundoff(const struct matrix_file *file);

/* out[i + j * stride] = K(rows[i], columns[j]), quickest where the indices form ascending runs.
 * Thread-safe, so it leaves the context alone: what cannot be read is NaN, and false returned. */
bool matrix_file_read(const struct matrix_file *file, int64_t row_count, const int64_t *rows,
                      int64_t column_count, const int64_t *columns, double *out, int64_t stride);

/* The same once K is known to be symmetric: reads K(columns, rows) instead where that takes fewer
 * reads, as it does for a few whole columns of a file stored by rows. */
bool matrix_file_read_symmetric(const struct matrix_file *file, int64_t row_count,
                                const int64_t *rows, int64_t column_count, const int64_t *columns,
                                double *out, int64_t stride);

#endif
