/* A table's named columns as a source of rows. */
#include "io/table.h"

#include "io/reader.h"
#include "io/text/decimal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct table_reader {
    struct reader reader;
    const mercer_table *table;
    double *row;
    enum cell_use *number_uses; /* the caller's, without the texts */
};

static bool read_number_cell(struct table_reader *self, int64_t column, enum cell_use use,
                             const char *text) {
    const struct source *source = &self->reader.source;
    self->row[column] = NAN;
    if (cell_is_missing(text) || source_cell_number(source, text, &self->row[column]))
        return true;
    return use & CELL_OPTIONAL ||
           fail(source->ctx, MERCER_ERROR_INPUT,
                "%s, row %lld, %s: '%s' is not a number; name the column in the option target, "
                "one-hot or drop",
                source->name, (long long)self->reader.position + 1,
                show_column(source, column).text, show_text(text, strlen(text)).text);
}

static bool read_cell(struct table_reader *self, int64_t j, enum cell_use use) {
    const struct table_column *column = &table_columns(self->table)[j];
    int64_t i = self->reader.position;
    if (column->texts) {
        const char *text = column->texts[i] ? column->texts[i] : "";
        if (use == CELL_TEXT)
            return buffer_append_text(&self->reader.texts, text);
        return use == CELL_SKIP || read_number_cell(self, j, use, text);
    }
    self->row[j] = column->values[i * column->stride];
    if (use != CELL_TEXT)
        return true;
    char written[DECIMAL_SIZE + 1];
    *decimal_write(self->row[j], written) = '\0';
    return buffer_append_text(&self->reader.texts, written);
}

static bool read_rows(struct reader *reader, const enum cell_use *uses, int64_t most) {
    struct table_reader *self = (struct table_reader *)reader;
    for (int64_t j = 0; j < reader->source.columns; j++)
        self->number_uses[j] = uses[j] == CELL_TEXT ? CELL_SKIP : uses[j];
    for (int64_t i = 0; i < most; i++) {
        for (int64_t j = 0; j < reader->source.columns; j++)
            if (!read_cell(self, j, uses[j]))
                return false;
        if (!reader_add_values(reader, self->number_uses, self->row))
            return false;
    }
    return true;
}

void *table_reader_create(const mercer_table *table, size_t size,
                          const struct source_methods *methods) {
    context *ctx = table->ctx;
    char name[48] = "the table";
    if (ctx->ranks > 1)
        snprintf(name, sizeof name, "the table of rank %d", ctx->rank);
    struct reader *reader = reader_create(ctx, size, name, methods);
    if (reader) {
        reader->source.access = ACCESS_OWN_ROWS;
        reader->source.rows = table->rows;
    }
    return reader;
}

struct source *source_from_table(const mercer_table *table) {
    static const struct source_methods methods = {.read = read_rows};
    if (table->columns == 0) {
        fail(table->ctx, MERCER_ERROR_INPUT,
             "the table has no columns; add some with mercer_table_add");
        return NULL;
    }
    struct table_reader *self = table_reader_create(table, sizeof *self, &methods);
    if (!self)
        return NULL;
    struct source *source = &self->reader.source;
    const char **names = NEW(&self->reader.pool, table->columns, const char *);
    self->row = NEW(&self->reader.pool, table->columns, double);
    self->number_uses = NEW(&self->reader.pool, table->columns, enum cell_use);
    if (!names || !self->row || !self->number_uses) {
        source_close(source);
        return NULL;
    }
    for (int64_t j = 0; j < table->columns; j++)
        names[j] = table_columns(table)[j].name;
    self->table = table;
    source->columns = table->columns;
    source->names = names;
    return source;
}
