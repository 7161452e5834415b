#include "io/table.h"

#include "io/reader.h"

#include <stdio.h>

struct table_reader {
    struct reader reader;
    const mercer_table *table;
    double *row;
};

static bool read_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    const struct table_reader *self = (struct table_reader *)reader;
    const struct table_column *columns = table_columns(self->table);
    for (int64_t i = 0; i < most; i++) {
        for (int64_t j = 0; j < reader->source.columns; j++)
            self->row[j] = columns[j].values[reader->position * columns[j].stride];
        if (!reader_add_values(reader, uses, self->row))
            return false;
    }
    return true;
}

struct source *source_from_table(const mercer_table *table) {
    static const struct source_methods methods = {.read = read_rows};
    context *ctx = table->ctx;
    if (table->columns == 0) {
        fail(ctx, MERCER_ERROR_INPUT, "the table has no columns; add some with mercer_table_add");
        return NULL;
    }
    char name[48] = "the table";
    if (ctx->ranks > 1)
        snprintf(name, sizeof name, "the table of rank %d", ctx->rank);
    struct table_reader *self = reader_create(ctx, sizeof *self, name, &methods);
    if (!self)
        return NULL;
    struct source *source = &self->reader.source;
    const char **names = NEW(&self->reader.pool, table->columns, const char *);
    self->row = NEW(&self->reader.pool, table->columns, double);
    if (!names || !self->row) {
        source_close(source);
        return NULL;
    }
    for (int64_t j = 0; j < table->columns; j++)
        names[j] = table_columns(table)[j].name;
    self->table = table;
    source->access = ACCESS_OWN_ROWS;
    source->rows = table->rows;
    source->columns = table->columns;
    source->names = names;
    return source;
}
