/* The public table: columns and features borrowed from the caller's arrays. */
#ifndef MERCER_IO_TABLE_H
#define MERCER_IO_TABLE_H

#include "io/buffer.h"

struct table_column {
    char *name;
    const double *values;
    int64_t stride;
    const char *const *texts; /* in place of the values */
};

/* Columns without names, which are read as an array file is, or else as a LIBSVM file. */
struct table_features {
    int64_t count; /* 0 if the table has none */
    const double *values;
    int64_t row_stride, column_stride;
    const int64_t *starts, *indices; /* of compressed rows; NULL if they are dense */

    bool read_sparse;    /* however they are held */
    int64_t first_index; /* what a sparse reader calls column 0 */
};

/* With features, those are DATA and the named columns are its --target-file. */
struct mercer_table {
    context *ctx;
    int64_t rows, columns;
    struct buffer storage; /* of struct table_column */
    struct table_features features;
};

static inline struct table_column *table_columns(const mercer_table *table) {
    return (void *)table->storage.data;
}

static inline bool table_has_companion(const mercer_table *table) {
    return table && table->features.count > 0 && table->columns > 0;
}

/* A source of this rank's features. NULL on failure. */
struct source *source_from_features(const mercer_table *table);

/* Writes all `features.count` values of one row. */
void table_features_row(const mercer_table *table, int64_t row, double *values);

/* For both kinds of source: a zeroed reader of `size` bytes over this rank's rows. */
struct source_methods;
void *table_reader_create(const mercer_table *table, size_t size,
                          const struct source_methods *methods);

#endif
