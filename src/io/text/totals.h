/* Refuses a row that sums or averages the others, as spreadsheets have above or below the data. */
#ifndef MERCER_IO_TEXT_TOTALS_H
#define MERCER_IO_TEXT_TOTALS_H

#include "io/source.h"
#include "io/text/cell.h"

enum { SUMMARY_WORD_COUNT = 14 };

/* The rows whose label starts with one word, such as Total. */
struct labelled_rows {
    int64_t count;
    int64_t summary_line; /* of one that sums or averages the rows above it, or 0 */
};

struct totals {
    int64_t rows, width;     /* so far; and the numbers in each */
    double *sums, *counts;   /* of each column's numbers */
    double *highest;         /* of those above the last row, and 0 */
    double *last, *labelled; /* the last row, and the first with a label such as Total */
    int64_t last_line, labelled_line;
    int labelled_word;
    struct labelled_rows words[SUMMARY_WORD_COUNT];
};

bool totals_start(struct pool *pool, int64_t columns, struct totals *totals);

/* Takes the `width` numbers that were read from the record. */
bool totals_add(struct totals *totals, const struct source *source, const struct record *record,
                const double *numbers, int64_t width);

/* Call it after the last row. */
bool totals_finish(const struct totals *totals, const struct source *source);

#endif
