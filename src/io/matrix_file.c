#include "io/matrix_file.h"

#include "core/text.h"
#include "io/format.h"
#include "io/reader.h"
#include "io/text/cell.h"
#include "io/text/text_input.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK_ENTRIES = 1 << 16 };

/* Reading over a gap of WIDEST_GAP entries costs about as much as another call. */
enum { WIDEST_GAP = 256, LONGEST_SPAN = 4096, SCRATCH_ENTRIES = 1 << 16 };

struct matrix_file {
    struct pool pool;
    int64_t size;
    const char **names, **ids;
    struct buffer id_text;

    struct array array;   /* a binary file; or else */
    struct buffer values; /* text, with K(i, j) at offset + i * stride + j */
    int64_t offset, stride;
};

static bool point_at_ids(struct matrix_file *file, int64_t count) {
    file->ids = NEW(&file->pool, count, const char *);
    return texts_unpack(file->id_text.data, count, file->ids) != NULL;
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

static bool check_square(const struct matrix_file *file, const char *name, int64_t width,
                         bool may_have_header) {
    int64_t rows = file->size, columns = width - file->offset;
    if (rows == columns && rows > 0)
        return true;
    return fail(
        file->pool.ctx, MERCER_ERROR_INPUT,
        "%s has %lld rows and %lld columns%s, but a precomputed kernel matrix is square; %s", name,
        (long long)rows, (long long)columns, file->offset ? " besides its row labels" : "",
        rows == columns + 1 && may_have_header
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

static bool open_text(struct matrix_file *file, const char *path,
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
    ok = ok && check_square(file, source->name, source->columns, !source->names) && lines.data &&
         point_at_ids(file, file->size) && complete_rows(file, source, (const void *)lines.data);
    if (ok && source->names) {
        file->names = texts_copy(&file->pool, file->size, source->names + file->offset);
        ok = file->names != NULL;
    }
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

/* GCTA's lower triangle of float32 by rows, with the ids in the .grm.id beside it. */
static bool open_grm(struct matrix_file *file, const char *path) {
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

static bool open_array(struct matrix_file *file, const char *path, enum format format) {
    if (!format_open_array(file->pool.ctx, path, format, &file->array))
        return false;
    file->size = file->array.rows;
    return check_square(file, path, file->array.columns, false);
}

struct matrix_file *matrix_file_open(context *ctx, const char *path,
                                     const struct source_settings *settings) {
    struct pool pool = {.ctx = ctx};
    struct matrix_file *file = NEW(&pool, 1, struct matrix_file);
    if (!file)
        return NULL;
    *file = (struct matrix_file){
        .pool = pool, .id_text = {.ctx = ctx}, .array = {.descriptor = -1}, .values = {.ctx = ctx}};
    enum format format = format_detect(path, settings);
    bool ok = false;
    if (format == FORMAT_TEXT)
        ok = open_text(file, path, settings);
    else if (format == FORMAT_GRM)
        ok = open_grm(file, path);
    else
        ok = open_array(file, path, format);
    if (ok)
        return file;
    matrix_file_close(file);
    return NULL;
}

void matrix_file_close(struct matrix_file *file) {
    if (!file)
        return;
    array_close(&file->array);
    buffer_release(&file->id_text);
    buffer_release(&file->values);
    pool_release(&file->pool);
}

int64_t matrix_file_size(const struct matrix_file *file) {
    return file->size;
}

const char *const *matrix_file_names(const struct matrix_file *file) {
    return file->names;
}

const char *const *matrix_file_ids(const struct matrix_file *file) {
    return file->ids;
}

double matrix_file_roundoff(const struct matrix_file *file) {
    struct element_type type = file->array.type;
    if (type.kind != 'f' || type.size > 4)
        return 0x1p-53;
    return type.size == 4 ? 0x1p-24 : 0x1p-11;
}

/* The wanted indices along one direction of the file, and the step between them in the output. */
struct index_list {
    int64_t count;
    const int64_t *indices;
    int64_t stride;
};

static struct index_list axis_part(struct index_list axis, int64_t first, int64_t count) {
    return (struct index_list){count, axis.indices + first, axis.stride};
}

/* The indices from `first` that ascend by at most `gap` and span at most `longest`. */
static struct index_list next_run(struct index_list axis, int64_t first, int64_t gap,
                                  int64_t longest) {
    const int64_t *index = axis.indices + first;
    int64_t count = 1;
    while (first + count < axis.count && index[count] >= index[count - 1] &&
           index[count] - index[count - 1] <= gap && index[count] - index[0] < longest)
        count++;
    return axis_part(axis, first, count);
}

static int64_t span(struct index_list run) {
    return run.indices[run.count - 1] - run.indices[0] + 1;
}

static bool copy_rectangle(const struct array *array, struct index_list lines,
                           struct index_list entries, double *scratch, double *out) {
    struct rectangle part = {lines.indices[0], span(lines), entries.indices[0], span(entries)};
    bool ok = array_read(array, part, scratch);
    for (int64_t i = 0; i < lines.count; i++) {
        const double *line = scratch + (lines.indices[i] - part.line) * part.count;
        int64_t last = array->triangle ? lines.indices[i] : INT64_MAX;
        for (int64_t j = 0; j < entries.count && entries.indices[j] <= last; j++)
            out[i * lines.stride + j * entries.stride] =
                ok ? line[entries.indices[j] - part.first] : NAN;
    }
    return ok;
}

static bool gather(const struct array *array, struct index_list lines, struct index_list entries,
                   double *scratch, double *out) {
    bool ok = true;
    for (int64_t j = 0; j < entries.count;) {
        struct index_list run = next_run(entries, j, WIDEST_GAP, LONGEST_SPAN);
        for (int64_t i = 0; i < lines.count;) {
            struct index_list group = next_run(lines, i, 1, SCRATCH_ENTRIES / span(run));
            ok &= copy_rectangle(array, group, run, scratch,
                                 out + i * lines.stride + j * entries.stride);
            i += group.count;
        }
        j += run.count;
    }
    return ok;
}

static bool within(struct index_list axis, int64_t size) {
    for (int64_t i = 0; i < axis.count; i++)
        if (axis.indices[i] < 0 || axis.indices[i] >= size)
            return false;
    return true;
}

static void copy_from_memory(const struct matrix_file *file, struct index_list lines,
                             struct index_list entries, double *out) {
    const double *values = (const double *)(void *)file->values.data + file->offset;
    for (int64_t i = 0; i < lines.count; i++)
        for (int64_t j = 0; j < entries.count; j++)
            out[i * lines.stride + j * entries.stride] =
                values[lines.indices[i] * file->stride + entries.indices[j]];
}

static bool read_stored(const struct matrix_file *file, struct index_list lines,
                        struct index_list entries, double *out) {
    bool ok = within(lines, file->size) && within(entries, file->size);
    if (ok && file->values.data) {
        copy_from_memory(file, lines, entries, out);
        return true;
    }
    double *scratch = ok ? malloc(SCRATCH_ENTRIES * sizeof *scratch) : NULL;
    if (!scratch) {
        for (int64_t i = 0; i < lines.count; i++)
            for (int64_t j = 0; j < entries.count; j++)
                out[i * lines.stride + j * entries.stride] = NAN;
        return false;
    }
    ok = gather(&file->array, lines, entries, scratch, out);
    if (file->array.triangle) {
        struct index_list mirrored_lines = entries, mirrored_entries = lines;
        ok &= gather(&file->array, mirrored_lines, mirrored_entries, scratch, out);
    }
    free(scratch);
    return ok;
}

bool matrix_file_read(const struct matrix_file *file, int64_t row_count, const int64_t *rows,
                      int64_t column_count, const int64_t *columns, double *out, int64_t stride) {
    struct index_list down = {row_count, rows, 1}, across = {column_count, columns, stride};
    return file->array.column_major ? read_stored(file, across, down, out)
                                    : read_stored(file, down, across, out);
}

static int64_t count_runs(struct index_list axis) {
    int64_t runs = 0;
    for (int64_t i = 0; i < axis.count; i += next_run(axis, i, WIDEST_GAP, LONGEST_SPAN).count)
        runs++;
    return runs;
}

bool matrix_file_read_symmetric(const struct matrix_file *file, int64_t row_count,
                                const int64_t *rows, int64_t column_count, const int64_t *columns,
                                double *out, int64_t stride) {
    struct index_list down = {row_count, rows, 1}, across = {column_count, columns, stride};
    bool by_columns = column_count * count_runs(down) <= row_count * count_runs(across);
    return by_columns ? read_stored(file, across, down, out) : read_stored(file, down, across, out);
}
