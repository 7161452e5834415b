/* An array as a source of rows. */
#include "io/array/array.h"
#include "io/reader.h"

#include <math.h>

enum { BATCH_ENTRIES = 1 << 19 };

struct array_reader {
    struct reader reader;
    struct array array;
    struct buffer batch;
    double *row;
};

/* Two different 64-bit ids must not become one double. */
static bool check_labels(const struct array_reader *self, const enum cell_use *uses,
                         const double *row) {
    const struct source *source = &self->reader.source;
    if (self->array.type.kind == 'f')
        return true;
    for (int64_t j = 0; j < source->columns; j++)
        if (uses[j] == CELL_TEXT && fabs(row[j]) >= 0x1p53)
            return fail(source->ctx, MERCER_ERROR_INPUT,
                        "%s, row %lld, %s: an id or label of 2^53 or more cannot be read exactly "
                        "from an array; save the table as text",
                        source->name, (long long)self->reader.position + 1,
                        show_column(source, j).text);
    return true;
}

static bool read_batch(struct array_reader *self, const enum cell_use *uses, int64_t rows) {
    struct reader *reader = &self->reader;
    int64_t columns = self->array.columns;
    bool transposed = self->array.column_major;
    double *batch = buffer_room(&self->batch, (size_t)(rows * columns) * sizeof *batch);
    if (!batch)
        return false;
    struct rectangle part = {.line = reader->position, .lines = rows, .count = columns};
    if (transposed)
        part = (struct rectangle){.lines = columns, .first = reader->position, .count = rows};
    if (!array_read(&self->array, part, batch))
        return fail(reader->source.ctx, MERCER_ERROR_INPUT,
                    "cannot read rows %lld to %lld of %s: the file is damaged or changed while it "
                    "was read; save it again",
                    (long long)reader->position + 1, (long long)reader->position + rows,
                    reader->source.name);
    for (int64_t i = 0; i < rows; i++) {
        const double *row = batch + i * columns;
        if (transposed) {
            for (int64_t j = 0; j < columns; j++)
                self->row[j] = batch[i + j * rows];
            row = self->row;
        }
        if (!check_labels(self, uses, row) || !reader_add_values(reader, uses, row))
            return false;
    }
    return true;
}

static bool read_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    int64_t step = ceil_div(BATCH_ENTRIES, reader->source.columns);
    for (int64_t done = 0; done < most; done += step)
        if (!read_batch((struct array_reader *)reader, uses, min64(step, most - done)))
            return false;
    return true;
}

static void close_array(struct reader *reader) {
    struct array_reader *self = (struct array_reader *)reader;
    array_close(&self->array);
    buffer_release(&self->batch);
}

/* MATLAB stores its n x p matrix as p x n. --transpose could mean either that or a second turn. */
static bool orient(context *ctx, const char *name, const struct source_settings *settings,
                   struct array *array) {
    bool asked = settings->transpose && !settings->companion;
    if (array->matlab && asked)
        return fail(ctx, MERCER_ERROR_USAGE,
                    "%s is read as MATLAB shows it, with %lld rows, so leave --transpose out; if "
                    "its points are columns there, save the matrix transposed",
                    name, (long long)array->columns);
    bool row_of_targets = settings->companion && array->columns == 1;
    if (asked || (array->matlab && !row_of_targets)) {
        int64_t rows = array->rows;
        array->rows = array->columns;
        array->columns = rows;
        array->column_major = !array->column_major;
    }
    return (array->columns >= 1 && array->columns <= MOST_COLUMNS) ||
           fail(ctx, MERCER_ERROR_INPUT,
                "%s has %lld columns, and a table has 1 to %d; save it with a row per point", name,
                (long long)array->columns, MOST_COLUMNS);
}

struct source *array_source_create(context *ctx, const char *name,
                                   const struct source_settings *settings, struct array *array) {
    static const struct source_methods methods = {.read = read_rows, .close = close_array};
    struct array_reader *self = NULL;
    if (orient(ctx, name, settings, array))
        self = reader_create(ctx, sizeof *self, name, &methods);
    if (!self) {
        array_close(array);
        return NULL;
    }
    struct source *source = &self->reader.source;
    self->array = *array;
    self->batch.ctx = ctx;
    source->access = ACCESS_SLICES;
    source->rows = array->rows;
    source->columns = array->columns;
    self->row = NEW(&self->reader.pool, array->columns, double);
    if (self->row)
        return source;
    source_close(source);
    return NULL;
}
