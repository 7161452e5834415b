/* Each entry moves once. pdgemr2d cannot describe uneven runs of rows, and stops at 2 GiB a rank.
 */
#include "linalg/redistribute.h"

#include "core/collective.h"
#include "linalg/device/residence.h"
#include "linalg/local.h"

#include <string.h>

enum { BUFFER_ENTRIES = 1 << 20, SHARED_ENTRIES = 1 << 17 };

/* One side of the exchange: a buffer, divided among the ranks. */
struct exchange_buffer {
    double *buffer;
    int *counts, *offsets;
};

struct exchange {
    const struct matrix *matrix;
    const struct layout *layout;
    int64_t first, last; /* the batch of columns */
    struct exchange_buffer rows, grid;
};

enum buffer_pass { COUNT, PACK, UNPACK };

static void visit_rows(struct exchange *x, enum buffer_pass action, const double *from,
                       double *to) {
    const struct grid *grid = x->matrix->grid;
    const struct layout *layout = x->layout;
    int64_t position = 0;
    for (int rank = 0; rank < grid->ctx->ranks; rank++) {
        struct cycle rows =
            cycle_seen_from(x->matrix->row_cycle, grid->place.row, rank / grid->place.columns);
        struct cycle columns = cycle_seen_from(x->matrix->column_cycle, grid->place.column,
                                               rank % grid->place.columns);
        int64_t top = cycle_count(rows, layout->first);
        int64_t bottom = cycle_count(rows, layout->first + layout->count);
        x->rows.offsets[rank] = narrow(position);
        for (int64_t j = cycle_count(columns, x->first); j < cycle_count(columns, x->last); j++) {
            int64_t column = cycle_global(columns, j) * layout->count - layout->first;
            for (int64_t i = top; action != COUNT && i < bottom;) {
                int64_t run = min64(rows.block - i % rows.block, bottom - i);
                double *buffer = x->rows.buffer + position + i - top;
                int64_t place = column + cycle_global(rows, i);
                if (action == PACK)
                    memcpy(buffer, from + place, (size_t)run * sizeof *buffer);
                else
                    memcpy(to + place, buffer, (size_t)run * sizeof *buffer);
                i += run;
            }
            position += bottom - top;
        }
        x->rows.counts[rank] = narrow(position) - x->rows.offsets[rank];
    }
}

/* Between a run of a local column and the buffer, which holds doubles in either precision. */
static void copy_run(const struct matrix *matrix, enum buffer_pass action, void *run, int64_t count,
                     double *buffer) {
    if (action == PACK && matrix->precision == DOUBLE && count > 0) {
        memcpy(buffer, run, (size_t)count * sizeof *buffer);
    } else if (action == PACK) {
        for (int64_t i = 0; i < count; i++)
            buffer[i] = precision_get(matrix->precision, run, i);
    } else if (action == UNPACK && count > 0) {
        dense_narrow(matrix->precision, count, buffer, run);
    }
}

static void visit_grid(struct exchange *x, enum buffer_pass action) {
    const struct matrix *matrix = x->matrix;
    int64_t first = cycle_count(matrix->column_cycle, x->first);
    int64_t last = cycle_count(matrix->column_cycle, x->last);
    int64_t position = 0;
    for (int rank = 0; rank < matrix->grid->ctx->ranks; rank++) {
        int64_t top = cycle_count(matrix->row_cycle, x->layout->starts[rank]);
        int64_t count = cycle_count(matrix->row_cycle, x->layout->starts[rank + 1]) - top;
        x->grid.offsets[rank] = narrow(position);
        for (int64_t j = first; j < last; j++) {
            copy_run(matrix, action, matrix_at(matrix, top, j), count, x->grid.buffer + position);
            position += count;
        }
        x->grid.counts[rank] = narrow(position) - x->grid.offsets[rank];
    }
}

static void send_buffer(context *ctx, const struct exchange_buffer *from,
                        const struct exchange_buffer *to) {
    exchange_across(ctx, ctx->comm, MPI_DOUBLE, from->buffer, from->counts, from->offsets,
                    to->buffer, to->counts, to->offsets);
}

static struct exchange_buffer buffer_create(struct pool *pool, int64_t entries) {
    return (struct exchange_buffer){.buffer = NEW(pool, entries, double),
                                    .counts = NEW(pool, pool->ctx->ranks, int),
                                    .offsets = NEW(pool, pool->ctx->ranks, int)};
}

static void copy_locally(const struct matrix *matrix, bool to_grid, const double *from,
                         double *to) {
    int64_t rows = matrix->rows;
#pragma omp parallel for schedule(static) if (rows * matrix->columns > SHARED_ENTRIES)
    for (int64_t j = 0; j < matrix->columns; j++) {
        if (to_grid)
            dense_narrow(matrix->precision, rows, from + j * rows, matrix_at(matrix, 0, j));
        else
            copy_run(matrix, PACK, matrix_at(matrix, 0, j), rows, to + j * rows);
    }
}

static bool redistribute(const struct matrix *matrix, const struct layout *layout, bool to_grid,
                         const double *from, double *to) {
    context *ctx = matrix->grid->ctx;
    if (matrix_is_local(matrix)) {
        if (agree(ctx) && matrix->rows > 0)
            copy_locally(matrix, to_grid, from, to);
        return agree(ctx);
    }
    int64_t tallest = matrix->rows / matrix->grid->place.rows + matrix->row_cycle.block;
    for (int rank = 0; rank < ctx->ranks; rank++)
        tallest = max64(tallest, layout->starts[rank + 1] - layout->starts[rank]);
    int64_t batch = min64(max64(1, BUFFER_ENTRIES / tallest), matrix->columns);
    struct pool pool = {.ctx = ctx};
    struct exchange x = {.matrix = matrix,
                         .layout = layout,
                         .rows = buffer_create(&pool, layout->count * batch),
                         .grid = buffer_create(&pool, matrix->local_rows * batch)};
    bool ok = agree(ctx);
    for (x.first = 0; ok && x.first < matrix->columns; x.first += batch) {
        x.last = min64(x.first + batch, matrix->columns);
        if (to_grid) {
            visit_rows(&x, PACK, from, to);
            visit_grid(&x, COUNT);
            send_buffer(ctx, &x.rows, &x.grid);
            visit_grid(&x, UNPACK);
        } else {
            visit_rows(&x, COUNT, from, to);
            visit_grid(&x, PACK);
            send_buffer(ctx, &x.grid, &x.rows);
            visit_rows(&x, UNPACK, from, to);
        }
    }
    pool_release(&pool);
    return ok;
}

bool matrix_from_rows(const struct matrix *matrix, const struct layout *layout,
                      const double *values) {
    context *ctx = matrix->grid->ctx;
    if (matrix->on_device && matrix->precision == DOUBLE) {
        device_upload(ctx, values, layout->count, matrix_array(matrix));
        return agree(ctx);
    }
    matrix_will_fill(matrix);
    return redistribute(matrix, layout, true, values, NULL);
}

bool matrix_to_rows(const struct matrix *matrix, const struct layout *layout, double *values) {
    context *ctx = matrix->grid->ctx;
    if (matrix->on_device && matrix->precision == DOUBLE) {
        device_download(ctx, matrix_array(matrix), values, layout->count);
        return agree(ctx);
    }
    matrix_to_host(matrix);
    return redistribute(matrix, layout, false, NULL, values);
}

bool matrix_set_columns(const struct matrix *matrix, int64_t first, int64_t count,
                        const struct layout *layout, const double *values) {
    struct matrix strip = matrix_view(matrix, 0, first, matrix->rows, count);
    return matrix_from_rows(&strip, layout, values);
}

bool matrix_get_rows(const struct matrix *matrix, int64_t first, const struct layout *layout,
                     double *values) {
    struct matrix band = matrix_view(matrix, first, 0, layout->total, matrix->columns);
    return matrix_to_rows(&band, layout, values);
}
