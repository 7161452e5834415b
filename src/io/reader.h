/* What the formats share behind source.h. */
#ifndef MERCER_IO_READER_H
#define MERCER_IO_READER_H

#include "io/buffer.h"
#include "io/source.h"
#include "io/text/text_input.h"

enum { MOST_COLUMNS = 5000000 };

/* Rows of empty cells in delimited text. One that is kept has empty texts, and numbers that are
 * NaN with the sign bit set. */
struct empty_rows {
    int64_t count, amid_data; /* so far; and those of them that data has followed */
    int64_t first_line;       /* of those amid the data */
    uint64_t places;          /* a hash of where those are */
    bool keep_amid_data;      /* set this to read those as rows of missing values */
    int64_t to_keep;          /* or this for the next so many, wherever they are */
};

/* The part of a source that is common to all formats, and the first member of each one's own. */
struct reader {
    struct source source;
    struct pool pool;       /* holds the reader itself */
    char decimal;           /* '.' or ',', or 0 while a text file has shown neither */
    int64_t position;       /* the next row, not counting empty ones */
    struct text_input text; /* of a sequential source */

    /* The block being filled. Texts follow each other, each ended by a NUL. */
    struct buffer lines, numbers, texts, entry_starts, entries;
    struct buffer text_pointers;
    struct buffer worded; /* see source_worded_numbers() */

    struct empty_rows empty_rows;
};

struct source_methods {
    /* Appends `most` rows to the block, or as many as are left. */
    bool (*read)(struct reader *reader, const enum cell_use *uses, int64_t most);
    void (*close)(struct reader *reader); /* optional */
};

/* A zeroed struct of `size` bytes that starts with a reader. Release it with source_close(). */
void *reader_create(context *ctx, size_t size, const char *name,
                    const struct source_methods *methods);

/* The same for a format of lines. Takes over the input, even on failure. */
void *reader_from_text(struct text_input *input, size_t size, const struct source_methods *methods);

/* Appends the row at `position`, given a value for every column, and steps past it. */
bool reader_add_values(struct reader *reader, const enum cell_use *uses, const double *values);

/* Marks where the next sparse row's entries start, which is where those of the last row end. */
bool reader_mark_entries(struct reader *reader);

/* Which of the last block's numbers were written as dates, true or false, in ascending order. */
static inline const int64_t *source_worded_numbers(const struct source *source, int64_t *count) {
    const struct buffer *worded = &((const struct reader *)source)->worded;
    *count = (int64_t)(worded->size / sizeof(int64_t));
    return (const void *)worded->data;
}

static inline struct empty_rows *source_empty_rows(struct source *source) {
    return &((struct reader *)source)->empty_rows;
}

/* Text from a file, cut short and made printable for a message. */
struct excerpt {
    char text[128];
};
struct excerpt show_text(const char *text, size_t length);

static inline struct excerpt show_line(const char *line) {
    return show_text(line, (size_t)(line_end(line) - line));
}

/* Such as "column 3 (age)". */
struct excerpt show_column(const struct source *source, int64_t column);

#endif
