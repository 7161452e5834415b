/* Refuses a row that sums or averages the others, as spreadsheets have above or below the data. */
#ifndef MERCER_IO_TEXT_TOTALS_H
#define MERCER_IO_TEXT_TOTALS_H

#include "io/source.h"
#include "io/text/cell.h"

struct totals {
    int64_t rows, width;     /* so far; and the numbers in each */
    double *sums;            /* of each column's numbers */
    int64_t *gaps;           /* and the count of its missing ones */
    double *last, *labelled; /* the last row, and the first with a label such as Total */
    int64_t last_line, labelled_line;
};

bool totals_start(struct pool *pool, int64_t columns, struct totals *totals);

/* Takes the `width` numbers that were read from the record. */
bool totals_add(struct totals *totals, const struct source *source, const struct record *record,
                const double *numbers, int64_t width);

/* Call it after the last row. */
bool totals_finish(const struct totals *totals, const struct source *source);

#endif
