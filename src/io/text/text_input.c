#include "io/text/text_input.h"

#include "io/byte_stream.h"
#include "io/file_error.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 1 << 18, FIRST_LINES = 64, FIRST_WINDOW_LIMIT = 16 << 20 };

int64_t count_lines(const char *at, const char *end) {
    int64_t count = 0;
    for (; at < end; at++)
        count += *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
    return count;
}

static bool starts_with(const struct buffer *bytes, const char *magic) {
    return bytes->size >= strlen(magic) && memcmp(bytes->data, magic, strlen(magic)) == 0;
}

static bool refuse_other_formats(const struct text_input *input) {
    static const struct {
        const char *magic, *what;
    } others[] = {
        {"PK\x03\x04", "a zip archive, such as .xlsx or .npz; save the table as CSV or .npy"},
        {"\xD0\xCF\x11\xE0", "an Excel workbook; save the sheet as CSV"},
        {"PAR1\x15", "a Parquet file; save the table as CSV or .npy"},
        {"MATLAB 5.0 MAT", "a MATLAB file; save the table with writematrix, or with -v7.3"},
        {"CDF\x01", "a NetCDF file; convert it to HDF5 with nccopy -k nc4"},
        {"CDF\x02", "a NetCDF file; convert it to HDF5 with nccopy -k nc4"},
        {"RDX2\nX\n", "an R workspace; load it, and save the table with write.csv"},
        {"RDX3\nX\n", "an R workspace; load it, and save the table with write.csv"},
        {"l\x1B\x01", "a PLINK .bed file; convert it with plink --recode A, or --make-grm-bin"},
        {"ARROW1", "an Arrow or Feather file; save the table as CSV or .npy"},
        {"SQLite format 3", "an SQLite database; export the table with sqlite3 -header -csv"},
        {"<stata_dta>", "a Stata file; save the table with export delimited"},
        {"$FL2@(#)", "an SPSS file; save the table as CSV"},
        {"\x80\x04\x95", "a Python pickle; save the table as CSV or .npy"},
        {"\x80\x05\x95", "a Python pickle; save the table as CSV or .npy"},
        {"BZh91AY", "compressed with bzip2; unpack it, or use gzip"},
        {"\xFD\x37zXZ", "compressed with xz; unpack it, or use gzip"},
        {"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it, or use gzip"},
        {"\x93NUMPY", "a piped or compressed .npy array, which is read in place; give the file"},
        {"\x89HDF", "piped or compressed HDF5, which is read in place; give the file"}};
    for (int64_t i = 0; i < COUNT_OF(others); i++)
        if (starts_with(&input->undecoded, others[i].magic))
            return fail(input->ctx, MERCER_ERROR_INPUT, "%s is %s", input->name, others[i].what);
    return true;
}

static void drop_front(struct buffer *buffer, size_t count) {
    buffer->size -= count;
    if (count > 0)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

/* Without a byte-order mark, UTF-16 shows in the zero halves of its first characters. */
static void detect_encoding(struct text_input *input) {
    struct buffer *bytes = &input->undecoded;
    const char *b = bytes->size >= 4 ? bytes->data : "text";
    bool little = starts_with(bytes, "\xFF\xFE") || (b[0] && !b[1] && b[2] && !b[3]);
    bool big = starts_with(bytes, "\xFE\xFF") || (!b[0] && b[1] && !b[2] && b[3]);
    input->detected = true;
    input->utf16 = little || big;
    input->byte_order = little ? ENCODING_UTF16_LE : ENCODING_UTF16_BE;
    if (starts_with(bytes, "\xFF\xFE") || starts_with(bytes, "\xFE\xFF"))
        drop_front(bytes, 2);
    while (!input->utf16 && starts_with(bytes, "\xEF\xBB\xBF"))
        drop_front(bytes, 3);
}

/* Leaves a character that the next read completes. */
static bool decode_utf16(struct text_input *input) {
    struct buffer *bytes = &input->undecoded;
    size_t left = bytes->size;
    if (!buffer_append_utf8(&input->window, input->byte_order, bytes->data, &left))
        return false;
    drop_front(bytes, bytes->size - left);
    return !input->finished || left == 0 ||
           fail(input->ctx, MERCER_ERROR_INPUT,
                "%s is truncated: it ends within a UTF-16 character; save it again", input->name);
}

static bool read_bytes(struct text_input *input, struct buffer *into) {
    char *room = buffer_room(into, READ_SIZE);
    size_t count = 0;
    if (!room || !byte_stream_read(input->file, input->name, room, READ_SIZE, &count))
        return false;
    into->size += count;
    input->finished = count < READ_SIZE;
    return true;
}

static bool read_text(struct text_input *input) {
    if (input->detected && !input->utf16)
        return read_bytes(input, &input->window);
    if (!read_bytes(input, &input->undecoded))
        return false;
    if (!input->detected) {
        if (!refuse_other_formats(input))
            return false;
        detect_encoding(input);
    }
    if (!input->utf16)
        return buffer_append(&input->window, input->undecoded.data, input->undecoded.size);
    return decode_utf16(input);
}

/* Reads once, and moves `whole` past the last line end that is certain: an LF may follow a CR. */
static bool read_lines(struct text_input *input, size_t *whole) {
    struct buffer *window = &input->window;
    size_t old = window->size;
    if (!read_text(input) || !buffer_room(window, 2))
        return false;
    const char *zero = memchr(window->data + old, '\0', window->size - old);
    if (zero)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: a NUL byte, so this is not text or it is damaged; save it as "
                    "CSV in UTF-8, or give --format",
                    input->name, (long long)input->line + count_lines(window->data, zero));
    if (input->finished) {
        if (window->size > 0 && window->data[window->size - 1] == '\x1A')
            window->size--; /* the end-of-file mark of DOS */
        if (window->size > 0 && window->data[window->size - 1] != '\n')
            window->data[window->size++] = '\n';
        *whole = window->size;
        return true;
    }
    for (size_t at = window->size; at > 0 && at >= old; at--)
        if (window->data[at - 1] == '\n' || (window->data[at - 1] == '\r' && at < window->size)) {
            *whole = at;
            break;
        }
    return true;
}

bool text_input_extend(struct text_input *input) {
    struct buffer *window = &input->window;
    size_t unread = 0;
    if (input->at) {
        unread = (size_t)(input->end - input->at);
        drop_front(window, (size_t)(input->at - window->data));
    }
    /* Doubling keeps the time linear when a reader starts a long row again after each call. */
    size_t whole = unread;
    while (!input->finished && whole <= 2 * unread) {
        if (window->size > LONGEST_LINE) {
            if (whole > unread)
                break;
            return fail(input->ctx, MERCER_ERROR_INPUT,
                        "%s, line %lld: a row is longer than the limit of %d MiB; close any open "
                        "quote, or save a table this wide as .npy",
                        input->name, (long long)input->line, LONGEST_LINE >> 20);
        }
        if (!read_lines(input, &whole))
            return false;
    }
    input->at = window->data;
    input->end = window->data + whole;
    return true;
}

/* Lines that are neither blank nor comments. */
static int64_t count_rows(const struct text_input *input) {
    int64_t count = 0;
    for (const char *at = input->at; at < input->end; at = next_line(at))
        count += *at != '#' && *at != '%' && !is_line_end(*at);
    return count;
}

bool text_input_open(context *ctx, const char *path, struct text_input *input) {
    bool piped = strcmp(path, "-") == 0;
    *input = (struct text_input){.ctx = ctx,
                                 .name = piped ? "standard input" : path,
                                 .line = 1,
                                 .window = {.ctx = ctx},
                                 .undecoded = {.ctx = ctx}};
    int descriptor = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_to_read(ctx, input->name, errno);
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        input->file_size = status.st_size;
    input->file = byte_stream_open(ctx, input->name, descriptor);
    if (!input->file)
        return false;
    do {
        if (!text_input_extend(input))
            return false;
    } while (!input->finished && input->end - input->at < FIRST_WINDOW_LIMIT &&
             count_rows(input) < FIRST_LINES);
    return true;
}

void text_input_close(struct text_input *input) {
    byte_stream_close(input->file);
    input->file = NULL;
    buffer_release(&input->window);
    buffer_release(&input->undecoded);
}

double text_input_fraction(const struct text_input *input) {
    if (input->file_size == 0)
        return -1;
    double taken = (double)byte_stream_taken(input->file) / (double)input->file_size;
    double unread = (double)(input->end - input->at) / ((double)byte_stream_given(input->file) + 1);
    return unread < 1 && taken <= 1 ? taken * (1 - unread) : 0;
}
