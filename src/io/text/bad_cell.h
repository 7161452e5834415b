/* Says why text cannot be read as a number, and how to mend that. */
#ifndef MERCER_IO_TEXT_BAD_CELL_H
#define MERCER_IO_TEXT_BAD_CELL_H

#include "io/source.h"
#include "io/text/cell.h"

/* `mark` is the file's decimal mark, or 0 while it has shown none. */
bool refuse_cell(const struct source *source, const struct record *record, int64_t column,
                 char mark);

/* COL in `cure` stands for the column. The source's text_cures, where set, replace `cure`. */
bool refuse_column(const struct source *source, int64_t column, const char *fault,
                   const char *cure);

#endif
