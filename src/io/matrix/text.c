/* A matrix given as text. Rank 0 parses it once into a spool, where every rank finds its tiles. */
#include "core/text/text.h"
#include "core/collective.h"
#include "io/matrix/spool.h"
#include "io/matrix/stored.h"
#include "io/reader.h"
#include "io/text/grm_list.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ENTRIES = 1 << 16 };

/* A cell that holds no number; its line is 0 while there is none. */
struct gap {
    int64_t line, column;
};

/* A row takes `width` values in the spool. With `offset` 1, the first stands for its label. */
struct text_shape {
    int64_t size, width, offset, labelled;
};

struct text_matrix {
    struct matrix_file *file;
    struct spool spool;
    struct text_shape shape;
    struct gap first_column_gap, other_gap; /* the earliest in column 0, and in any other */
};

bool matrix_check_square(const struct matrix_file *file, const char *name, int64_t columns,
                         bool labelled, bool may_have_header) {
    int64_t rows = file->size;
    if (rows == columns && rows > 0)
        return true;
    const char *cure = "give K(train, train) alone, and the targets with --target-file";
    if (rows - 1 == columns && may_have_header)
        cure = "if the first row holds names, give --header yes";
    return fail(
        file->pool.ctx, MERCER_ERROR_INPUT,
        "%s has %lld rows and %lld columns%s, but a precomputed kernel matrix is square; %s", name,
        (long long)rows, (long long)columns, labelled ? " besides its row labels" : "", cure);
}

static void find_gaps(struct text_matrix *text, const double *row, int64_t line) {
    if (text->first_column_gap.line == 0 && isnan(row[0]))
        text->first_column_gap = (struct gap){.line = line, .column = 0};
    if (text->other_gap.line > 0)
        return;
    for (int64_t j = 1; j < text->shape.width; j++)
        if (isnan(row[j])) {
            text->other_gap = (struct gap){.line = line, .column = j};
            return;
        }
}

/* Row labels are no entries, and need not be numbers. */
static struct gap earliest_gap(const struct text_matrix *text, bool labels) {
    struct gap first = text->first_column_gap, other = text->other_gap;
    if (labels || first.line == 0)
        return other;
    if (other.line == 0 || first.line <= other.line)
        return first;
    return other;
}

/* The first column is kept both as text and as a number: only the count of rows can tell whether it
 * holds labels. */
static bool add_block(struct text_matrix *text, const struct source *source,
                      const struct row_block *block) {
    size_t width = (size_t)text->shape.width;
    for (int64_t i = 0; i < block->rows; i++) {
        const char *first = block->texts[i];
        double *row = buffer_extend(&text->spool.pending, width * sizeof *row);
        if (!row || !buffer_append_text(&text->file->id_text, first))
            return false;
        if (!source_cell_number(source, first, row))
            row[0] = NAN;
        if (width > 1)
            memcpy(row + 1, block->numbers + (size_t)i * (width - 1), (width - 1) * sizeof *row);
        find_gaps(text, row, block->lines[i]);
    }
    return spool_pass_on(&text->spool);
}

static void expect_rows(struct text_matrix *text, int64_t width) {
    text->shape.width = width;
    text->spool.expected = width * width * (int64_t)sizeof(double);
}

static bool read_rows(struct text_matrix *text, struct source *source) {
    struct matrix_file *file = text->file;
    enum cell_use *uses = NEW(&file->pool, source->columns, enum cell_use);
    const char **cures = NEW(&file->pool, source->columns, const char *);
    if (!uses || !cures)
        return false;
    for (int64_t j = 0; j < source->columns; j++) {
        uses[j] = j == 0 ? CELL_TEXT : CELL_NUMBER;
        cures[j] = "save the matrix alone, with at most one column of row labels";
    }
    source->text_cures = cures;
    expect_rows(text, source->columns);
    struct row_block block;
    do {
        if (!source_read(source, uses, ceil_div(BLOCK_ENTRIES, source->columns), &block))
            return false;
        /* Rows beyond a square are only counted, for the message. */
        if (file->size <= source->columns && !add_block(text, source, &block))
            return false;
        file->size += block.rows;
    } while (block.rows > 0);
    return true;
}

/* Without a header, numbers in the first column more likely mean that the last row is lost. */
static bool has_labels(const struct matrix_file *file, const struct source *source) {
    double value = 0;
    return source->index_column || !source_cell_number(source, file->id_text.data, &value) ||
           (source->names && value == floor(value));
}

static bool read_table(struct text_matrix *text, struct source *source) {
    struct matrix_file *file = text->file;
    if (!read_rows(text, source))
        return false;
    bool labels = false;
    if (file->size == source->columns)
        labels = source->index_column;
    else if (file->size > 0)
        labels = has_labels(file, source);
    text->shape.offset = labels;
    if (!matrix_check_square(file, source->name, source->columns - labels, labels, !source->names))
        return false;
    struct gap gap = earliest_gap(text, labels);
    if (gap.line > 0)
        return fail(source->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld, %s: the entry is missing or not a finite number; a kernel "
                    "matrix needs all of them",
                    source->name, (long long)gap.line, show_column(source, gap.column).text);
    if (!labels)
        buffer_release(&file->id_text);
    if (!source->names)
        return true;
    for (int64_t j = text->shape.offset; j < source->columns; j++)
        if (!buffer_append_text(&file->name_text, source->names[j]))
            return false;
    return true;
}

/* Blank lines keep each label on the line that it has in the file. */
static bool add_label(struct matrix_file *file, const char *label, int64_t line,
                      int64_t *last_line) {
    for (int64_t blank = *last_line + 1; blank < line; blank++)
        if (!buffer_append(&file->labels, "\n", 1))
            return false;
    *last_line = line;
    if (!*label)
        label = "NA";
    return buffer_append(&file->labels, label, strlen(label)) &&
           buffer_append(&file->labels, "\n", 1);
}

static bool read_libsvm(struct text_matrix *text, struct source *source) {
    struct matrix_file *file = text->file;
    int64_t width = source->columns - 1, last_line = 0;
    enum cell_use *uses = NEW(&file->pool, source->columns, enum cell_use);
    if (!uses)
        return false;
    for (int64_t j = 0; j <= width; j++)
        uses[j] = j < width ? CELL_NUMBER : CELL_TEXT;
    expect_rows(text, width);
    text->shape.labelled = true;
    struct row_block block;
    do {
        if (!source_read(source, uses, ceil_div(BLOCK_ENTRIES, source->columns), &block))
            return false;
        for (int64_t i = 0; i < block.rows; i++) {
            file->size++;
            if (file->size > width)
                continue;
            if (!add_label(file, block.texts[i], block.lines[i], &last_line) ||
                !buffer_append(&text->spool.pending, block.numbers + i * width,
                               (size_t)width * sizeof *block.numbers) ||
                !spool_pass_on(&text->spool))
                return false;
        }
    } while (block.rows > 0);
    return matrix_check_square(file, source->name, width, false, false);
}

static void read_source(struct text_matrix *text, const char *path,
                        const struct source_settings *settings) {
    struct source_settings as_kernel = {0};
    if (settings)
        as_kernel = *settings;
    as_kernel.content = CONTENT_KERNEL;
    struct source *source = source_open(text->file->pool.ctx, path, &as_kernel);
    if (!source)
        return;
    if (source->label_last)
        read_libsvm(text, source);
    else
        read_table(text, source);
    source_close(source);
}

static void read_list(struct text_matrix *text, const char *path) {
    struct matrix_file *file = text->file;
    struct text_input input;
    bool ok = text_input_open(file->pool.ctx, path, &input);
    bool found = true;
    while (ok && found) {
        ok = grm_list_read_row(&input, file->size + 1, &text->spool.pending, &found) &&
             spool_pass_on(&text->spool);
        if (found)
            file->size++;
    }
    text_input_close(&input);
    text->shape.width = file->size;
}

/* Collective. Rank 0's text for each row, if it has any. */
static bool share_texts(struct matrix_file *file, struct buffer *packed, const char ***texts) {
    context *ctx = file->pool.ctx;
    size_t size = packed->size;
    broadcast(ctx, &size, sizeof size, 0);
    if (size == 0)
        return true;
    if (ctx->rank > 0)
        buffer_extend(packed, size);
    *texts = NEW(&file->pool, file->size, const char *);
    if (!agree(ctx))
        return false;
    broadcast(ctx, packed->data, (int64_t)size, 0);
    texts_unpack(packed->data, file->size, *texts);
    return true;
}

bool matrix_read_text(struct matrix_file *file, const char *path, bool listed,
                      const struct source_settings *settings) {
    context *ctx = file->pool.ctx;
    struct text_matrix text = {.file = file, .spool = spool_start(ctx, path)};
    if (ctx->rank == 0 && listed)
        read_list(&text, path);
    else if (ctx->rank == 0)
        read_source(&text, path, settings);
    bool ok = spool_finish(&text.spool);
    file->held = text.spool.held;
    file->array.descriptor = text.spool.descriptor;
    if (!ok)
        return false;
    struct text_shape *shape = &text.shape;
    shape->size = file->size;
    broadcast(ctx, shape, sizeof *shape, 0);
    file->size = shape->size;
    file->row_stride = shape->width;
    file->labelled = shape->labelled != 0;
    if (listed)
        file->roundoff = GRM_LIST_ROUNDOFF;
    file->array = (struct array){.rows = shape->size,
                                 .columns = shape->width,
                                 .triangle = listed,
                                 .type = {.kind = 'f', .size = sizeof(double)},
                                 .descriptor = text.spool.descriptor,
                                 .offset = shape->offset * (int64_t)sizeof(double)};
    if (file->held.size > 0)
        file->values = (const double *)(void *)file->held.data + shape->offset;
    return share_texts(file, &file->id_text, &file->ids) &&
           share_texts(file, &file->name_text, &file->names);
}
