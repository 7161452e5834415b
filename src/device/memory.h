/* Memory on the GPU, and copies to and from it. The host must not read it. Nothing here is
 * collective. */
#ifndef MERCER_DEVICE_MEMORY_H
#define MERCER_DEVICE_MEMORY_H

#include "core/memory/pool.h"
#include "core/precision.h"

/* Column-major. `data` is NULL if it could not be allocated. */
struct device_array {
    void *data;
    int64_t rows, columns, stride;
    enum precision precision;
};

static inline struct device_array device_part(struct device_array a, int64_t first_row,
                                              int64_t first_column, int64_t rows, int64_t columns) {
    if (a.data)
        a.data = (char *)a.data + (first_row + first_column * a.stride) * (int64_t)a.precision;
    a.rows = rows;
    a.columns = columns;
    return a;
}

static inline struct device_array device_rows(struct device_array a, int64_t first, int64_t count) {
    return device_part(a, first, 0, count, a.columns);
}

static inline struct device_array device_columns(struct device_array a, int64_t first,
                                                 int64_t count) {
    return device_part(a, 0, first, a.rows, count);
}

/* A block of a matrix, and where it starts. */
struct device_tile {
    int64_t row, column;
    struct device_array values;
};

/* It may overwrite the tile. */
typedef void device_visitor(const struct device_tile *tile, void *state);

/* Each lasts as long as the pool, is counted against the GPU's budget, and starts undefined. */
void *device_allocate(struct pool *pool, int64_t bytes);
struct device_array device_array_create(struct pool *pool, int64_t rows, int64_t columns,
                                        enum precision precision);

/* For what one can do without: running short is no error, and room is left for the others. */
void *device_try(struct pool *pool, int64_t bytes);
bool device_would_try(const context *ctx, int64_t bytes);

/* The bytes that the rank may use in all, which are the same on every rank. */
double device_budget(const context *ctx);

/* The bytes that device_try() is sure to try for. */
double device_room(const context *ctx);

/* These two start as zeros, and as a copy of column-major values with no padding. */
struct device_array device_zeros(struct pool *pool, int64_t rows, int64_t columns,
                                 enum precision precision);
struct device_array device_copy_of(struct pool *pool, int64_t rows, int64_t columns,
                                   const double *values);

/* The host's array has the same precision, and this stride. */
void device_upload(context *ctx, const void *values, int64_t stride, struct device_array to);
void device_download(context *ctx, struct device_array from, void *values, int64_t stride);

/* Plain bytes. */
void *device_copy_bytes(struct pool *pool, const void *bytes, int64_t count);
void device_send(context *ctx, const void *bytes, int64_t count, void *to);
bool device_fetch(context *ctx, const void *from, int64_t count, void *bytes);
void device_clear(context *ctx, void *data, int64_t bytes);

/* Waits for all queued work, so that its time and its errors fall to the right step. */
bool device_wait(context *ctx);

/* Gives the driver back the blocks that were kept for reuse. */
void device_free_spares(context *ctx);

#endif
