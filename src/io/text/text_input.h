/* A window of whole lines of UTF-8 that moves through a text file or pipe, plain or gzipped.
 * A line ends in LF, CR or CR LF. */
#ifndef MERCER_IO_TEXT_TEXT_INPUT_H
#define MERCER_IO_TEXT_TEXT_INPUT_H

#include "io/buffer.h"

#include <iconv.h>

enum { LONGEST_LINE = 128 << 20 };

struct text_input {
    context *ctx;
    const char *name;     /* borrowed */
    const char *at, *end; /* the unread lines, the last with its line end; the reader moves `at` */
    int64_t line;         /* the number of the line at `at`, which the reader keeps */
    bool finished;        /* nothing follows `end` */
    bool quiet;           /* see struct source_settings */

    struct byte_stream *file;
    int64_t file_size;    /* 0 for a pipe */
    const char *encoding; /* borrowed; NULL for UTF-8, which needs no converter */
    iconv_t converter;
    struct buffer window, undecoded;
};

/* The first window is large enough to judge the file by. Close it even after a failure.
 * `encoding` is that of a file without a byte-order mark, as --encoding gives it, or NULL. */
bool text_input_open_encoded(context *ctx, const char *path, const char *encoding,
                             struct text_input *input);

static inline bool text_input_open(context *ctx, const char *path, struct text_input *input) {
    return text_input_open_encoded(ctx, path, NULL, input);
}

void text_input_close(struct text_input *input);

/* Adds at least a line to the unread ones, or finishes. Pointers into the window go stale. */
bool text_input_extend(struct text_input *input);

/* Extends the window if all of it has been read. Then `at == end` only at the end of the file. */
static inline bool text_input_fill(struct text_input *input) {
    while (input->at == input->end && !input->finished)
        if (!text_input_extend(input))
            return false;
    return true;
}

/* The share read so far, or -1. */
double text_input_fraction(const struct text_input *input);

static inline bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static inline const char *skip_blanks(const char *at) {
    while (is_blank(*at))
        at++;
    return at;
}

static inline const char *line_end(const char *at) {
    while (!is_line_end(*at))
        at++;
    return at;
}

/* The start of the line after the one that `at` is in. The window must go on past a last CR. */
static inline const char *next_line(const char *at) {
    at = line_end(at);
    if (at[0] == '\r' && at[1] == '\n')
        return at + 2;
    return at + 1;
}

static inline void text_input_skip_line(struct text_input *input) {
    input->at = next_line(input->at);
    input->line++;
}

/* The line ends in [at, end). */
int64_t count_lines(const char *at, const char *end);

#endif
