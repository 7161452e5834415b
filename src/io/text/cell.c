#include "io/text/cell.h"

#include "io/reader.h"
#include "io/text/date.h"
#include "io/text/decimal.h"
#include "io/text/text_input.h"

#include <math.h>
#include <string.h>

static bool ends_cell(char c, char delimiter) {
    return c == delimiter || is_line_end(c) || (c == '\t' && delimiter == ' ');
}

static const char *skip_padding(const char *at, char delimiter) {
    while (*at == ' ' || (*at == '\t' && delimiter != '\t'))
        at++;
    return at;
}

/* Passes over doubled quotes. NULL if there is none. */
static const char *closing_quote(const char *at, const char *end) {
    const char *quote = memchr(at, '"', (size_t)(end - at));
    while (quote && quote[1] == '"')
        quote = memchr(quote + 2, '"', (size_t)(end - quote - 2));
    return quote;
}

/* Returns where the cell ends, or NULL if its quote stays open. Quotes that do not enclose the
 * whole cell are ordinary characters. */
static const char *split_cell(const char *at, const char *end, char delimiter, struct cell *cell) {
    if (*at == '"') {
        const char *quote = closing_quote(at + 1, end);
        if (!quote)
            return NULL;
        const char *after = quote + 1;
        if (delimiter != ' ')
            after = skip_padding(after, delimiter);
        if (ends_cell(*after, delimiter)) {
            *cell =
                (struct cell){.text = at + 1, .length = (uint32_t)(quote - at - 1), .quoted = true};
            return after;
        }
    }
    const char *stop = at;
    for (;; stop++) {
        while ((unsigned char)*stop > '\r' && *stop != delimiter)
            stop++;
        if (ends_cell(*stop, delimiter))
            break;
    }
    const char *last = stop;
    while (last > at && is_blank(last[-1]))
        last--;
    *cell = cell_between(at, last);
    return stop;
}

enum split record_split(const char *at, const char *end, char delimiter, struct buffer *storage,
                        struct record *record) {
    const char *start = at;
    int64_t count = 0, lines = 1;
    storage->size = 0;
    for (;; at++) {
        at = skip_padding(at, delimiter);
        if (delimiter == ' ' && count > 0 && is_line_end(*at))
            break;
        if (count == MOST_COLUMNS)
            return SPLIT_TOO_WIDE;
        count++;
        struct cell *cell = buffer_extend(storage, sizeof *cell);
        if (!cell)
            return SPLIT_NO_MEMORY;
        at = split_cell(at, end, delimiter, cell);
        if (!at)
            return SPLIT_OPEN_QUOTE;
        if (cell->quoted)
            lines += count_lines(cell->text, cell->text + cell->length);
        if (is_line_end(*at))
            break;
    }
    *record = (struct record){.start = start,
                              .next = next_line(at),
                              .line_count = lines,
                              .count = count,
                              .cells = (void *)storage->data};
    return SPLIT_DONE;
}

int64_t record_filled(const struct record *record) {
    int64_t filled = 0;
    for (int64_t j = 0; j < record->count; j++)
        filled += record->cells[j].length > 0;
    return filled;
}

int64_t record_count_kind(const struct record *record, enum cell_kind kind) {
    int64_t count = 0;
    for (int64_t j = 0; j < record->count; j++)
        count += cell_kind(record->cells[j]) == kind;
    return count;
}

int64_t record_used_width(const struct record *record) {
    int64_t width = record->count;
    while (width > 0 && record->cells[width - 1].length == 0)
        width--;
    return width;
}

bool line_is_marked(const char *line) {
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!"};
    while (*line == ' ')
        line++;
    if (*line != '#')
        return false;
    for (int64_t i = 0; i < COUNT_OF(errors); i++) {
        size_t same = 0;
        while (errors[i][same] && errors[i][same] == line[same])
            same++;
        if (!errors[i][same])
            return false;
    }
    return true;
}

bool cell_is(struct cell cell, const char *word) {
    return cell.length == strlen(word) && strncasecmp(cell.text, word, cell.length) == 0;
}

/* In a column of text, "None" and "Na" are ordinary words. */
static bool spells_missing(const char *text, size_t length) {
    static const char *const words[] = {"",     "NA",   "N/A",  "n/a",  "NaN",  "nan", "NAN",
                                        "-nan", "NULL", "null", "#N/A", "<NA>", "?"};
    for (int64_t i = 0; i < COUNT_OF(words); i++)
        if (length == strlen(words[i]) && memcmp(text, words[i], length) == 0)
            return true;
    return false;
}

bool cell_is_missing(const char *text) {
    return spells_missing(text, strlen(text));
}

bool cell_lacks_number(struct cell cell) {
    cell = cell_trim(cell);
    return spells_missing(cell.text, cell.length) || cell_is(cell, "na") || cell_is(cell, "nan") ||
           cell_is(cell, "none") || cell_is(cell, "missing") || cell_is(cell, ".");
}

static bool cut_prefix(struct cell *cell, const char *prefix) {
    uint32_t length = (uint32_t)strlen(prefix);
    if (cell->length < length || memcmp(cell->text, prefix, length) != 0)
        return false;
    cell->text += length;
    cell->length -= length;
    return true;
}

static bool cut_suffix(struct cell *cell, const char *suffix) {
    uint32_t length = (uint32_t)strlen(suffix);
    if (cell->length < length || memcmp(cell->text + cell->length - length, suffix, length) != 0)
        return false;
    cell->length -= length;
    return true;
}

/* Was it a minus? */
static bool cut_sign(struct cell *cell) {
    return !cut_prefix(cell, "+") && (cut_prefix(cell, "-") || cut_prefix(cell, "\xE2\x88\x92"));
}

struct cell cell_trim(struct cell cell) {
    while (cut_prefix(&cell, " ") || cut_prefix(&cell, "\t") || cut_prefix(&cell, "\xC2\xA0"))
        continue;
    while (cut_suffix(&cell, " ") || cut_suffix(&cell, "\t") || cut_suffix(&cell, "\xC2\xA0"))
        continue;
    return cell;
}

bool cell_number(struct cell cell, char mark, double *value) {
    if (decimal_read(cell.text, cell.text + cell.length, mark, value))
        return true;
    cell = cell_trim(cell);
    bool negative = cut_sign(&cell);
    if (cell_is(cell, "inf") || cell_is(cell, "infinity"))
        *value = INFINITY;
    else if (cut_prefix(&cell, "-") || cut_prefix(&cell, "+") ||
             !decimal_read(cell.text, cell.text + cell.length, mark, value))
        return false;
    if (negative)
        *value = -*value;
    return true;
}

enum worded cell_worded_number(struct cell cell, double *value) {
    cell = cell_trim(cell);
    if (date_read(cell.text, cell.text + cell.length, value))
        return WORDED_DATE;
    bool truth = cell_is(cell, "true");
    if (!truth && !cell_is(cell, "false"))
        return WORDED_NOT;
    *value = truth;
    return WORDED_TRUTH;
}

double cell_value(struct cell cell) {
    double value = 0;
    if (cell_number(cell, '.', &value) || cell_number(cell, ',', &value))
        return value;
    return NAN;
}

enum cell_kind cell_kind(struct cell cell) {
    if (!isnan(cell_value(cell)))
        return KIND_NUMBER;
    return cell_lacks_number(cell) ? KIND_MISSING : KIND_TEXT;
}

bool cell_could_be_thousands(struct cell cell, char mark) {
    cell = cell_trim(cell);
    cut_sign(&cell);
    if (cell.length < 5 || cell.length > 7 || cell.text[0] == '0')
        return false;
    uint32_t mark_place = cell.length - 4;
    for (uint32_t i = 0; i < cell.length; i++)
        if (i != mark_place && !is_digit(cell.text[i]))
            return false;
    return cell.text[mark_place] == mark;
}

bool cell_append_text(struct cell cell, struct buffer *out) {
    const char *at = cell.text, *end = at + cell.length;
    /* Within quotes a quote is doubled: take the first with its piece, and skip the second. */
    while (cell.quoted && at < end) {
        const char *quote = memchr(at, '"', (size_t)(end - at));
        if (!quote)
            break;
        if (!buffer_append(out, at, (size_t)(quote + 1 - at)))
            return false;
        at = quote + 2;
    }
    if (at < end && !buffer_append(out, at, (size_t)(end - at)))
        return false;
    return buffer_append_text(out, "");
}
