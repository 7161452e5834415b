/* The row labels of pandas and R, which gain a column each time that a table is read and saved. */
#ifndef MERCER_IO_TEXT_LAYOUT_INDEX_COLUMNS_H
#define MERCER_IO_TEXT_LAYOUT_INDEX_COLUMNS_H

#include "io/text/layout/sample.h"

/* How many such columns start the table, whose rows are the sample's from record `first` on. */
int64_t count_index_columns(const struct source *source, const struct sample *sample,
                            int64_t first);

#endif
