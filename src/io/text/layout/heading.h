/* Tells titles and the header from the first row of data, by what the rows below them hold. */
#ifndef MERCER_IO_TEXT_LAYOUT_HEADING_H
#define MERCER_IO_TEXT_LAYOUT_HEADING_H

#include "io/source.h"
#include "io/text/layout/sample.h"

/* Where the table starts, and what stands above it. */
struct heading {
    int64_t columns;
    int64_t padded_columns; /* with the empty cells that end every row */
    int64_t first_row;      /* among the sample's records */
    bool labelled;          /* the first column holds text */
    struct record names;    /* no cells without a header; one too few above R's row labels */
};

/* Consumes titles, of which it makes a note, and the header. The names live in the sample. */
bool heading_find(struct text_input *input, struct sample *sample,
                  const struct source_settings *settings, struct heading *heading);

#endif
