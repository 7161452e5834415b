/* How a text table is written: worked out from its first rows, or refused as ambiguous. */
#ifndef MERCER_IO_TEXT_DIALECT_H
#define MERCER_IO_TEXT_DIALECT_H

#include "io/source.h"
#include "io/text/sample.h"

/* Samples the input under the delimiter that it has. Consumes a spreadsheet's "sep=" line.
 * Release the sample's pool even after a failure. */
bool dialect_choose_delimiter(struct text_input *input, const struct source_settings *settings,
                              struct sample *sample);

/* '.' or ',', or 0 where the rows from `first` on do not settle it. */
char dialect_decimal_mark(const struct sample *sample, int64_t first,
                          const struct source_settings *settings);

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

/* Fails for a row that is too wide or has an open quote, at the input's current line. */
bool fail_to_split(const struct text_input *input, enum split split);

#endif
