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
    struct line_summary line = {.first = {at, 0, false}};
    for (at += strspn(at, " \t,"); !is_line_end(*at); at += strspn(at, " \t,")) {
        struct cell word = {at, (uint32_t)strcspn(at, " \t,\r\n"), false};
        if (line.words++ == 0)
            line.first = word;
        line.texts += cell_kind(word) == KIND_TEXT;
        line.fractions += fabs(fmod(cell_value(word), 1)) > 0;
        at += word.length;
    }
    return line;
}

/* The count of columns, or 0 if the lines could as well be a plain table. */
static int64_t declared_columns(const struct text_input *input, bool insisted) {
    const char *at = input->at < input->end ? next_line(input->at) : input->end;
    if (at == input->end)
        return 0;
    /* A grid's sizes may follow the count. */
    struct line_summary count = summarize_line(at);
    double value = cell_value(count.first);
    if (!(value >= 1 && value <= MOST_COLUMNS) || count.fractions == count.words ||
        value != floor(value))
        return 0;
    int64_t columns = (int64_t)value, rows = 0, fractions = 0;
    bool even = count.words == columns;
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
    for (at = next_line(at); at < input->end && rows < ROWS_CHECKED; at = next_line(at)) {
        struct line_summary row = summarize_line(at);
        if (row.words == 0)
            continue;
        bool strict = rows++ == 0 || count.words > 1 || columns == 1;
        if (strict && (row.words != columns || row.texts > 0))
            return 0;
        fractions += row.fractions;
    }
    /* One column of whole numbers and a word may be class labels. */
    return rows > 0 && (columns == 1 ? count.words > 1 || fractions > 0 : !even) ? columns : 0;
}

bool gslib_read_heading(struct text_input *input, bool insisted, struct buffer *names,
                        int64_t *columns) {
    *columns = declared_columns(input, insisted);
    if (insisted && *columns == 0)
        return fail(input->ctx, MERCER_ERROR_INPUT,
                    "%s does not start as --format gslib says: with a title, the count of columns, "
                    "and a line for each name",
                    input->name);
    for (int64_t j = -2; *columns > 0 && j < *columns; j++) {
        struct cell line = {input->at, (uint32_t)(line_end(input->at) - input->at), false};
        if (j >= 0 && !cell_append_text(cell_trim(line), names))
            return false;
        input->at = next_line(input->at);
        input->line++;
    }
    return true;
}
