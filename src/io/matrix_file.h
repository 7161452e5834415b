/* A precomputed square kernel matrix, read entry by entry as tiles need it: .npy, HDF5 or GCTA's
 * .grm.bin in place, and text or a .grm.gz from a binary copy. Only opening is collective. */
#ifndef MERCER_IO_MATRIX_FILE_H
#define MERCER_IO_MATRIX_FILE_H

#include "io/source.h"

struct matrix_file;

/* Fails unless the matrix is square. NULL on failure. */
struct matrix_file *matrix_file_open(context *ctx, const char *path,
                                     const struct source_settings *settings);

/* The same for an array that outlasts it. */
struct matrix_file *matrix_file_borrow(context *ctx, int64_t size, const double *values,
                                       int64_t row_stride, int64_t column_stride);
void matrix_file_close(struct matrix_file *file);

int64_t matrix_file_size(const struct matrix_file *file);

/* One per row, or NULL: a text file's column names, and its row labels or the ids of PLINK's
 * or GCTA's .id file. Those are the IIDs, or FID:IID where an IID repeats. */
const char *const *matrix_file_names(const struct matrix_file *file);
const char *const *matrix_file_ids(const struct matrix_file *file);

/* FID:IID for each row, or NULL where no families are known. */
const char *const *matrix_file_full_ids(const struct matrix_file *file);

/* The .id file that gave the ids, or NULL. */
const char *matrix_file_id_path(const struct matrix_file *file);

/* Only LIBSVM's precomputed form has labels. Rank 0 can take them once, as a table. Taking them
 * gives NULL on failure. */
bool matrix_file_has_labels(const struct matrix_file *file);
struct source *matrix_file_take_labels(struct matrix_file *file, const char *name);

/* The unit roundoff of the stored type, for judging symmetry. */
double matrix_file_roundoff(const struct matrix_file *file);

/* K(i, j) is at i * row_stride + j * column_stride; NULL values unless it is whole in memory. */
struct matrix_entries {
    const double *values;
    int64_t row_stride, column_stride;
};
struct matrix_entries matrix_file_in_memory(const struct matrix_file *file);

/* out[i + j * stride] = K(rows[i], columns[j]), quickest where the indices lie close together.
 * Thread-safe, so it leaves the context alone: if any cannot be read, all are NaN and it gives
 * false. */
bool matrix_file_read(const struct matrix_file *file, int64_t row_count, const int64_t *rows,
                      int64_t column_count, const int64_t *columns, double *out, int64_t stride);

/* The same once K is known to be symmetric: reads K(columns, rows) instead where that takes fewer
 * reads, as it does for a few whole columns of a file stored by rows. */
bool matrix_file_read_symmetric(const struct matrix_file *file, int64_t row_count,
                                const int64_t *rows, int64_t column_count, const int64_t *columns,
                                double *out, int64_t stride);

#endif
