/* GCTA's relationship matrix as text, a .grm.gz: a line "i j markers value" for each entry of the
 * lower triangle, by rows and counting from 1. */
#ifndef MERCER_IO_TEXT_GRM_LIST_H
#define MERCER_IO_TEXT_GRM_LIST_H

#include "io/text/text_input.h"

/* PLINK 2 writes six digits, and GCTA seven. */
#define GRM_LIST_ROUNDOFF 5e-6

/* Does the regular file start like one? Square tables have such names too. */
bool grm_list_recognise(const char *path);

/* Appends the next row's `count` values, the last on the diagonal. At the end of the file it
 * appends none, and sets `*found` false. */
bool grm_list_read_row(struct text_input *input, int64_t count, struct buffer *values, bool *found);

#endif
