/* The first rows of a text file under one delimiter, for judging how it is laid out. */
#ifndef MERCER_IO_TEXT_LAYOUT_SAMPLE_H
#define MERCER_IO_TEXT_LAYOUT_SAMPLE_H

#include "io/source.h"
#include "io/text/cell.h"
#include "io/text/text_input.h"

/* Leaves out comments and empty rows, and ends before a row that cannot be split. */
struct sample {
    struct pool pool;
    char delimiter;
    bool marks_are_data; /* most rows start with '#', so that is no comment here */
    int64_t count;
    struct record *records;
    int64_t width;    /* the commonest count of cells */
    int64_t end_line; /* the first that was not taken */
    enum split split; /* SPLIT_DONE unless that line cannot be split */
};

/* Consumes nothing. Release the sample's pool even after a failure. */
bool sample_take(const struct text_input *input, char delimiter, struct sample *sample);

/* The copy's cells last as long as the sample. */
bool sample_copy_record(struct sample *sample, struct record record, struct record *copy);

/* What each of the columns holds, from record `first` on. NULL on failure. */
enum column_cells *sample_column_cells(struct pool *pool, const struct sample *sample,
                                       int64_t first, int64_t columns);

/* Fails for a row that is too wide or has an open quote. */
bool fail_to_split(const struct text_input *input, int64_t line, enum split split);

#endif
