/* GSLIB: a title, the count of columns, a line for each one's name, and rows of numbers. */
#include "io/reader.h"
#include "io/text/declared.h"

#include <math.h>
#include <string.h>

enum { ROWS_CHECKED = 8 };

struct line_summary {
    int64_t words, texts, fractions;
    struct cell first;
};

static struct line_summary summarize_line(const char *at) {
    struct line_summary line = {.first = cell_between(at, at)};
    for (at += strspn(at, " \t,"); !is_line_end(*at); at += strspn(at, " \t,")) {
        struct cell word = cell_between(at, at + strcspn(at, " \t,\r\n"));
        if (line.words == 0)
            line.first = word;
        line.words++;
        line.texts += cell_kind(word) == KIND_TEXT;
        line.fractions += fabs(fmod(cell_value(word), 1)) > 0;
        at += word.length;
    }
    return line;
}

/* Do the first lines from `at` look like rows of so many numbers? In a `grid`, all must. */
static bool rows_follow(const struct text_input *input, const char *at, int64_t columns,
                        bool grid) {
    int64_t rows = 0, fractions = 0;
    for (; at < input->end; at = next_line(at)) {
        struct line_summary row = summarize_line(at);
        if (row.words == 0)
            continue;
        bool strict = rows == 0 || grid || columns == 1;
        if (strict && (row.words != columns || row.texts > 0))
            return false;
        fractions += row.fractions;
        rows++;
        if (rows == ROWS_CHECKED)
            break;
    }
    /* One column of whole numbers and a word may be class labels. */
    if (columns == 1 && !grid && fractions == 0)
        return false;
    return rows > 0;
}

/* The count of columns, or 0 if the lines could as well be a plain table. */
static int64_t declared_columns(const struct text_input *input, bool insisted) {
    if (input->at == input->end)
        return 0;
    const char *at = next_line(input->at);
    if (at == input->end)
        return 0;
    /* A grid's sizes may follow the count. */
    struct line_summary count = summarize_line(at);
    double value = cell_value(count.first);
    if (!(value >= 1 && value <= MOST_COLUMNS) || count.fractions == count.words ||
        value != floor(value))
        return 0;
    int64_t columns = (int64_t)value;
    bool even = count.words == columns; /* each line of the heading is as wide as a row */
    for (int64_t j = 0; j < columns; j++) {
        at = next_line(at);
        if (at == input->end)
            return 0;
        struct line_summary name = summarize_line(at);
        /* A name such as 1990 is told from a row by its lack of other words. */
        if (name.texts == 0 && (columns == 1 || name.words != 1) && !insisted)
            return 0;
        even &= name.words == columns;
    }
    if (insisted)
        return columns;
    if (columns > 1 && even)
        return 0;
    if (!rows_follow(input, next_line(at), columns, count.words > 1))
        return 0;
    return columns;
}

bool gslib_read_heading(struct text_input *input, bool insisted, struct buffer *names,
                        int64_t *columns) {
    *columns = declared_columns(input, insisted);
    if (insisted && *columns == 0)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s does not start as --format gslib says: with a title, the count of columns, "
                    "and a line for each name",
                    input->name);
    if (*columns == 0)
        return true;
    text_input_skip_line(input); /* the title */
    text_input_skip_line(input); /* the count */
    for (int64_t j = 0; j < *columns; j++) {
        struct cell name = cell_trim(cell_between(input->at, line_end(input->at)));
        if (!cell_append_text(name, names))
            return false;
        text_input_skip_line(input);
    }
    return true;
}
