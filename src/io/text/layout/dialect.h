/* How a text table is written: worked out from its first rows, or refused as ambiguous. */
#ifndef MERCER_IO_TEXT_LAYOUT_DIALECT_H
#define MERCER_IO_TEXT_LAYOUT_DIALECT_H

#include "io/source.h"
#include "io/text/layout/sample.h"

/* Samples the input under the delimiter that it has. Consumes a spreadsheet's "sep=" line.
 * Release the sample's pool even after a failure. */
bool dialect_choose_delimiter(struct text_input *input, const struct source_settings *settings,
                              struct sample *sample);

/* '.' or ',', or 0 where the rows from `first` on do not settle it. */
char dialect_decimal_mark(const struct sample *sample, int64_t first,
                          const struct source_settings *settings);

#endif
