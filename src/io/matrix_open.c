#include "io/matrix_open.h"

#include "core/text.h"
#include "io/reader.h"
#include "io/text/cell.h"
#include "io/text/text_input.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_ENTRIES = 1 << 16 };

static bool point_at_ids(struct matrix_file *file, int64_t count) {
    file->ids = NEW(&file->pool, count, const char *);
    const char *id = file->id_text.data;
    for (int64_t i = 0; file->ids && i < count; i++, id += strlen(id) + 1)
        file->ids[i] = id;
    return file->ids != NULL;
}

/* The first column is read as text and given a place in each row: only the count of rows can tell
 * whether it holds labels. */
static bool add_block(struct matrix_file *file, const struct row_block *block,
                      struct buffer *lines) {
    size_t rest = (size_t)(file->stride - 1);
    for (int64_t i = 0; i < block->rows; i++) {
        const double first = NAN;
        if (!buffer_append(&file->id_text, block->texts[i], strlen(block->texts[i]) + 1) ||
            !buffer_append(&file->values, &first, sizeof first) ||
            !buffer_append(&file->values, block->numbers + (size_t)i * rest, rest * sizeof first))
            return false;
    }
    return buffer_append(lines, block->lines, (size_t)block->rows * sizeof *block->lines);
}

static bool read_text(struct matrix_file *file, struct source *source, struct buffer *lines) {
    enum cell_use *uses = NEW(&file->pool, source->columns, enum cell_use);
    if (!uses)
        return false;
    for (int64_t j = 0; j < source->columns; j++)
        uses[j] = j == 0 ? CELL_TEXT : CELL_NUMBER;
    file->stride = source->columns;
    struct row_block block;
    do {
        if (!source_read(source, uses, ceil_div(BLOCK_ENTRIES, source->columns), &block) ||
            (file->size <= source->columns && !add_block(file, &block, lines)))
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

static bool check_square(const struct matrix_file *file, const struct source *source) {
    int64_t rows = file->size, columns = source->columns - file->offset;
    if (rows == columns && rows > 0)
        return true;
    return fail(
        source->ctx, MERCER_ERROR_INPUT,
        "%s has %lld rows and %lld columns%s, but a precomputed kernel matrix is square; %s",
        source->name, (long long)rows, (long long)columns,
        file->offset ? " besides its row labels" : "",
        rows == columns + 1 && !source->names
            ? "if the first row holds names, give --header yes"
            : "give K(train, train) alone, and the targets with --target-file");
}

static bool complete_rows(struct matrix_file *file, const struct source *source,
                          const int64_t *lines) {
    for (int64_t i = 0; i < file->size; i++) {
        double *row = (double *)(void *)file->values.data + i * file->stride;
        if (!file->offset && !source_cell_number(source, file->ids[i], row))
            row[0] = NAN;
        for (int64_t j = file->offset; j < file->stride; j++)
            if (isnan(row[j]))
                return fail(source->ctx, MERCER_ERROR_INPUT,
                            "%s, line %lld, %s: the entry is missing or not a finite number; a "
                            "kernel matrix needs all of them",
                            source->name, (long long)lines[i], show_column(source, j).text);
    }
    if (!file->offset)
        file->ids = NULL;
    return true;
}

static bool copy_names(struct matrix_file *file, const struct source *source) {
    if (!source->names)
        return true;
    file->names = NEW(&file->pool, file->size, const char *);
    for (int64_t j = 0; file->names && j < file->size; j++) {
        file->names[j] = pool_format(&file->pool, "%s", source->names[j + file->offset]);
        if (!file->names[j])
            return false;
    }
    return file->names != NULL;
}

bool matrix_open_text(struct matrix_file *file, const char *path,
                      const struct source_settings *settings) {
    context *ctx = file->pool.ctx;
    struct source *source = source_open(ctx, path, settings);
    struct buffer lines = {.ctx = ctx};
    if (source && source->sparse)
        fail(ctx, MERCER_ERROR_INPUT,
             "%s is in LIBSVM's format; save a precomputed kernel as a plain square table, and "
             "give the labels with --target-file",
             path);
    bool ok = source && !source->sparse && read_text(file, source, &lines);
    if (ok && file->size > 0)
        file->offset =
            file->size == source->columns ? source->index_column : has_labels(file, source);
    ok = ok && check_square(file, source) && lines.data && point_at_ids(file, file->size) &&
         complete_rows(file, source, (const void *)lines.data) && copy_names(file, source);
    buffer_release(&lines);
    source_close(source);
    return ok;
}

/* Each line has a family's id and then an individual's, which is the one kept. */
static bool read_ids(struct matrix_file *file, struct text_input *input, int64_t *count) {
    struct buffer cells = {.ctx = input->ctx};
    bool ok = true;
    while (ok && (input->at < input->end || !input->finished)) {
        if (input->at == input->end) {
            ok = text_input_extend(input);
            continue;
        }
        const char *next = next_line(input->at);
        char delimiter = memchr(input->at, '\t', (size_t)(next - input->at)) ? '\t' : ' ';
        struct record record;
        if (record_split(input->at, next, delimiter, &cells, &record) != SPLIT_DONE) {
            ok = fail(input->ctx, MERCER_ERROR_INPUT,
                      "%s, line %lld: expected a family's id and an individual's", input->name,
                      (long long)input->line);
        } else if (record_filled(&record) > 0 && !cell_is(record.cells[0], "#FID") &&
                   !cell_is(record.cells[0], "#IID")) {
            ok = cell_append_text(record.cells[record.count > 1], &file->id_text);
            ++*count;
        }
        input->at = next;
        input->line++;
    }
    buffer_release(&cells);
    return ok;
}

static bool open_ids(struct matrix_file *file, const char *path) {
    context *ctx = file->pool.ctx;
    if (!has_suffix(path, ".bin"))
        return true;
    const char *id_path = pool_format(&file->pool, "%.*s.id", (int)strlen(path) - 4, path);
    if (!id_path || access(id_path, F_OK) != 0) {
        warning(ctx, "%s has no .grm.id beside it, so its rows have no ids", path);
        return id_path != NULL;
    }
    struct text_input input;
    int64_t count = 0;
    bool ok = text_input_open(ctx, id_path, &input) && read_ids(file, &input, &count);
    text_input_close(&input);
    if (ok && count != file->size)
        return fail(ctx, MERCER_ERROR_INPUT,
                    "%s lists %lld individuals, but %s holds the matrix of %lld; use the pair of "
                    "files that was written together",
                    id_path, (long long)count, path, (long long)file->size);
    return ok && point_at_ids(file, count);
}

bool matrix_open_grm(struct matrix_file *file, const char *path) {
    int64_t bytes = 0;
    if (!array_open_file(file->pool.ctx, path, &file->array, &bytes))
        return false;
    int64_t n = (int64_t)sqrt((double)bytes / 2);
    if (n == 0 || 2 * n * (n + 1) != bytes)
        return fail(file->pool.ctx, MERCER_ERROR_INPUT,
                    "%s is truncated or is no .grm.bin file: its %lld bytes are not a triangle of "
                    "4-byte numbers; write it again",
                    path, (long long)bytes);
    file->size = file->array.rows = file->array.columns = n;
    file->array.triangle = true;
    file->array.type = (struct element_type){'f', 4, host_is_big_endian()};
    return open_ids(file, path);
}
