/* A table's features as a source of rows, dense or sparse. */
#include "io/reader.h"
#include "io/table.h"

#include <math.h>
#include <string.h>

struct features_reader {
    struct reader reader;
    const mercer_table *table;
    double *row;
};

void table_features_row(const mercer_table *table, int64_t row, double *values) {
    const struct table_features *f = &table->features;
    if (!f->starts) {
        for (int64_t j = 0; j < f->count; j++)
            values[j] = f->values[row * f->row_stride + j * f->column_stride];
        return;
    }
    memset(values, 0, (size_t)f->count * sizeof *values);
    for (int64_t k = f->starts[row]; k < f->starts[row + 1]; k++)
        values[f->indices[k]] = f->values[k];
}

static bool read_dense(struct reader *reader, const enum cell_use *uses, int64_t most) {
    const struct features_reader *self = (struct features_reader *)reader;
    for (int64_t i = 0; i < most; i++) {
        table_features_row(self->table, reader->position, self->row);
        if (!reader_add_values(reader, uses, self->row))
            return false;
    }
    return true;
}

static bool add_entry(struct reader *reader, const struct table_features *f, int64_t column,
                      double value) {
    struct sparse_entry entry = {.index = column + f->first_index, .value = value};
    if (isfinite(value))
        return buffer_append(&reader->entries, &entry, sizeof entry);
    return fail(reader->source.ctx, MERCER_ERROR_INPUT,
                "%s, row %lld, column %lld: the value is not finite, as those of sparse rows must "
                "be; fill it in or remove the row",
                reader->source.name, (long long)reader->position + 1, (long long)column + 1);
}

/* Sparse points are as wide as their highest index, so the first row ends with one, if only a 0. */
static bool add_entries(struct reader *reader, const struct table_features *f) {
    int64_t row = reader->position;
    int64_t start = row * f->row_stride, stride = f->column_stride, count = f->count;
    if (f->starts) {
        start = f->starts[row];
        stride = 1;
        count = f->starts[row + 1] - start;
    }
    int64_t last = -1;
    for (int64_t k = 0; k < count; k++) {
        int64_t at = start + k * stride;
        if (f->values[at] == 0)
            continue;
        last = f->starts ? f->indices[at] : k;
        if (!add_entry(reader, f, last, f->values[at]))
            return false;
    }
    if (row > 0 || last == f->count - 1)
        return true;
    return add_entry(reader, f, f->count - 1, 0);
}

/* A sparse source's one column is LIBSVM's label, which these rows lack. */
static bool read_sparse(struct reader *reader, const enum cell_use *uses, int64_t most) {
    const struct features_reader *self = (struct features_reader *)reader;
    const double label = NAN;
    bool ok = reader_mark_entries(reader) && buffer_room(&reader->entries, 0);
    for (int64_t i = 0; ok && i < most; i++)
        ok = add_entries(reader, &self->table->features) && reader_mark_entries(reader) &&
             reader_add_values(reader, uses, &label);
    return ok;
}

struct source *source_from_features(const mercer_table *table) {
    static const struct source_methods dense = {.read = read_dense}, sparse = {.read = read_sparse};
    const struct table_features *f = &table->features;
    struct features_reader *self =
        table_reader_create(table, sizeof *self, f->read_sparse ? &sparse : &dense);
    if (!self)
        return NULL;
    struct source *source = &self->reader.source;
    self->table = table;
    source->sparse = f->read_sparse;
    source->columns = f->read_sparse ? 1 : f->count;
    self->row = NEW(&self->reader.pool, source->columns, double);
    if (self->row)
        return source;
    source_close(source);
    return NULL;
}
