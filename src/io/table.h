/* The public table: columns borrowed from the caller's arrays. */
#ifndef MERCER_IO_TABLE_H
#define MERCER_IO_TABLE_H

#include "io/buffer.h"

struct table_column {
    char *name;
    const double *values;
    int64_t stride;
};

struct mercer_table {
    context *ctx;
    int64_t rows, columns;
    struct buffer storage; /* of struct table_column */
};

static inline struct table_column *table_columns(const mercer_table *table) {
    return (void *)table->storage.data;
}

#endif
