#include "io/reader.h"

#include "core/text/escape.h"
#include "io/text/decimal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { EXCERPT_LENGTH = 60 };

void *reader_create(context *ctx, size_t size, const char *name,
                    const struct source_methods *methods) {
    struct pool pool = {.ctx = ctx};
    struct reader *reader = pool_allocate(&pool, 1, size);
    const char *copy = pool_format(&pool, "%s", name);
    if (!reader || !copy) {
        pool_release(&pool);
        return NULL;
    }
    struct buffer empty = {.ctx = ctx};
    *reader = (struct reader){.source = {.ctx = ctx, .name = copy, .rows = -1, .methods = methods},
                              .pool = pool,
                              .decimal = '.',
                              .lines = empty,
                              .numbers = empty,
                              .texts = empty,
                              .entry_starts = empty,
                              .entries = empty,
                              .text_pointers = empty,
                              .worded = empty};
    return reader;
}

void *reader_from_text(struct text_input *input, size_t size,
                       const struct source_methods *methods) {
    struct reader *reader = reader_create(input->ctx, size, input->name, methods);
    if (reader) {
        reader->text = *input;
        reader->text.name = reader->source.name;
    } else {
        text_input_close(input);
    }
    return reader;
}

bool reader_add_values(struct reader *reader, const enum cell_use *uses, const double *values) {
    const struct source *source = &reader->source;
    reader->position++;
    int64_t row = reader->position, count = 0;
    double *numbers = buffer_room(&reader->numbers, (size_t)source->columns * sizeof *numbers);
    if (!numbers)
        return false;
    for (int64_t j = 0; j < source->columns; j++) {
        if (uses[j] & CELL_NUMBER) {
            if (isinf(values[j]) && !(uses[j] & CELL_OPTIONAL))
                return fail(source->ctx, MERCER_ERROR_INPUT,
                            "%s, row %lld, %s: the value is infinite; make it finite, or NaN if "
                            "it is missing",
                            source->name, (long long)row, show_column(source, j).text);
            numbers[count++] = isinf(values[j]) ? NAN : values[j];
        }
        if (uses[j] & CELL_TEXT) {
            char text[DECIMAL_SIZE + 1];
            *decimal_write(values[j], text) = '\0';
            if (!buffer_append_text(&reader->texts, text))
                return false;
        }
    }
    reader->numbers.size += (size_t)count * sizeof *numbers;
    return buffer_append(&reader->lines, &row, sizeof row);
}

bool reader_mark_entries(struct reader *reader) {
    int64_t count = (int64_t)(reader->entries.size / sizeof(struct sparse_entry));
    return buffer_append(&reader->entry_starts, &count, sizeof count);
}

static bool point_at_texts(struct reader *reader) {
    for (size_t at = 0; at < reader->texts.size;) {
        const char *text = reader->texts.data + at;
        if (!buffer_append(&reader->text_pointers, (const void *)&text, sizeof text))
            return false;
        at += strlen(text) + 1;
    }
    return true;
}

bool source_read(struct source *source, const enum cell_use *uses, int64_t most,
                 struct row_block *block) {
    struct reader *reader = (struct reader *)source;
    *block = (struct row_block){0};
    reader->lines.size = reader->numbers.size = reader->texts.size = reader->worded.size = 0;
    reader->entry_starts.size = reader->entries.size = reader->text_pointers.size = 0;
    if (source->rows >= 0)
        most = min64(most, source->rows - reader->position);
    if (!source->methods->read(reader, uses, most) || !point_at_texts(reader))
        return false;
    *block = (struct row_block){.rows = (int64_t)(reader->lines.size / sizeof(int64_t)),
                                .lines = (const void *)reader->lines.data,
                                .numbers = (const void *)reader->numbers.data,
                                .texts = (const void *)reader->text_pointers.data,
                                .entry_starts = (const void *)reader->entry_starts.data,
                                .entries = (const void *)reader->entries.data};
    return true;
}

bool source_seek(struct source *source, int64_t row) {
    if (row < 0 || row > source->rows)
        return fail(source->ctx, MERCER_ERROR_INPUT, "%s cannot be read from row %lld",
                    source->name, (long long)row + 1);
    ((struct reader *)source)->position = row;
    return true;
}

double source_fraction(const struct source *source) {
    const struct reader *reader = (const struct reader *)source;
    if (source->access == ACCESS_SEQUENTIAL)
        return text_input_fraction(&reader->text);
    if (source->rows <= 0)
        return 1;
    return (double)reader->position / (double)source->rows;
}

void source_close(struct source *source) {
    struct reader *reader = (struct reader *)source;
    if (!reader)
        return;
    if (source->methods->close)
        source->methods->close(reader);
    text_input_close(&reader->text);
    buffer_release(&reader->lines);
    buffer_release(&reader->numbers);
    buffer_release(&reader->texts);
    buffer_release(&reader->entry_starts);
    buffer_release(&reader->entries);
    buffer_release(&reader->text_pointers);
    buffer_release(&reader->worded);
    pool_release(&reader->pool);
}

struct excerpt show_text(const char *text, size_t length) {
    struct excerpt shown = {.text = ""};
    if (escape_text(text, length, false, shown.text, EXCERPT_LENGTH + 1) < length)
        memcpy(shown.text + strlen(shown.text), "...", 4);
    for (char *tab = strchr(shown.text, '\t'); tab; tab = strchr(tab, '\t'))
        *tab = ' ';
    return shown;
}

struct excerpt show_column(const struct source *source, int64_t column) {
    const char *name = source->names ? source->names[column] : "";
    struct excerpt shown;
    if (name[0])
        snprintf(shown.text, sizeof shown.text, "column %lld (%.70s)", (long long)column + 1,
                 show_text(name, strlen(name)).text);
    else
        snprintf(shown.text, sizeof shown.text, "column %lld", (long long)column + 1);
    return shown;
}
