#include "io/text/text_input.h"

#include "core/text/encoding.h"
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

/* A byte-order mark outranks --encoding, which also applies to the run's other files. */
static bool open_converter(struct text_input *input) {
    struct buffer *bytes = &input->undecoded;
    if (starts_with(bytes, "\xFF\xFE") || starts_with(bytes, "\xFE\xFF"))
        input->encoding = "UTF-16";
    if (bytes->size >= 4 && memcmp(bytes->data, "\xFF\xFE\0\0", 4) == 0)
        input->encoding = "UTF-32";
    while (starts_with(bytes, "\xEF\xBB\xBF")) {
        input->encoding = NULL;
        drop_front(bytes, 3);
    }
    if (!input->encoding)
        return true;
    iconv_t converter = iconv_open("UTF-8", input->encoding);
    if ((intptr_t)converter == -1)
        return fail(input->ctx, MERCER_ERROR_USAGE,
                    "--encoding takes a name that 'iconv -l' lists, such as windows-1252, latin1 "
                    "or UTF-16LE, not '%s'",
                    input->encoding);
    input->converter = converter;
    return true;
}

static bool fail_to_decode(const struct text_input *input, const char *at) {
    return fail(input->ctx, MERCER_ERROR_INPUT,
                "%s, line %lld: the text is not valid %s; name its encoding with --encoding, such "
                "as --encoding windows-1252, or save it again as UTF-8",
                input->name, (long long)input->line + count_lines(input->window.data, at),
                input->encoding ? input->encoding : "UTF-8");
}

/* Leaves a character that the next read completes. */
static bool decode(struct text_input *input) {
    struct buffer *bytes = &input->undecoded;
    char *in = bytes->data;
    size_t left = bytes->size;
    size_t room = UTF8_GROWTH * (left + 1);
    char *out = buffer_room(&input->window, room);
    if (!out)
        return false;
    bool converted = iconv(input->converter, &in, &left, &out, &room) != (size_t)-1;
    if (!converted && (errno == EILSEQ || input->finished))
        return fail_to_decode(input, out);
    if (input->finished)
        iconv(input->converter, NULL, NULL, &out, &room);
    input->window.size = (size_t)(out - input->window.data);
    drop_front(bytes, bytes->size - left);
    return true;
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
    if (input->converter)
        return read_bytes(input, &input->undecoded) && decode(input);
    if (input->window.data)
        return read_bytes(input, &input->window);
    if (!read_bytes(input, &input->undecoded) || !refuse_other_formats(input) ||
        !open_converter(input))
        return false;
    if (input->converter)
        return decode(input);
    return buffer_append(&input->window, input->undecoded.data, input->undecoded.size);
}

/* Moves `whole` past the last line end, if the bytes from `fresh` on complete one. A CR at the very
 * end is not yet one, as an LF may follow it. */
static void find_whole_lines(const struct buffer *window, size_t fresh, size_t *whole) {
    size_t lowest = fresh > 0 ? fresh : 1;
    for (size_t end = window->size; end >= lowest; end--) {
        char last = window->data[end - 1];
        if (last == '\n' || (last == '\r' && end < window->size)) {
            *whole = end;
            return;
        }
    }
}

/* Reads once. `whole` counts the bytes of the window that are whole lines. */
static bool read_lines(struct text_input *input, size_t *whole) {
    struct buffer *window = &input->window;
    size_t old = window->size;
    if (!read_text(input) || !buffer_room(window, 2))
        return false;
    const char *zero = memchr(window->data + old, '\0', window->size - old);
    if (zero)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s, line %lld: a NUL byte, so this is not UTF-8 text, or it is damaged; give "
                    "--encoding UTF-16LE if it is in that, or save it as CSV in UTF-8",
                    input->name, (long long)input->line + count_lines(window->data, zero));
    if (input->finished) {
        if (window->size > 0 && window->data[window->size - 1] == '\x1A')
            window->size--; /* the end-of-file mark of DOS */
        if (window->size > 0 && window->data[window->size - 1] != '\n')
            window->data[window->size++] = '\n';
        *whole = window->size;
        return true;
    }
    find_whole_lines(window, old, whole);
    return true;
}

static bool check_utf8(const struct text_input *input, const char *at, const char *end) {
    if (is_utf8(at, (size_t)(end - at)))
        return true;
    while (next_line(at) < end && is_utf8(at, (size_t)(line_end(at) - at)))
        at = next_line(at);
    return fail_to_decode(input, at);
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
    if (!check_utf8(input, window->data + unread, window->data + whole))
        return false;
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

bool text_input_open_encoded(context *ctx, const char *path, const char *encoding,
                             struct text_input *input) {
    bool piped = strcmp(path, "-") == 0;
    *input = (struct text_input){.ctx = ctx,
                                 .name = piped ? "standard input" : path,
                                 .line = 1,
                                 .encoding = encoding,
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
    if (input->converter)
        iconv_close(input->converter);
    input->converter = NULL;
    buffer_release(&input->window);
    buffer_release(&input->undecoded);
}

double text_input_fraction(const struct text_input *input) {
    if (input->file_size == 0)
        return -1;
    double taken = (double)byte_stream_taken(input->file) / (double)input->file_size;
    double unread = (double)(input->end - input->at) / ((double)byte_stream_given(input->file) + 1);
    if (unread >= 1 || taken > 1)
        return 0;
    return taken * (1 - unread);
}
