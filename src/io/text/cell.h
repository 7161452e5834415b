/* The cells of delimited text: splitting a row into them, and what each one holds. */
#ifndef MERCER_IO_TEXT_CELL_H
#define MERCER_IO_TEXT_CELL_H

#include "io/buffer.h"

#include <string.h>

/* As a delimiter, a space stands for any run of spaces and tabs. */
enum { NO_DELIMITER = '\n' };

/* Points into the input, within any quotes and padding. */
struct cell {
    const char *text;
    uint32_t length;
    bool quoted;
};

static inline struct cell cell_between(const char *start, const char *end) {
    return (struct cell){.text = start, .length = (uint32_t)(end - start)};
}

static inline struct cell cell_of_text(const char *text) {
    return cell_between(text, text + strlen(text));
}

enum cell_kind { KIND_MISSING, KIND_NUMBER, KIND_TEXT };

struct record {
    const char *start, *next; /* of this row and the one after it */
    int64_t line, line_count; /* more than one where a quoted cell has line ends */
    int64_t count;            /* at least 1 */
    const struct cell *cells;
};

enum split { SPLIT_DONE, SPLIT_OPEN_QUOTE, SPLIT_TOO_WIDE, SPLIT_NO_MEMORY };

/* Splits the row at `at`, among whole lines up to `end`. The cells replace those in `storage`. */
enum split record_split(const char *at, const char *end, char delimiter, struct buffer *storage,
                        struct record *record);

/* How many cells are not empty. */
int64_t record_filled(const struct record *record);

/* How many of a record's cells are of this kind. */
int64_t record_count_kind(const struct record *record, enum cell_kind kind);

/* The count of cells up to the last that is not empty. */
int64_t record_used_width(const struct record *record);

/* Does the line start with '#', other than in a spreadsheet's error value such as #N/A? */
bool line_is_marked(const char *line);

/* A number may have either decimal mark here, or be infinite. */
enum cell_kind cell_kind(struct cell cell);
double cell_value(struct cell cell); /* NaN unless it is a number */

/* Allows padding within quotes, no-break spaces, a typographic minus and infinity. */
bool cell_number(struct cell cell, char mark, double *value);

/* What else may stand where a number is wanted: an ISO 8601 date, as days since 1970, or true or
 * false. To cell_kind() these are text, since they are also ids and labels. */
enum worded { WORDED_NOT, WORDED_DATE, WORDED_TRUTH };
enum worded cell_worded_number(struct cell cell, double *value);

/* Is it missing, in a column of numbers? That allows more spellings than cell_is_missing(). */
bool cell_lacks_number(struct cell cell);

/* Like 1,234, where the mark may part thousands as well as decimals. */
bool cell_could_be_thousands(struct cell cell, char mark);

bool cell_is(struct cell cell, const char *word);
struct cell cell_trim(struct cell cell);

/* Appends the text and a NUL. */
bool cell_append_text(struct cell cell, struct buffer *out);

#endif
