#include "io/sink.h"

#include "core/text/escape.h"
#include "core/text/text.h"
#include "io/array/npy.h"
#include "io/atomic_file.h"
#include "io/buffer.h"
#include "io/standard_streams.h"
#include "io/text/decimal.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { FLUSH_SIZE = 1 << 18 };

struct sink {
    struct pool pool;
    struct sink_shape shape;
    struct atomic_file file;
    gzFile compressed; /* for a path in .gz */
    struct buffer pending, escaped;
    bool npy, terminal;
    char delimiter;
    bool *numeric_labels; /* .npy only: per column, whether its labels are written by value */
    int64_t rows;
};

static bool flush(struct sink *sink) {
    size_t size = sink->pending.size;
    sink->pending.size = 0;
    if (size == 0)
        return true;
    size_t written;
    if (sink->compressed)
        written = gzfwrite(sink->pending.data, 1, size, sink->compressed);
    else
        written = fwrite(sink->pending.data, 1, size, sink->file.stream);
    return written == size || fail_to_write(sink->pool.ctx, sink->file.path, errno);
}

static bool label_value(const char *label, double *value) {
    return decimal_read(label, label + strlen(label), '.', value);
}

/* A spreadsheet evaluates a cell that starts like this, even in quotes. */
static bool could_be_formula(const char *text) {
    double value = 0;
    if (text[0] == '\t' || text[0] == '\r')
        return true;
    text += strspn(text, " \t\r\n");
    if (text[0] == '+' || text[0] == '-')
        return text[1] && !label_value(text, &value);
    return text[0] == '=' || text[0] == '@';
}

/* Each cell is followed by the delimiter, and end_row() replaces the last. */
static bool put_text(struct sink *sink, const char *text) {
    if (sink->terminal) {
        size_t size = ESCAPE_GROWTH * strlen(text) + 1;
        char *shown = buffer_room(&sink->escaped, size);
        if (!shown)
            return false;
        escape_text(text, strlen(text), true, shown, size);
        text = shown;
    }
    size_t length = strlen(text);
    char *out = buffer_room(&sink->pending, 2 * length + 4);
    if (!out)
        return false;
    bool quoted = sink->shape.text_count + sink->shape.number_count == 1; /* else a blank line */
    if (length > 0)
        quoted = strpbrk(text, ",;\t\"\r\n") || strchr("#% ", text[0]) || text[length - 1] == ' ';
    if (quoted)
        *out++ = '"';
    if (could_be_formula(text))
        *out++ = '\'';
    for (; *text; text++) {
        if (*text == '"')
            *out++ = '"';
        *out++ = *text;
    }
    if (quoted)
        *out++ = '"';
    *out++ = sink->delimiter;
    sink->pending.size = (size_t)(out - sink->pending.data);
    return true;
}

static bool put_number(struct sink *sink, double value) {
    char *out = buffer_room(&sink->pending, DECIMAL_SIZE + 1);
    if (!out)
        return false;
    out = decimal_write(value, out);
    *out++ = sink->delimiter;
    sink->pending.size = (size_t)(out - sink->pending.data);
    return true;
}

static bool end_row(struct sink *sink) {
    if (!sink->npy && sink->pending.size > 0)
        sink->pending.data[sink->pending.size - 1] = '\n';
    return sink->pending.size < FLUSH_SIZE || flush(sink);
}

static bool put_value(struct sink *sink, int64_t j, double value) {
    const struct sink_column *column = &sink->shape.numbers[j];
    const char *label = NULL;
    if (column->labels && value >= 0 && value < (double)column->label_count)
        label = column->labels[(int64_t)value];
    else if (column->labels)
        value = NAN;
    if (!sink->npy && label)
        return put_text(sink, label);
    if (!sink->npy)
        return put_number(sink, value);
    if (label && sink->numeric_labels[j])
        label_value(label, &value);
    return buffer_append(&sink->pending, &value, sizeof value);
}

static bool start_csv(struct sink *sink) {
    const struct sink_shape *shape = &sink->shape;
    sink->terminal = shows_on_terminal(fileno(sink->file.stream));
    sink->escaped.ctx = sink->pool.ctx;
    bool tabs = has_suffix(sink->file.path, ".tsv") || has_suffix(sink->file.path, ".tsv.gz");
    sink->delimiter = tabs ? '\t' : ',';
    if (has_suffix(sink->file.path, ".gz")) {
        int descriptor = dup(fileno(sink->file.stream));
        if (descriptor >= 0)
            sink->compressed = gzdopen(descriptor, "wb1");
        if (!sink->compressed)
            return fail_to_write(sink->pool.ctx, sink->file.path, errno);
    }
    bool ok = true;
    for (int64_t j = 0; ok && j < shape->text_count; j++)
        ok = put_text(sink, shape->text_names[j]);
    for (int64_t j = 0; ok && j < shape->number_count; j++)
        ok = put_text(sink, shape->numbers[j].name);
    return ok && end_row(sink);
}

static bool write_npy_header(struct sink *sink) {
    char header[NPY_HEADER_SIZE];
    npy_write_header(sink->rows, sink->shape.number_count, header);
    if (fseek(sink->file.stream, 0, SEEK_SET) != 0)
        return fail_to_write(sink->pool.ctx, sink->file.path, errno);
    return buffer_append(&sink->pending, header, sizeof header) && flush(sink);
}

static bool has_numeric_labels(const struct sink_column *column) {
    double value = 0;
    for (int64_t i = 0; i < column->label_count; i++)
        if (!label_value(column->labels[i], &value))
            return false;
    return true;
}

static bool start_npy(struct sink *sink) {
    sink->numeric_labels = NEW(&sink->pool, sink->shape.number_count, bool);
    if (!sink->numeric_labels)
        return false;
    for (int64_t j = 0; j < sink->shape.number_count; j++) {
        const struct sink_column *column = &sink->shape.numbers[j];
        if (!column->labels)
            continue;
        sink->numeric_labels[j] = has_numeric_labels(column);
        if (!sink->numeric_labels[j])
            warning(sink->pool.ctx,
                    "%s cannot hold text, so '%s' is each label's position in sorted order (0 is "
                    "'%s'); write a .csv file to get the labels",
                    sink->file.path, column->name, column->labels[0]);
    }
    return write_npy_header(sink);
}

struct sink *sink_open(context *ctx, const char *path, const struct sink_shape *shape) {
    struct pool pool = {.ctx = ctx};
    struct sink *sink = NEW(&pool, 1, struct sink);
    if (!sink)
        return NULL;
    *sink = (struct sink){
        .pool = pool, .shape = *shape, .pending = {.ctx = ctx}, .npy = has_suffix(path, ".npy")};
    bool ok = atomic_file_open(ctx, path, &sink->file);
    if (ok)
        ok = sink->npy ? start_npy(sink) : start_csv(sink);
    if (ok)
        return sink;
    sink_close(sink, false);
    return NULL;
}

bool sink_write(struct sink *sink, int64_t rows, const char *const *texts, const double *numbers) {
    const struct sink_shape *shape = &sink->shape;
    int64_t texts_written = sink->npy ? 0 : shape->text_count;
    bool ok = true;
    for (int64_t i = 0; ok && i < rows; i++) {
        for (int64_t j = 0; ok && j < texts_written; j++)
            ok = put_text(sink, texts[i * shape->text_count + j]);
        for (int64_t j = 0; ok && j < shape->number_count; j++)
            ok = put_value(sink, j, numbers[i + j * rows]);
        ok = ok && end_row(sink);
    }
    sink->rows += rows;
    return ok && flush(sink);
}

bool sink_close(struct sink *sink, bool keep) {
    if (!sink)
        return false;
    bool ok = keep && flush(sink);
    if (ok && sink->npy)
        ok = write_npy_header(sink);
    if (sink->compressed && gzclose(sink->compressed) != Z_OK && ok)
        ok = fail_to_write(sink->pool.ctx, sink->file.path, errno);
    ok = ok && atomic_file_commit(&sink->file);
    atomic_file_discard(&sink->file);
    buffer_release(&sink->pending);
    buffer_release(&sink->escaped);
    pool_release(&sink->pool);
    return ok;
}
