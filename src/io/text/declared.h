/* Text formats that declare their columns above the rows: Weka's ARFF, and GSLIB (Geo-EAS). */
#ifndef MERCER_IO_TEXT_DECLARED_H
#define MERCER_IO_TEXT_DECLARED_H

#include "io/source.h"
#include "io/text/cell.h"
#include "io/text/text_input.h"

/* Consumes the title, the count and the names of a GSLIB file, and appends each name with a NUL.
 * Any other file is left alone, with `columns` at 0, or refused if --format has `insisted`. */
bool gslib_read_heading(struct text_input *input, bool insisted, struct buffer *names,
                        int64_t *columns);

/* What an attribute is declared to hold, where that is no number or ISO 8601 date. */
enum arff_kind { ARFF_NUMBER, ARFF_CATEGORY, ARFF_OTHER_DATE };

struct arff {
    int64_t columns;
    struct buffer kinds;   /* an enum arff_kind per column */
    struct buffer zeros;   /* per column, what a sparse row leaves out, and a NUL */
    struct buffer scratch; /* the values of one line, without their quotes and escapes */
};

bool arff_recognise(const struct text_input *input);

/* Consumes the lines up to @data, and appends each name with a NUL. Release `arff` even after a
 * failure. */
bool arff_read_heading(struct text_input *input, struct buffer *names, struct arff *arff);

/* Consumes the next row, dense or sparse, whose cells replace those in `storage`. The record has
 * none at the end. */
bool arff_read_record(struct text_input *input, struct arff *arff, struct buffer *storage,
                      struct record *record);

/* Refuses to read as numbers what is declared otherwise. A model has settled what its categories
 * are. */
bool arff_check_uses(const struct arff *arff, const struct source *source,
                     const enum cell_use *uses, bool test_rows);

void arff_release(struct arff *arff);

#endif
